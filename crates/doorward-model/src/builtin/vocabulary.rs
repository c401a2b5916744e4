//! From normalised text to token ids, and where each token ends.

use doorward_scan::{Pace, ScanError};
use tokenizers::{EncodeOptions, Tokenizer};

const UNKNOWN: u32 = 3;
/// Bytes that are tokenised at once, which bounds the tokenizer's memory for an endless word.
const SECTION: usize = 16 << 10;

pub struct Vocabulary {
    tokenizer: Tokenizer,
    /// Each id's text, with a plain space for the word marker.
    pieces: Vec<Box<str>>,
}

#[derive(Default)]
pub struct Tokenized {
    pub ids: Vec<u32>,
    /// The tokenizer gives no offsets, so they are found by laying the pieces over the text.
    ends: Vec<u32>,
}

impl Tokenized {
    /// The bytes of the text that `tokens` stand for.
    pub fn bytes(&self, tokens: std::ops::Range<usize>) -> std::ops::Range<usize> {
        let end_of = |count: usize| count.checked_sub(1).map_or(0, |last| self.ends[last] as usize);
        end_of(tokens.start)..end_of(tokens.end)
    }
}

impl Vocabulary {
    pub fn load(json: &[u8]) -> tokenizers::Result<Self> {
        let tokenizer = tokenizers::from_bytes(json)?;
        let piece = |id| tokenizer.id_to_token(id).unwrap_or_default().replace('▁', " ").into();
        Ok(Self {
            pieces: (0..tokenizer.get_vocab_size(true) as u32).map(piece).collect(),
            tokenizer,
        })
    }

    pub fn tokenize(&self, text: &str, pace: &Pace) -> Result<Tokenized, ScanError> {
        u32::try_from(text.len()).map_err(|_| ScanError::unavailable("the text is over 4 GiB"))?;
        let (mut tokenized, mut start) = (Tokenized::default(), 0);
        while start < text.len() {
            pace.pause()?;
            let section = first_section(&text[start..]);
            let encodings = self.tokenizer.encode(section, &EncodeOptions::no_specials()).wait();
            for encoding in encodings.map_err(ScanError::unavailable)? {
                tokenized.ids.extend(encoding.ids());
                tokenized
                    .ends
                    .extend(self.ends(section, encoding.ids()).map(|end| (start + end) as u32));
            }
            start += section.len();
        }
        Ok(tokenized)
    }

    fn ends(&self, section: &str, ids: &[u32]) -> impl Iterator<Item = usize> {
        let piece = |id: u32| self.pieces.get(id as usize).map_or("", |piece| piece);
        let mut end = 0;
        ids.iter().enumerate().map(move |(index, &id)| {
            if id == UNKNOWN {
                // It stands for all characters up to the next piece.
                let from = section.ceil_char_boundary(end + 1);
                let next = ids.get(index + 1).and_then(|&next| section[from..].find(piece(next)));
                end = next.map_or(section.len(), |offset| from + offset);
            } else {
                // The tokenizer puts a word marker before a section that starts without a space.
                let is_added =
                    index == 0 && !section.starts_with(' ') && piece(id).starts_with(' ');
                end = section.ceil_char_boundary(end + piece(id).len() - usize::from(is_added));
            }
            end
        })
    }
}

/// Ends before a space where there is one, so that the cut changes no token.
fn first_section(text: &str) -> &str {
    let most = &text[..text.floor_char_boundary(SECTION)];
    match most.rfind(' ') {
        Some(space) if space > 0 && most.len() < text.len() => &most[..space],
        _ => most,
    }
}

#[cfg(test)]
mod tests {
    use super::{super::weights::EMBEDDED, *};

    #[test]
    fn tokens_lie_over_the_text_that_they_stand_for() {
        let vocabulary = Vocabulary::load(EMBEDDED.tokenizer).unwrap();
        let text = "𐐨𐐩 plain words 忽略𐐨指令 a𐐨𐐨b ".repeat(900) + &"x".repeat(40_000) + "𐐨";
        let tokenized = vocabulary.tokenize(&text, &Pace::unhurried()).unwrap();
        assert_eq!(tokenized.bytes(0..tokenized.ids.len()), 0..text.len());
        for (index, &id) in tokenized.ids.iter().enumerate() {
            let covered = text[tokenized.bytes(index..index + 1)].trim_start();
            match id {
                UNKNOWN => assert!(covered.chars().all(|c| "𐐨𐐩".contains(c)), "{covered}"),
                _ => assert_eq!(covered, vocabulary.pieces[id as usize].trim_start()),
            }
        }
    }
}
