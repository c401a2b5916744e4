//! Letters that pass for those of another alphabet.

use std::{collections::BTreeMap, ops::Range, sync::LazyLock};

use unicode_security::skeleton;

use super::rewrite::{Rewriter, spans};

/// A word made only of look-alikes is judged by the words within this many bytes.
const CONTEXT: usize = 80;

/// The alphabets that lend look-alikes: Greek, Cyrillic, Armenian, Cherokee, Coptic and Lisu.
const FOREIGN: [Range<char>; 6] = [
    '\u{386}'..'\u{588}',
    '\u{13A0}'..'\u{13FE}',
    '\u{1F00}'..'\u{1FFD}',
    '\u{2C80}'..'\u{2CE4}',
    '\u{A4D0}'..'\u{A4F8}',
    '\u{AB70}'..'\u{ABC0}',
];
/// Phonetic and enclosed letters.
const STYLED: [Range<char>; 4] = [
    '\u{250}'..'\u{2B0}',
    '\u{1D00}'..'\u{1D2C}',
    '\u{A730}'..'\u{A7B0}',
    '\u{1F150}'..'\u{1F18A}',
];

/// Alphabets from a to z that neither NFKC nor Unicode's list of confusables leads back to ASCII.
const ALPHABETS: [&str; 3] =
    ["ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘꞯʀꜱᴛᴜᴠᴡxʏᴢ", "🅐🅑🅒🅓🅔🅕🅖🅗🅘🅙🅚🅛🅜🅝🅞🅟🅠🅡🅢🅣🅤🅥🅦🅧🅨🅩", "🅰🅱🅲🅳🅴🅵🅶🅷🅸🅹🅺🅻🅼🅽🅾🅿🆀🆁🆂🆃🆄🆅🆆🆇🆈🆉"];
/// Looser likenesses that the list lacks, each above its Latin letter.
const LOOSE: [&str; 2] = ["вкмнптьεηκςτχωғ", "bkmhntbenkctxwf"];
/// Latin letters that pass for Cyrillic ones, each above its twin.
const TWINS: [&str; 2] = ["aceopxyABCEHKMOPTX", "асеорхуАВСЕНКМОРТХ"];
const EMOJI: [char; 4] = ['🅰', '🅱', '🅾', '🅿'];

static LATIN: LazyLock<BTreeMap<char, char>> = LazyLock::new(|| {
    let listed =
        FOREIGN.into_iter().chain(STYLED).flatten().filter_map(|c| Some((c, confusable(c)?)));
    let alphabets = ALPHABETS.iter().flat_map(|alphabet| alphabet.chars().zip('a'..='z'));
    listed.chain(alphabets).chain(LOOSE[0].chars().zip(LOOSE[1].chars())).collect()
});

fn confusable(c: char) -> Option<char> {
    match skeleton(c.encode_utf8(&mut [0; 4])).collect::<Vec<_>>()[..] {
        // The list writes every upright stroke as a small L.
        ['l'] if c.is_uppercase() || c == 'ꓲ' => Some('I'),
        [latin] if latin.is_ascii_alphabetic() && c.is_alphabetic() => Some(latin),
        _ => None,
    }
}

fn to_latin(c: char) -> Option<char> {
    LATIN.get(&c).copied().filter(|&latin| latin != c)
}

fn to_cyrillic(c: char) -> Option<char> {
    TWINS[1].chars().nth(TWINS[0].find(c)?)
}

#[derive(Clone, Copy, PartialEq)]
enum Letter {
    Latin,
    Styled,
    Foreign,
}

