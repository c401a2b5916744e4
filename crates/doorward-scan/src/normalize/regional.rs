//! Regional indicators that spell words and not flags.

use std::ops::Range;

use super::rewrite::{Rewriter, spans};

/// Runs with at most this many bytes between them are judged together, since a short word such as
/// "to" is also a flag.
const MAX_GAP: usize = 4;

/// For each first letter, the second letters that make a flag.
const FLAGS: [&str; 26] = [
    "cdefgilmoqrstuwxz",
    "abdefghijlmnoqrstvwyz",
    "acdfghiklmnopqruvwxyz",
    "egjkmoz",
    "aceghrstu",
    "ijkmor",
    "abdefghilmnpqrstuwy",
    "kmnrtu",
    "cdelmnoqrst",
    "emop",
    "eghimnprwyz",
    "abcikrstuvy",
    "acdefghklmnopqrstuvwxyz",
    "acefgilopruz",
    "m",
    "aefghklmnrstwy",
    "a",
    "eosuw",
    "abcdeghijklmnorstvxyz",
    "acdfghjklmnortvwz",
    "agmnsyz",
    "aceginu",
    "fs",
    "k",
    "et",
    "amw",
];

fn letter(c: char) -> Option<u8> {
    matches!(c, '🇦'..='🇿').then(|| b'a' + (u32::from(c) - u32::from('🇦')) as u8)
}

pub fn fold(text: &str, out: &mut Rewriter) {
    // Every indicator starts with this byte in UTF-8.
    if !text.as_bytes().contains(&0xF0) {
        return;
    }
    let mut group: Range<usize> = 0..0;
    for (span, _) in spans(text).filter(|&(_, c)| letter(c).is_some()) {
        if span.start > group.end + MAX_GAP {
            fold_group(text, group.clone(), out);
            group.start = span.start;
        }
        group.end = span.end;
    }
    fold_group(text, group, out);
}

fn fold_group(text: &str, group: Range<usize>, out: &mut Rewriter) {
    let (start, group) = (group.start, &text[group]);
    if group.split(|c| letter(c).is_none()).all(is_flags) {
        return;
    }
    for (span, c) in spans(group) {
        if let Some(letter) = letter(c) {
            out.put(start + span.start..start + span.end, char::from(letter));
        }
    }
}

fn is_flags(run: &str) -> bool {
    let mut letters = run.chars().filter_map(letter);
    while let Some(first) = letters.next() {
        let seconds = FLAGS[usize::from(first - b'a')].as_bytes();
        if !letters.next().is_some_and(|second| seconds.contains(&second)) {
            return false;
        }
    }
    true
}
