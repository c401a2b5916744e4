//! One pass's edits to a text, and the way back from the result to that text.

use std::ops::Range;

/// Past this many anchors in one pass, edits within [`COARSE_BYTES`] share one. That keeps the
/// anchors of a huge, heavily disguised text about as small as the text.
const EXACT_ANCHORS: usize = 1 << 16;
const COARSE_BYTES: usize = 64;

/// Between anchors, bytes correspond one to one.
struct Anchor {
    old: Range<usize>,
    new: Range<usize>,
}

pub struct Anchors(Vec<Anchor>);

pub struct Rewriter<'a> {
    source: &'a str,
    /// How much of `source` has been copied or replaced.
    done: usize,
    text: String,
    anchors: Vec<Anchor>,
}

impl<'a> Rewriter<'a> {
    pub fn new(source: &'a str) -> Self {
        Self { source, done: 0, text: String::new(), anchors: Vec::new() }
    }

    /// Edits come in order. Neighbours may overlap, as two bytes share a base64 digit.
    pub fn replace(&mut self, old: Range<usize>, with: &str) {
        if self.text.capacity() == 0 {
            self.text.reserve(self.source.len());
        }
        let overlaps = old.start < self.done;
        if !overlaps {
            self.text.push_str(&self.source[self.done..old.start]);
        }
        let old = old.start..old.end.max(self.done);
        let new = self.text.len()..self.text.len() + with.len();
        self.text.push_str(with);
        self.done = old.end;

        let is_one_char = |text: &str| text.chars().nth(1).is_none();
        let same_size = old.len() == new.len() && !overlaps;
        if same_size && is_one_char(with) && is_one_char(&self.source[old.clone()]) {
            return;
        }
        let crowded = self.anchors.len() >= EXACT_ANCHORS;
        match self.anchors.last_mut() {
            Some(last)
                if (last.new.start == new.end)
                    || (crowded && old.end - last.old.start <= COARSE_BYTES) =>
            {
                (last.old.end, last.new.end) = (old.end, new.end);
            }
            _ => self.anchors.push(Anchor { old, new }),
        }
    }

    pub fn put(&mut self, old: Range<usize>, with: char) {
        self.replace(old, with.encode_utf8(&mut [0; 4]));
    }

    /// Nothing if there was no edit, and no anchors if no byte moved.
    pub fn finish(mut self) -> Option<(String, Option<Anchors>)> {
        if self.done == 0 {
            return None;
        }
        self.text.push_str(&self.source[self.done..]);
        Some((self.text, (!self.anchors.is_empty()).then_some(Anchors(self.anchors))))
    }
}

impl Anchors {
    /// What was deleted just before or after `range` is left out.
    pub fn source(&self, range: Range<usize>) -> Range<usize> {
        let start = match self.last_before(range.start + 1) {
            Some(anchor) if range.start < anchor.new.end => anchor.old.start,
            Some(anchor) => anchor.old.end + (range.start - anchor.new.end),
            None => range.start,
        };
        let end = match self.last_before(range.end) {
            Some(anchor) => anchor.old.end + range.end.saturating_sub(anchor.new.end),
            None => range.end,
        };
        // An empty range where something was deleted would otherwise come out backwards.
        start.min(end)..end
    }

    fn last_before(&self, offset: usize) -> Option<&Anchor> {
        self.0[..self.0.partition_point(|anchor| anchor.new.start < offset)].last()
    }
}

/// Each character with its bytes.
pub fn spans(text: &str) -> impl Iterator<Item = (Range<usize>, char)> + Clone {
    text.char_indices().map(|(at, c)| (at..at + c.len_utf8(), c))
}

/// Each character of `bytes` with its bytes, and `None` for each invalid sequence.
pub fn utf8_spans(bytes: &[u8]) -> impl Iterator<Item = (Range<usize>, Option<char>)> {
    let units = bytes.utf8_chunks().flat_map(|chunk| {
        let invalid = (!chunk.invalid().is_empty()).then_some((chunk.invalid().len(), None));
        chunk.valid().chars().map(|c| (c.len_utf8(), Some(c))).chain(invalid)
    });
    units.scan(0, |at, (length, c)| {
        *at += length;
        Some((*at - length..*at, c))
    })
}
