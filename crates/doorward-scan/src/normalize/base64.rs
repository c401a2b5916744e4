//! Base64: standard or URL-safe, padded or not, on one line or wrapped.

use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};

use super::{
    encoded::{Chain, Encoding, long_run},
    rewrite::Rewriter,
};

/// Shorter runs are words. This many digits hold ten bytes.
const MIN_DIGITS: usize = 14;
/// The most whitespace between two lines: a line break and some indentation.
const MAX_GAP: usize = 18;

const ENGINE: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

const BASE64: Encoding = Encoding {
    bits: 6,
    group: 4,
    decode: |digits| {
        let whole = &digits[..digits.len() - usize::from(digits.len() % 4 == 1)];
        let standard = whole.iter().map(|&digit| match digit {
            b'-' => b'+',
            b'_' => b'/',
            _ => digit,
        });
        ENGINE.decode(standard.collect::<Vec<_>>()).unwrap_or_default()
    },
    is_other,
};

/// Words such as "circumstantial", constants and hex can decode to printable text. Real base64 has
/// both cases, and is about half capitals and numerals.
fn is_other(digits: &[u8]) -> bool {
    let unwordy =
        digits.iter().filter(|digit| digit.is_ascii_uppercase() || digit.is_ascii_digit());
    let has = |kind: fn(&u8) -> bool| digits.iter().any(kind);
    unwordy.count() < digits.len().div_ceil(4).min(MIN_DIGITS)
        || !has(u8::is_ascii_uppercase)
        || !has(u8::is_ascii_lowercase)
}

fn is_digit(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'-' | b'_')
}

pub fn decode(text: &str, out: &mut Rewriter) {
    let bytes = text.as_bytes();
    let mut chain = Chain::new(text, &BASE64);
    let mut at = 0;
    loop {
        let next = match chain.piece_count() {
            0 => long_run(bytes, at, MIN_DIGITS, is_digit),
            _ => (at..bytes.len()).find(|&at| is_digit(&bytes[at])),
        };
        let Some(start) = next else { break };
        let end = start + bytes[start..].iter().take_while(|byte| is_digit(byte)).count();
        at = end + bytes[end..].iter().take(2).take_while(|&&byte| byte == b'=').count();
        let (is_long, is_padded) = (end - start >= MIN_DIGITS, at > end);

        let is_wrap = |gap: &str| gap.len() <= MAX_GAP && gap.trim_ascii().is_empty();
        let is_word = !is_padded && bytes[start + 1..end].iter().all(u8::is_ascii_lowercase);
        let continues = chain.gap(start).is_some_and(is_wrap) && !is_word;
        if !continues {
            reveal(&mut chain, out);
        }
        if continues || is_long {
            chain.push(start..at, start..end);
        }
        if is_padded || !is_long {
            reveal(&mut chain, out);
        }
    }
    reveal(&mut chain, out);
}

fn reveal(chain: &mut Chain, out: &mut Rewriter) {
    let is_long = |chain: &Chain| chain.bytes() >= MIN_DIGITS * BASE64.bits / 8;
    if is_long(chain)
        && !chain.reveal_whole(" ", out)
        && !chain.reveal_stretches(out)
        && chain.piece_count() > 1
    {
        for piece in chain.pieces().filter(is_long) {
            piece.reveal_whole(" ", out);
        }
    }
    chain.clear();
}