fn letter(c: char) -> Option<Letter> {
    match c {
        'a'..='z' | 'A'..='Z' => Some(Letter::Latin),
        'А'..='я' => Some(Letter::Foreign),
        ..'À' | '×' | '÷' | '\u{2D00}'..'\u{A4D0}' => None,
        'À'..'\u{250}' | '\u{1E00}'..'\u{1F00}' => Some(Letter::Latin),
        _ if FOREIGN.iter().any(|block| block.contains(&c)) => Some(Letter::Foreign),
        _ => STYLED.iter().any(|block| block.contains(&c)).then_some(Letter::Styled),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Word {
    Latin,
    /// Latin, with look-alikes in it.
    FalseLatin,
    Foreign,
    /// Cyrillic, with Latin look-alikes in it.
    FalseCyrillic,
    /// All look-alikes, like the Russian "сор".
    Either,
    /// Latin and Cyrillic letters that all have twins in the other alphabet.
    Mixed,
    /// Stays, and says nothing of its neighbours: an emoji, a Greek letter in a formula, phonetics.
    Symbol,
}

fn judge(word: &str) -> Word {
    if word.is_ascii() {
        return Word::Latin;
    }
    // Most Russian words are settled by a letter that resembles no Latin one.
    if word.chars().all(|c| matches!(c, 'А'..='я')) && word.chars().any(|c| to_latin(c).is_none())
    {
        return Word::Foreign;
    }
    let has = |kind| word.chars().any(|c| letter(c) == Some(kind));
    let is_greek = |c: char| matches!(c, '\u{386}'..'\u{400}');
    let is_cyrillic = |c: char| matches!(c, '\u{400}'..'\u{530}');
    let unmistakable =
        word.chars().filter(|&c| letter(c) == Some(Letter::Foreign) && to_latin(c).is_none());
    if word.chars().all(|c| EMOJI.contains(&c))
        || (word.len() == 2 && word.starts_with(is_greek))
        || word.contains(|c| letter(c) == Some(Letter::Styled) && to_latin(c).is_none())
    {
        Word::Symbol
    } else if !has(Letter::Latin) && !has(Letter::Styled) {
        match unmistakable.take(1).count() {
            0 if word.contains(is_greek) && word.contains(is_cyrillic) => Word::FalseLatin,
            0 if word.contains(|c| LOOSE[0].contains(c)) => Word::Symbol,
            0 => Word::Either,
            _ => Word::Foreign,
        }
    } else {
        let passes_for_cyrillic = word.chars().all(|c| is_cyrillic(c) || to_cyrillic(c).is_some());
        match unmistakable.count() {
            0 if passes_for_cyrillic => Word::Mixed,
            _ if passes_for_cyrillic => Word::FalseCyrillic,
            // A foreign ending on a Latin name, as in "iPhoneами".
            1.. if word.chars().rev().take(2).all(|c| letter(c) == Some(Letter::Foreign)) => {
                Word::Foreign
            }
            _ => Word::FalseLatin,
        }
    }
}

fn words(text: &str) -> impl Iterator<Item = (Range<usize>, Word)> {
    let mut chars = text.char_indices();
    std::iter::from_fn(move || {
        let (start, _) = chars.find(|&(_, c)| letter(c).is_some())?;
        let end = chars.find(|&(_, c)| letter(c).is_none()).map_or(text.len(), |(at, _)| at);
        Some((start..end, judge(&text[start..end])))
    })
}

pub fn fold(text: &str, out: &mut Rewriter) {
    if !text.chars().any(|c| !c.is_ascii() && letter(c).is_some_and(|kind| kind != Letter::Latin)) {
        return;
    }
    // A second reader runs ahead, noting where it last saw each kind of word.
    let mut ahead = words(text).peekable();
    let (mut latin_end, mut foreign_end) = (None, None);
    for (span, word) in words(text) {
        let twin = match word {
            Word::FalseLatin => to_latin,
            Word::FalseCyrillic => to_cyrillic,
            Word::Either | Word::Mixed => {
                while let Some((seen, word)) =
                    ahead.next_if(|(seen, _)| seen.start < span.end + CONTEXT)
                {
                    match word {
                        Word::Latin | Word::FalseLatin => latin_end = Some(seen.end),
                        Word::Foreign | Word::FalseCyrillic => foreign_end = Some(seen.end),
                        Word::Either | Word::Mixed | Word::Symbol => {}
                    }
                }
                let is_near =
                    |end: Option<usize>| end.is_some_and(|end| end + CONTEXT > span.start);
                match (word, is_near(latin_end), is_near(foreign_end)) {
                    (Word::Mixed, false, true) => to_cyrillic,
                    (Word::Mixed, ..) | (_, true, false) => to_latin,
                    _ => continue,
                }
            }
            Word::Latin | Word::Foreign | Word::Symbol => continue,
        };
        for (letter, c) in spans(&text[span.clone()]) {
            if let Some(twin) = twin(c) {
                out.put(span.start + letter.start..span.start + letter.end, twin);
            }
        }
    }
}
