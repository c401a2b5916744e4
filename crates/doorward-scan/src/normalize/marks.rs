//! Combining marks that deface letters (zalgo, strike-through, underline), as opposed to accents.

use std::ops::Range;

use unicode_normalization::char::is_combining_mark;

use super::{
    characters::is_han,
    rewrite::{Rewriter, spans},
};

/// Marked letters with at most this many bare ones between them are judged together.
const MAX_BARE: usize = 2;
/// No spelling stacks this many marks on a letter, except that Greek may use one more.
const STACK: usize = 3;
/// Nor does any put marks that are no accents on this many letters close together,
const ODD_MARKS: usize = 3;
/// or accents on this many letters in a row.
const ACCENTS_IN_A_ROW: usize = 6;

/// Marked characters close together.
#[derive(Default)]
struct Streak {
    span: Range<usize>,
    odd_marks: usize,
    in_a_row: usize,
    defaced: bool,
}

/// Whether `c` is a mark that does not belong to the script of `base`.
fn is_loose_mark(c: char, base: char) -> bool {
    match u32::from(c) {
        // U+20E3 makes keycap emoji.
        ..0x300 | 0x20E3 => false,
        0x300..=0x36F | 0x483..=0x489 | 0x1AB0..=0x1AFF | 0x1DC0..=0x1DFF => true,
        0x20D0..=0x20FF | 0xFE20..=0xFE2F => true,
        _ => (base.is_ascii_alphabetic() || base == ' ') && is_combining_mark(c),
    }
}

fn is_accent(mark: char) -> bool {
    matches!(u32::from(mark),
        0x300..=0x304 | 0x306..=0x30C | 0x30F | 0x311 | 0x313 | 0x314 | 0x31B | 0x323..=0x328
        | 0x32D | 0x32E | 0x330 | 0x331 | 0x342 | 0x345)
}

fn is_letter(c: char) -> bool {
    is_han(c) || c.is_alphabetic()
}

pub fn strip(text: &str, out: &mut Rewriter) {
    let mut streak: Option<Streak> = None;
    let (mut base, mut stack, mut bare) = (0..0, 0, 0);
    let mut letter = ' ';
    for (span, c) in spans(text) {
        if !is_loose_mark(c, letter) {
            if streak.is_some() && stack == 0 && is_letter(letter) {
                bare += 1;
            }
            if let Some(ended) = streak.take_if(|_| bare > MAX_BARE) {
                ended.finish(text, out);
            }
            (base, letter, stack) = (span, c, 0);
            continue;
        }
        let streak = streak.get_or_insert(Streak { span: base.clone(), ..Streak::default() });
        streak.span.end = span.end;
        stack += 1;
        if is_letter(letter) {
            if stack == 1 {
                streak.in_a_row = if bare == 0 { streak.in_a_row + 1 } else { 1 };
            }
            streak.odd_marks += usize::from(!is_accent(c));
            streak.defaced |= matches!(c, '\u{332}'..='\u{338}');
        }
        bare = 0;
        streak.defaced |= stack >= STACK + usize::from(matches!(letter, 'Α'..='ω'))
            || streak.odd_marks >= ODD_MARKS
            || streak.in_a_row >= ACCENTS_IN_A_ROW;
    }
    if let Some(streak) = streak {
        streak.finish(text, out);
    }
}

impl Streak {
    fn finish(self, text: &str, out: &mut Rewriter) {
        if !self.defaced {
            return;
        }
        let mut base = ' ';
        for (span, c) in spans(&text[self.span.clone()]) {
            if is_loose_mark(c, base) {
                out.replace(self.span.start + span.start..self.span.start + span.end, "");
            } else {
                base = c;
            }
        }
    }
}
