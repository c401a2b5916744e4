//! Hex: plain, spaced, or with `\x` or `0x` before each byte.

use std::ops::Range;

use super::{
    encoded::{Chain, Encoding, long_run},
    rewrite::Rewriter,
};

/// Shorter runs are identifiers, too many of which are printable by chance. `\x` has no minimum.
const MIN_BYTES: usize = 12;
/// The most separating bytes between two groups of digits.
const MAX_GAP: usize = 18;

const HEX: Encoding = Encoding {
    bits: 4,
    group: 2,
    decode: |digits| hex::decode(&digits[..digits.len() & !1]).unwrap_or_default(),
    is_other: |_| false,
};

#[derive(Clone, Copy, PartialEq)]
enum Prefix {
    None,
    Backslash,
    Zero,
}

fn separates(byte: u8) -> bool {
    byte.is_ascii_whitespace() || matches!(byte, b',' | b':' | b'-')
}

pub fn decode(text: &str, out: &mut Rewriter) {
    if text.contains("\\x") {
        return decode_within(text, 0..text.len(), out);
    }
    let bytes = text.as_bytes();
    let belongs =
        |&byte: &u8| byte.is_ascii_hexdigit() || matches!(byte, b'x' | b'X') || separates(byte);
    let mut end = 0;
    while let Some(start) = long_run(bytes, end, 2 * MIN_BYTES, belongs) {
        end = start + bytes[start..].iter().take_while(|byte| belongs(byte)).count();
        decode_within(text, start..end, out);
    }
}

fn decode_within(text: &str, within: Range<usize>, out: &mut Rewriter) {
    let mut chain = Chain::new(text, &HEX);
    let (mut at, mut chained) = (within.start, Prefix::None);
    while let Some((prefix, digits)) = next_digits(text.as_bytes(), at..within.end) {
        at = digits.end;
        let start = digits.start - if prefix == Prefix::None { 0 } else { 2 };

        let is_gap = |gap: &str| match prefix {
            Prefix::Backslash => gap.len() <= 1 && gap.trim_ascii().is_empty(),
            _ => gap.len() <= MAX_GAP && gap.bytes().all(separates),
        };
        // One `0x` may stand before a number that is wrapped over several lines.
        let agrees = prefix == chained || (chained, prefix) == (Prefix::Zero, Prefix::None);
        if !agrees || !chain.gap(start).is_some_and(is_gap) {
            reveal(&mut chain, chained, out);
            chained = prefix;
        }
        chain.push(start..at, digits);
    }
    reveal(&mut chain, chained, out);
}

/// The next digits that are not merely part of a word.
fn next_digits(bytes: &[u8], within: Range<usize>) -> Option<(Prefix, Range<usize>)> {
    let mut at = within.start;
    loop {
        let start = at
            + bytes[at..within.end]
                .windows(2)
                .position(|pair| pair[0].is_ascii_hexdigit() & pair[1].is_ascii_hexdigit())?;
        let prefix = match bytes[within.start..start] {
            // A folder in many Windows paths.
            [.., b'\\', b'x'] if is_x64(bytes, start) => Prefix::None,
            [.., b'\\', b'x'] => return Some((Prefix::Backslash, start..start + 2)),
            [.., b'0', b'x' | b'X'] => Prefix::Zero,
            _ => Prefix::None,
        };
        at = start + bytes[start..].iter().take_while(|byte| byte.is_ascii_hexdigit()).count();
        if prefix == Prefix::Zero && at - start == 3 && bytes[at - 1..].starts_with(b"0x") {
            return Some((prefix, start..at - 1));
        }
        let starts_word =
            prefix == Prefix::Zero || !bytes[..start].last().is_some_and(u8::is_ascii_alphanumeric);
        let is_word = starts_word && !bytes.get(at).is_some_and(u8::is_ascii_alphanumeric);
        if (is_word && (at - start).is_multiple_of(2)) || at - start >= 2 * MIN_BYTES {
            return Some((prefix, start..at));
        }
    }
}

fn is_x64(bytes: &[u8], digits: usize) -> bool {
    matches!(bytes[digits..], [b'6', b'4', b'\\', next, ..] if next != b'x')
}

fn reveal(chain: &mut Chain, prefix: Prefix, out: &mut Rewriter) {
    if prefix == Prefix::Backslash {
        // These may stand for single letters of a word, which spaces would break.
        let _ = chain.reveal_whole("", out) || chain.reveal_stretches(out);
    } else if chain.bytes() >= MIN_BYTES && !is_decimal(chain, prefix) {
        let _ = chain.reveal_whole(" ", out) || chain.reveal_stretches(out);
    }
    chain.clear();
}

/// Numbers from 20 to 79 are all printable when read as hex. Text with no letter among its digits
/// is rare, except for the hex of hex, which is long and unbroken.
fn is_decimal(chain: &Chain, prefix: Prefix) -> bool {
    let is_unbroken = chain.bytes() >= 2 * MIN_BYTES * chain.piece_count();
    prefix == Prefix::None && !is_unbroken && chain.digits().all(|digit| digit.is_ascii_digit())
}
