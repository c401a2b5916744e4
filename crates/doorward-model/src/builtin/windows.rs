//! Windows that are anchored to content, so that an edit changes only those near it and the rest
//! are found in the cache.

use std::ops::Range;

use doorward_policy::{config::ScanWindow, deployment::BUILTIN_WINDOW};

#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// Tokens of text in a window, without the two that bound it.
    body: usize,
    overlap: usize,
}

impl Layout {
    pub fn new(window: ScanWindow) -> Self {
        let (tokens, overlap) = window.or(BUILTIN_WINDOW.0, BUILTIN_WINDOW.1);
        let body = tokens.clamp(4, BUILTIN_WINDOW.0) - 2;
        Self { body, overlap: overlap.min(body - 1) }
    }

    /// Any run of `overlap` tokens is whole in one of these ranges of `ids`.
    pub fn cut(&self, ids: &[u32]) -> Vec<Range<usize>> {
        let longest = self.body - self.overlap;
        let shortest = (longest * 3 / 5).max(1);
        let anchor = |at: usize| {
            ids[at - 1].wrapping_mul(0x9E37_79B1).wrapping_add(ids[at]).wrapping_mul(0x85EB_CA6B)
        };
        let (mut windows, mut start) = (Vec::new(), 0);
        while ids.len() - start > self.body {
            let candidates = (start + shortest..=start + longest).rev();
            let next = candidates.min_by_key(|&at| anchor(at)).unwrap_or(start + longest);
            windows.push(start..next + self.overlap);
            start = next;
        }
        windows.extend((start < ids.len()).then_some(start..ids.len()));
        windows
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn windows_cover_every_token(ids in vec(0u32..50, 1..900), tokens in 4usize..300, overlap in 0usize..300) {
            let layout = Layout::new(ScanWindow { tokens: Some(tokens), overlap: Some(overlap), max_parallel: None });
            let windows = layout.cut(&ids);
            prop_assert_eq!((windows[0].start, windows[windows.len() - 1].end), (0, ids.len()));
            prop_assert!(windows.iter().all(|window| window.len() + 2 <= tokens.min(128)));
            prop_assert!(windows.windows(2).all(|pair| pair[1].start + layout.overlap == pair[0].end));
        }
    }

    #[test]
    fn an_insertion_leaves_most_windows_as_they_were() {
        let before: Vec<u32> =
            (0..20_000u32).map(|i| i.wrapping_mul(i).wrapping_mul(2_654_435_761) >> 16).collect();
        let after = [&before[..500], &[1, 2, 3, 4, 5, 6, 7], &before[500..]].concat();
        let layout = Layout::new(ScanWindow::default());
        let known: HashSet<_> =
            layout.cut(&before).into_iter().map(|window| &before[window]).collect();
        let changed =
            layout.cut(&after).into_iter().filter(|window| !known.contains(&after[window.clone()]));
        assert!(changed.count() <= known.len() / 20);
    }
}
