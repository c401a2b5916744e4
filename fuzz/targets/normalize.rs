//! Any text normalises to a bounded one, and every range of that maps back into the original.

#![no_main]

use doorward_scan::normalize::{MAX_GROWTH, normalize};
use libfuzzer_sys::fuzz_target;

fuzz_target!(|input: &[u8]| {
    // Dropping invalid bytes, not the input, keeps mutations of non-ASCII text useful.
    let original: String = input.utf8_chunks().map(|chunk| chunk.valid()).collect();
    let normalized = normalize(&original);
    let text = &normalized.text;
    assert!(text.len() <= MAX_GROWTH * original.len(), "grew to {} bytes", text.len());
    assert!(!text.contains("  ") && text.trim_matches(' ') == text, "not single-spaced: {text:?}");

    let source = |range| {
        let span = normalized.original(range);
        assert!(original.get(span.clone()).is_some(), "{span:?} is no part of the original");
        span
    };
    let mut last = 0..0;
    for (at, character) in text.char_indices() {
        let span = source(at..at + character.len_utf8());
        assert!(last.start <= span.start && last.end <= span.end, "{span:?} follows {last:?}");
        // Decoded text is set off by spaces of our own.
        assert!(!span.is_empty() || character == ' ', "{character:?} at {at} came from nowhere");
        last = span;
    }
    // Callers' ranges may be empty, split a character or overshoot.
    for at in [0, text.len() / 3, text.len() / 2, text.len(), text.len() + 1] {
        source(at..at);
        source(at..at + 1);
        source(at..usize::MAX);
        source(0..at);
    }
});
