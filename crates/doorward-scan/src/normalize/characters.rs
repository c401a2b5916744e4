//! What is decided a character at a time: visibility, direction, compatibility forms, case, gaps.

use std::{iter::once, ops::Range};

use unicode_normalization::{
    IsNormalized, UnicodeNormalization,
    char::{canonical_combining_class, decompose_compatible},
    is_nfc_quick, is_nfkc_quick,
};

use super::rewrite::{Rewriter, spans};

/// A character whose compatibility form has more bytes than this for each of its own stays as it
/// is. Only a few ligatures of whole Arabic phrases and Japanese words do.
pub const MAX_EXPANSION: usize = 4;
/// A letter and its marks are composed at most this many bytes at a time, since marks get sorted.
const MAX_CLUSTER: usize = 128;

const OVERRIDE: char = '\u{202E}';

pub fn is_han(c: char) -> bool {
    matches!(c, '\u{3400}'..='\u{4DBF}' | '\u{4E00}'..='\u{9FFF}')
}

/// Format characters, variation selectors, and whatever else is drawn as nothing.
pub fn is_invisible(c: char) -> bool {
    !c.is_ascii()
        && matches!(u32::from(c),
            0xAD | 0x34F | 0x600..=0x605 | 0x61C | 0x6DD | 0x70F | 0x890 | 0x891 | 0x8E2
            | 0x115F | 0x1160 | 0x17B4 | 0x17B5 | 0x180B..=0x180F | 0x200B..=0x200F
            | 0x202A..=0x202E | 0x2060..=0x206F | 0x2800 | 0x3164 | 0xFE00..=0xFE0F | 0xFEFF
            | 0xFFA0 | 0xFFF0..=0xFFFB | 0x110BD | 0x110CD | 0x13430..=0x1343F
            | 0x1BCA0..=0x1BCA3 | 0x1D159 | 0x1D173..=0x1D17A | 0xE0000..=0xE0FFF)
}

pub fn drop_invisible(text: &str, out: &mut Rewriter) {
    for (span, _) in spans(text).filter(|&(_, c)| is_invisible(c)) {
        out.replace(span, "");
    }
}

/// Follows text under a right-to-left override with the same text as it is displayed. A model may
/// obey either order.
pub fn mirror_overrides(text: &str, out: &mut Rewriter) {
    let mut at = 0;
    while let Some(skipped) = text[at..].find(OVERRIDE) {
        let start = at + skipped;
        let rest = &text[start + OVERRIDE.len_utf8()..];
        let stored = &rest[..rest.find(['\u{202C}', '\n', '\r', '\u{2029}']).unwrap_or(rest.len())];
        at = start + OVERRIDE.len_utf8() + stored.len();
        // One letter reads the same both ways, and spaces would only break the word around it.
        if stored.chars().filter(|&c| !is_invisible(c)).nth(1).is_some() {
            let displayed: String = stored.chars().rev().collect();
            out.replace(start..at, &format!("{stored} {displayed}"));
        }
    }
}

/// NFKC, a cluster at a time so that each keeps its own place.
pub fn fold_compatible(text: &str, out: &mut Rewriter) {
    let mut folded = String::new();
    let mut fold = |cluster: Range<usize>| {
        let old = &text[cluster.clone()];
        folded.clear();
        folded.extend(old.nfkc());
        if folded != old && folded.len() <= MAX_EXPANSION * old.len() {
            out.replace(cluster, &folded);
        }
    };
    let (mut start, mut settled) = (0, true);
    for (at, c) in text.char_indices() {
        let stable = is_stable(c);
        if stable || starts_cluster(c) || at - start >= MAX_CLUSTER {
            if !settled {
                fold(start..at);
            }
            (start, settled) = (at, stable);
        } else {
            settled = false;
        }
    }
    if !settled {
        fold(start..text.len());
    }
}

/// Whether NFKC leaves `c` alone unless a mark follows.
fn is_stable(c: char) -> bool {
    c.is_ascii()
        || is_han(c)
        || matches!(c, 'А'..='я')
        || (canonical_combining_class(c) == 0 && is_nfkc_quick(once(c)) == IsNormalized::Yes)
}

/// Whether `c` never combines with what precedes it.
fn starts_cluster(c: char) -> bool {
    let mut first = None;
    decompose_compatible(c, |part| first = first.or(Some(part)));
    let first = first.unwrap_or(c);
    canonical_combining_class(first) == 0 && is_nfc_quick(once(first)) == IsNormalized::Yes
}

/// Collapses and trims gaps, and lowers the letters outside ASCII.
pub fn fold_case_and_gaps(text: &str, out: &mut Rewriter) {
    // U+2581 is how the tokenizer writes a space.
    let is_gap = |c: char| c.is_whitespace() || c.is_control() || c == '\u{2581}';
    let mut gap_start = 0;
    let mut at = 0;
    while let Some(c) = text[at..].chars().next() {
        let span = at..at + c.len_utf8();
        at = span.end;
        if is_gap(c) {
            continue;
        }
        if gap_start < span.start {
            match (gap_start, &text.as_bytes()[gap_start..span.start]) {
                (0, _) => out.replace(0..span.start, ""),
                (_, b" ") => {}
                _ => out.replace(gap_start..span.start, " "),
            }
        }
        at += plain_length(&text.as_bytes()[at..]);
        gap_start = at;
        if c == 'Σ' && ends_word(text, &span) {
            out.put(span, 'ς');
        } else if !c.is_ascii() && !is_han(c) && !c.to_lowercase().eq(once(c)) {
            out.replace(span, &c.to_lowercase().to_string());
        }
    }
    if gap_start < text.len() {
        out.replace(gap_start..text.len(), "");
    }
}

/// How many bytes are visible ASCII, or single spaces before it.
fn plain_length(bytes: &[u8]) -> usize {
    let is_plain =
        |pair: &[u8]| pair[0].is_ascii_graphic() | ((pair[0] == b' ') & pair[1].is_ascii_graphic());
    bytes.windows(2).take_while(|pair| is_plain(pair)).count()
}

fn ends_word(text: &str, letter: &Range<usize>) -> bool {
    let is_cased = |c: char| c.is_lowercase() || c.is_uppercase();
    text[..letter.start].ends_with(is_cased) && !text[letter.end..].starts_with(is_cased)
}
