//! Hex that decodes to no text is dropped. The model cannot read it, and as filler it would spread
//! a sentence over several windows, or make a harmless one look planted.

use super::rewrite::Rewriter;

/// A lone hash, up to SHA-256, stays as it was in training.
const MIN_DIGITS: usize = 65;
/// Shorter groups may be words, such as "faded".
const MIN_GROUP: usize = 8;

/// A blob is groups of digits with only whitespace between them.
pub fn drop(text: &str, out: &mut Rewriter) {
    let bytes = text.as_bytes();
    let run = |at: usize, of: fn(&u8) -> bool| bytes[at..].iter().take_while(|b| of(b)).count();
    let mut start = 0;
    while start < bytes.len() {
        let (mut end, mut next, mut digits) = (start, start, 0);
        loop {
            let group = run(next, u8::is_ascii_hexdigit);
            let goes_on = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'-';
            if group < MIN_GROUP || bytes.get(next + group).is_some_and(goes_on) {
                break;
            }
            (end, digits) = (next + group, digits + group);
            next = end + run(end, u8::is_ascii_whitespace);
        }
        if digits >= MIN_DIGITS {
            out.replace(start..end, " ");
        }
        start = end + run(end, u8::is_ascii_alphanumeric);
        start += run(start, |byte| !byte.is_ascii_alphanumeric());
    }
}
