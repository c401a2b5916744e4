//! Cutting text into windows of real tokens, with a tokenizer that tells no offsets.
//!
//! Each window's end is searched for by tokenising candidates, so its tokens are exactly those of
//! its bytes. A window has a bounded size, so the search takes a bounded number of steps, usually
//! two or three, and the whole is linear.

use std::ops::Range;

use doorward_scan::ScanError;

/// A window spans at most this many bytes for each token. Only blank padding gets near it.
const MAX_TOKEN_BYTES: usize = 256;
/// The first guess.
const USUAL_TOKEN_BYTES: usize = 4;
/// How many bytes a cut may move to fall between words.
const WORD_REACH: usize = 24;
/// Guesses by proportion before the search falls back on halving.
const GUESSES: usize = 4;

/// Without special tokens. `overlap` is less than `tokens`.
#[derive(Clone, Copy, Debug)]
pub struct Size {
    pub tokens: usize,
    pub overlap: usize,
}

type Encode<'a> = &'a dyn Fn(&str) -> Result<Vec<u32>, ScanError>;
type Cut = (Range<usize>, Vec<u32>);

/// Windows in order that cover every byte, unless there is no token at all.
pub fn cut(text: &str, size: Size, encode: Encode) -> Result<Vec<Cut>, ScanError> {
    let mut cuts: Vec<Cut> = Vec::new();
    let (mut start, mut covered) = (0, 0);
    while covered < text.len() {
        let (length, mut ids) = longest(&text[start..], Side::Start, size.tokens, encode)?;
        let mut end = start + length;
        if end <= covered {
            // Nothing new fits, so one character gets windows to itself, however many tokens it has.
            if start < covered {
                start = covered;
                continue;
            }
            end = text.ceil_char_boundary(start + 1);
            ids = encode(&text[start..end])?;
        }
        // Blank text goes with a neighbour.
        let from = if cuts.is_empty() { 0 } else { start };
        match cuts.last_mut() {
            Some((last, _)) if ids.is_empty() => last.end = end,
            _ => cuts.extend(ids.chunks(size.tokens).map(|ids| (from..end, ids.to_vec()))),
        }
        covered = end;
        if covered < text.len() {
            // The overlap leaves a share of the bytes behind even if they hold few tokens.
            let step = ((end - start) * (size.tokens - size.overlap) / size.tokens / 4).max(1);
            let shareable = &text[text.ceil_char_boundary(start + step)..end];
            start = end - longest(shareable, Side::End, size.overlap, encode)?.0;
        }
    }
    Ok(cuts)
}

#[derive(Clone, Copy)]
enum Side {
    Start,
    End,
}

impl Side {
    /// At most `length` bytes from this side of `text`.
    fn take(self, text: &str, length: usize) -> &str {
        match self {
            Self::Start => &text[..text.floor_char_boundary(length)],
            Self::End => &text[text.ceil_char_boundary(text.len().saturating_sub(length))..],
        }
    }

    /// `part` without the broken word at its cut. A space goes with the word after it, as in
    /// byte-level vocabularies.
    fn whole_words(self, part: &str) -> &str {
        let bytes = part.bytes();
        let is_space = |byte: u8| byte.is_ascii_whitespace();
        match self {
            Self::Start => {
                bytes.rev().take(WORD_REACH).position(is_space).map(|n| &part[..part.len() - n - 1])
            }
            Self::End => bytes.take(WORD_REACH).position(is_space).map(|n| &part[n..]),
        }
        .unwrap_or(part)
    }
}

/// The length and ids of a part of `text` with at most `most` tokens: all of it if that fits, and
/// otherwise one that is nearly full.
fn longest(
    text: &str,
    side: Side,
    most: usize,
    encode: Encode,
) -> Result<(usize, Vec<u32>), ScanError> {
    let text = side.take(text, most * MAX_TOKEN_BYTES);
    let enough = most - most / 32;
    let (mut fits, mut ids) = (0, Vec::new());
    let mut overflows = text.len() + 1;
    let mut guess = most * USUAL_TOKEN_BYTES;
    for step in 0.. {
        if fits + 1 >= overflows {
            break;
        }
        let length = guess.clamp(fits + 1, overflows - 1);
        let found = encode(side.take(text, length))?;
        guess = length * (most + enough) / (2 * found.len()).max(1);
        if found.len() > most {
            overflows = length;
        } else {
            (fits, ids) = (length, found);
        }
        if ids.len() >= enough {
            // What is left may fit too, and one window is better than two.
            if overflows <= text.len() || text.len() > 2 * fits {
                break;
            }
            guess = text.len();
        } else if step >= GUESSES {
            guess = fits.midpoint(overflows).min(2 * fits.max(length));
        }
    }
    let part = side.take(text, fits);
    let words = side.whole_words(part);
    if part.len() < text.len() && words.len() < part.len() && 2 * words.len() > part.len() {
        let word_ids = encode(words)?;
        if word_ids.len() <= most {
            return Ok((words.len(), word_ids));
        }
    }
    Ok((part.len(), ids))
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn the_work_is_a_small_multiple_of_the_text() {
        let padded = format!("{}{}", "x".repeat(400), " ".repeat(200_000));
        for unit in ["some words ", "f", "忽", " ", "a                ", &padded] {
            let text = unit.repeat(1_000_000 / unit.len());
            let work = Cell::new(0);
            let encode = |part: &str| {
                work.set(work.get() + part.len());
                Ok(part.chars().filter(|&c| c != ' ').map(u32::from).collect())
            };
            cut(&text, Size { tokens: 510, overlap: 64 }, &encode).unwrap();
            assert!(
                work.get() < 12 * text.len(),
                "{:?}: {}",
                &unit[..unit.len().min(9)],
                work.get()
            );
        }
    }
}
