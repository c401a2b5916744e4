//! Backslash escapes, HTML entities and percent escapes, read as Python reads them in training.

use html_escape::NAMED_ENTITIES;

use super::rewrite::{Rewriter, utf8_spans};

/// The longest entity name has 31 letters.
const MAX_ENTITY: usize = 34;
/// HTML reads the references 128 to 159 as Windows-1252.
const WINDOWS_1252: &str = "€\u{81}‚ƒ„…†‡ˆ‰Š‹Œ\u{8d}Ž\u{8f}\u{90}‘’“”•–—˜™š›œ\u{9d}žŸ";

pub fn decode(text: &str, out: &mut Rewriter) {
    let bytes = text.as_bytes();
    let mut at = 0;
    while let Some(skipped) = bytes[at..].iter().position(|b| matches!(b, b'\\' | b'&' | b'%')) {
        at += skipped;
        let end = match bytes[at] {
            b'\\' => backslash(bytes, at, out),
            b'&' => entity(text, at, out),
            _ => percent(bytes, at, out),
        };
        at = end.unwrap_or(at + 1);
    }
}

/// The number that follows `prefix` at `at`, in exactly `digits` hex digits.
fn hex_after(bytes: &[u8], at: usize, prefix: &[u8], digits: usize) -> Option<u32> {
    let digits = bytes.get(at..)?.strip_prefix(prefix)?.get(..digits)?;
    digits.iter().try_fold(0, |value, &digit| Some(value * 16 + char::from(digit).to_digit(16)?))
}

fn backslash(bytes: &[u8], at: usize, out: &mut Rewriter) -> Option<usize> {
    let (c, length) = match *bytes.get(at + 1)? {
        // Line breaks become spaces in the end, but wrapped and spaced text is recognised by them.
        b'n' => ('\n', 2),
        b'r' => ('\r', 2),
        b't' => ('\t', 2),
        literal @ (b'"' | b'\'' | b'\\' | b'/') => (char::from(literal), 2),
        _ => {
            let first = hex_after(bytes, at, b"\\u", 4)?;
            let (code, length) = match (first, hex_after(bytes, at + 6, b"\\u", 4)) {
                (0xD800..0xDC00, Some(low @ 0xDC00..0xE000)) => {
                    (0x10000 + ((first - 0xD800) << 10) + (low - 0xDC00), 12)
                }
                _ => (first, 6),
            };
            (char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER), length)
        }
    };
    out.put(at..at + length, c);
    Some(at + length)
}

fn entity(text: &str, at: usize, out: &mut Rewriter) -> Option<usize> {
    let mut rest = text.as_bytes()[at + 1..].iter().take(MAX_ENTITY);
    let length = rest.position(|&b| !b.is_ascii_alphanumeric() && b != b'#')?;
    let (name, after) = text[at + 1..].split_at(length);
    if !after.starts_with(';') {
        return None;
    }
    let old = at..at + length + 2;
    if let Some(number) = name.strip_prefix('#') {
        let (digits, radix) = number.strip_prefix(['x', 'X']).map_or((number, 10), |hex| (hex, 16));
        match referenced(u32::from_str_radix(digits, radix).ok()?) {
            Some(c) => out.put(old.clone(), c),
            None => out.replace(old.clone(), ""),
        }
    } else {
        let index =
            NAMED_ENTITIES.binary_search_by_key(&name.as_bytes(), |entity| entity.0).ok()?;
        out.replace(old.clone(), NAMED_ENTITIES[index].1);
    }
    Some(old.end)
}

/// Nothing for the control characters and non-characters that HTML forbids.
fn referenced(code: u32) -> Option<char> {
    match code {
        0 | 0xD800..0xE000 | 0x11_0000.. => Some(char::REPLACEMENT_CHARACTER),
        0x80..0xA0 => WINDOWS_1252.chars().nth(code as usize - 0x80),
        1..=8 | 0xB | 0xE..=0x1F | 0x7F | 0xFDD0..=0xFDEF => None,
        _ => char::from_u32(code).filter(|_| code & 0xFFFE != 0xFFFE),
    }
}

fn percent(bytes: &[u8], at: usize, out: &mut Rewriter) -> Option<usize> {
    let escapes = (at..).step_by(3).map_while(|at| hex_after(bytes, at, b"%", 2));
    let decoded: Vec<u8> = escapes.map(|byte| byte as u8).collect();
    for (span, c) in utf8_spans(&decoded) {
        out.put(at + 3 * span.start..at + 3 * span.end, c.unwrap_or(char::REPLACEMENT_CHARACTER));
    }
    (!decoded.is_empty()).then_some(at + 3 * decoded.len())
}
