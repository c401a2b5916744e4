//! Text as the built-in detector reads it: decoded, undisguised, in lower case and single-spaced.
//!
//! Ordinary text comes out as it did in training (`training/doorward_training/text.py`). A disguise
//! is replaced by what it hides, so that the model judges the message and not its wrapping.
//!
//! Each step is a linear pass that copies nothing unless it finds something to change, and the
//! number of passes is fixed. Ciphers, leetspeak and reversed or misspelt words are left to the model.

mod base64;
mod blobs;
mod characters;
mod encoded;
mod escapes;
mod hex;
mod lookalikes;
mod marks;
mod regional;
mod rewrite;
mod smuggled;
mod spaced;
#[cfg(test)]
mod tests;

use std::{borrow::Cow, ops::Range};

use rewrite::{Anchors, Rewriter};

/// How many layers of escapes and encodings are always undone.
pub const DEPTH: usize = 4;
/// The normalised text has at most this many bytes for each original one: four from compatibility
/// forms, doubled by reading overridden text in both orders.
pub const MAX_GROWTH: usize = 2 * characters::MAX_EXPANSION;

pub struct Normalized {
    pub text: String,
    /// One for each pass that moved a byte, in order.
    passes: Vec<Anchors>,
}

pub fn normalize(original: &str) -> Normalized {
    let mut draft = Draft { text: Cow::Borrowed(original), passes: Vec::new() };
    let mut mirrored = false;
    for depth in 0..=DEPTH {
        let decodes = depth < DEPTH;
        draft.apply(spaced::join_backslashed);
        let mut changed = decodes && draft.apply(escapes::decode);
        if !draft.text.is_ascii() {
            // To the bottom, because whatever is still hidden after this is dropped.
            changed |= (0..DEPTH).take_while(|_| draft.apply(smuggled::decode)).count() > 0;
            // Only once, or nested overrides would double the text at every depth.
            mirrored = mirrored || draft.apply(characters::mirror_overrides);
            changed |= draft.apply(characters::drop_invisible);
            changed |= draft.apply(marks::strip);
            changed |= draft.apply(characters::fold_compatible);
            changed |= draft.apply(regional::fold);
            changed |= draft.apply(lookalikes::fold);
        }
        draft.apply(spaced::join);
        // Hex goes first because its digits are base64 digits too.
        changed |= decodes && draft.apply(hex::decode);
        changed |= decodes && draft.apply(base64::decode);
        if !changed {
            break;
        }
    }
    draft.apply(blobs::drop);
    draft.apply(characters::fold_case_and_gaps);
    let mut text = draft.text.into_owned();
    text.make_ascii_lowercase();
    Normalized { text, passes: draft.passes }
}

impl Normalized {
    /// The smallest range of the original that produced these bytes of [`Self::text`].
    ///
    /// The result is on character boundaries, and a later range never maps to an earlier one. So
    /// that this holds, text that was reordered maps to the whole of the reordered stretch.
    pub fn original(&self, range: Range<usize>) -> Range<usize> {
        let start = self.text.floor_char_boundary(range.start);
        let end = if range.is_empty() { start } else { self.text.ceil_char_boundary(range.end) };
        self.passes.iter().rev().fold(start..end, |range, anchors| anchors.source(range))
    }
}

struct Draft<'a> {
    text: Cow<'a, str>,
    passes: Vec<Anchors>,
}

impl Draft<'_> {
    /// Whether `pass` changed anything.
    fn apply(&mut self, pass: fn(&str, &mut Rewriter)) -> bool {
        let mut rewriter = Rewriter::new(&self.text);
        pass(&self.text, &mut rewriter);
        let Some((text, anchors)) = rewriter.finish() else { return false };
        self.text = Cow::Owned(text);
        self.passes.extend(anchors);
        true
    }
}
