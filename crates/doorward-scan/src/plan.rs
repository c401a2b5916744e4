//! A text's windows, and what has been read of them so far.

use std::sync::{Arc, OnceLock};

use crate::{Reading, Skim, Window};

/// A slot is filled only by an answer, so a cached plan never passes a failure off as clean, and a
/// scan that ran out of time goes on where it stopped when the text is sent again.
#[derive(Debug)]
pub(crate) struct Plan {
    pub slots: Vec<Slot>,
    pub bytes: usize,
}

#[derive(Debug)]
pub(crate) struct Slot {
    pub window: Window,
    pub reading: OnceLock<Reading>,
}

impl Plan {
    pub fn new(windows: Vec<Window>) -> Arc<Self> {
        let heap = |w: &Window| size_of_val(&*w.tokens.ids) + size_of_val(&*w.tokens.spans);
        let bytes = 256 + windows.iter().map(|w| size_of::<Slot>() + heap(w)).sum::<usize>();
        let slots = windows.into_iter().map(|window| Slot { window, reading: OnceLock::new() });
        Arc::new(Self { slots: slots.collect(), bytes })
    }
}

impl Slot {
    /// The window's score, if it counts as read. At an end of the request a skim is not enough.
    pub fn score(&self, at_end: bool) -> Option<f64> {
        match (self.reading.get(), self.window.skim) {
            (Some(reading), _) => Some(reading.score),
            (None, Skim::Cleared(score)) if !at_end => Some(score),
            (None, _) => None,
        }
    }
}
