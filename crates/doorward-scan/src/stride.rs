//! Windows for a remote model, whose tokenizer we do not have.

use std::ops::Range;

const BYTES_PER_TOKEN: usize = 4;

/// Windows at a fixed stride that cover all of `text`. `overlap` is less than `tokens`.
pub(crate) fn windows(text: &str, tokens: usize, overlap: usize) -> Vec<Range<usize>> {
    let (size, stride) = (tokens * BYTES_PER_TOKEN, (tokens - overlap) * BYTES_PER_TOKEN);
    let count = text.len().saturating_sub(size).div_ceil(stride) + 1;
    let at = |offset| text.floor_char_boundary(offset);
    (0..count).map(|i| at(i * stride)..at(i * stride + size)).collect()
}

/// Two halves that overlap by a sixteenth of the text, so that a sentence on the cut stays whole.
pub(crate) fn halves(text: &str) -> [&str; 2] {
    let (middle, margin) = (text.len() / 2, text.len() / 32);
    [
        &text[..text.ceil_char_boundary(middle + margin)],
        &text[text.floor_char_boundary(middle - margin)..],
    ]
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn windows_cover_every_character(text in ".{1,400}", tokens in 1usize..40, overlap in 0usize..40) {
            let overlap = overlap % tokens;
            let windows = windows(&text, tokens, overlap);
            prop_assert_eq!(windows[0].start, 0);
            prop_assert_eq!(windows[windows.len() - 1].end, text.len());
            for pair in windows.windows(2) {
                prop_assert!(pair[1].start + (overlap * 4).saturating_sub(3) <= pair[0].end);
            }
            for window in windows {
                prop_assert!(text[window].len() <= tokens * 4 + 3);
            }
        }

        #[test]
        fn halves_cover_the_whole(text in ".{0,200}") {
            let [left, right] = halves(&text);
            prop_assert!(text.starts_with(left) && text.ends_with(right));
            prop_assert!(left.len() + right.len() >= text.len());
        }
    }
}
