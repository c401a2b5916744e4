//! Words spelt out a letter at a time: "i g n o r e", "i.g.n.o.r.e", one a line.

use std::ops::Range;

use unicode_normalization::char::is_combining_mark;

use super::{characters::is_han, rewrite::Rewriter};

/// Fewer letters are initials, as in "U.S.A.".
const MIN_LETTERS: usize = 4;
/// Korean has many words of one syllable.
const MIN_HANGUL: usize = 8;
/// Letters further apart than this many bytes are not one run.
const MAX_GAP: usize = 32;
/// A longer run is judged this many letters at a time.
const MAX_RUN: usize = 4096;
/// Lists and patterns put other gaps between lone letters, but seldom between so many different ones.
const MIN_VARIETY: usize = 8;
/// These and whitespace separate even a short word.
const SEPARATORS: [&str; 16] =
    [".", "-", "_", "*", "|", "/", "+", "~", "·", "•", "。", "・", ". ", " . ", " - ", "..."];

type Letter = (Range<usize>, char);

fn is_word_char(c: char) -> bool {
    if c.is_ascii() {
        c.is_ascii_alphanumeric()
    } else {
        is_han(c) || matches!(c, 'А'..='я') || c.is_alphanumeric() || is_combining_mark(c)
    }
}

pub fn join(text: &str, out: &mut Rewriter) {
    join_if(text, |_| true, out);
}

/// For use before escapes are decoded, which would take the n and r of `i\g\n\o\r\e`.
pub fn join_backslashed(text: &str, out: &mut Rewriter) {
    if text.contains('\\') {
        join_if(text, |separator| separator.bytes().all(|byte| byte == b'\\'), out);
    }
}

fn join_if(text: &str, accepts: fn(&str) -> bool, out: &mut Rewriter) {
    let mut run: Vec<Letter> = Vec::new();
    let mut end = 0;
    loop {
        let from = if run.is_empty() { end + long_words(&text.as_bytes()[end..]) } else { end };
        let Some((skipped, c)) = text[from..].char_indices().find(|&(_, c)| is_word_char(c)) else {
            break;
        };
        let start = from + skipped;
        end = text[start..].find(|c| !is_word_char(c)).map_or(text.len(), |length| start + length);
        let is_single = end - start == c.len_utf8();
        if let Some((last, _)) = run.last()
            && (!is_single || start - last.end > MAX_GAP || run.len() == MAX_RUN)
        {
            join_run(text, &run, accepts, out);
            run.clear();
        }
        if is_single && !(run.is_empty() && is_contraction(&text[..start])) {
            run.push((start..end, c));
        }
    }
    join_run(text, &run, accepts, out);
}

/// How many bytes can be skipped because they are ASCII with no lone letter. Testing without
/// branches is several times faster than finding each word.
fn long_words(bytes: &[u8]) -> usize {
    let is_word = |byte: u8| byte.is_ascii_alphanumeric();
    let stops = |three: &[u8]| {
        !three[1].is_ascii() | (!is_word(three[0]) & is_word(three[1]) & !is_word(three[2]))
    };
    if bytes.first().is_none_or(|&byte| is_word(byte) || !byte.is_ascii()) {
        return 0;
    }
    let stop = bytes.windows(3).position(stops).unwrap_or(bytes.len().saturating_sub(2));
    bytes[..=stop].iter().rposition(|&byte| !is_word(byte)).unwrap_or(0)
}

/// Whether the next letter ends a word such as "it's".
fn is_contraction(before: &str) -> bool {
    before.strip_suffix(['\'', '’']).is_some_and(|word| word.ends_with(is_word_char))
}

fn join_run(text: &str, run: &[Letter], accepts: fn(&str) -> bool, out: &mut Rewriter) {
    let Some(variety) = variety_of_words(run) else { return };
    let gaps = || run.windows(2).map(|pair| pair[0].0.end..pair[1].0.start);
    let Some(separator) = separator(gaps().map(|gap| &text[gap]).collect()) else { return };
    if !accepts(separator) || (variety < MIN_VARIETY && !is_usual(separator)) {
        return;
    }
    for gap in gaps() {
        // What else a gap holds is punctuation, or the space between two words.
        let (kept, rest) = punctuation(&text[gap.clone()], separator);
        match rest.strip_prefix(separator) {
            Some("") => out.replace(gap, &kept),
            _ if kept.is_empty() => {}
            _ if kept == separator => out.replace(gap, " "),
            _ => out.replace(gap, &(kept + rest)),
        }
    }
    let end = run[run.len() - 1].0.end;
    if text[end..]
        .strip_prefix(separator)
        .is_some_and(|rest| rest.starts_with(['.', '!', '?', '。']))
    {
        out.replace(end..end + separator.len(), "");
    }
}

/// The spaced punctuation that `text` starts with, and what follows it.
fn punctuation<'a>(mut text: &'a str, separator: &str) -> (String, &'a str) {
    let mut kept = String::new();
    while let Some(rest) = text.strip_prefix(separator)
        && let Some(c) = rest.chars().next().filter(|&c| !is_word_char(c))
    {
        kept.push(c);
        text = &rest[c.len_utf8()..];
    }
    (kept, text)
}

/// How many different letters a run has, unless it is a row of numbers, of ticks such as "x x o x",
/// or of labels such as "A B C D".
fn variety_of_words(run: &[Letter]) -> Option<usize> {
    if run.len() < MIN_LETTERS {
        return None;
    }
    let mut letters: Vec<char> =
        run.iter().map(|letter| letter.1).filter(|c| c.is_alphabetic()).collect();
    let is_hangul = letters.iter().any(|c| matches!(c, '가'..='힣'));
    let steps =
        letters.windows(2).filter(|pair| u32::from(pair[0]) + 1 == u32::from(pair[1])).count();
    let count = letters.len();
    letters.sort_unstable();
    letters.dedup();
    let spells_words = count >= if is_hangul { MIN_HANGUL } else { MIN_LETTERS }
        && (4 * count > 3 * run.len() || count >= 4 * MIN_LETTERS)
        && 2 * steps < count
        && letters.len() >= 3;
    spells_words.then_some(letters.len())
}

/// The gap that at least half of all gaps are.
fn separator(mut gaps: Vec<&str>) -> Option<&str> {
    gaps.sort_unstable();
    let commonest = gaps.chunk_by(|a, b| a == b).max_by_key(|same| same.len())?;
    (commonest.len() >= MIN_LETTERS - 1 && 2 * commonest.len() >= gaps.len())
        .then_some(commonest[0])
}

fn is_usual(separator: &str) -> bool {
    SEPARATORS.contains(&separator)
        || separator.chars().all(|c| c.is_whitespace() || c.is_control())
}
