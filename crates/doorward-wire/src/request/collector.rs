//! Gathers a request's evidence in order, and remembers where each piece was written.

use std::ops::Range;

use doorward_policy::evidence::{Channel, Content, Conversation, Item};

use crate::ParseError;

/// An item costs about 100 bytes however short its text, so their number needs its own bound.
const MAX_ITEMS: usize = 500_000;

pub(super) type Read = Result<(), ParseError>;

/// How an item's text is written in the body, and so how to write another in its place.
#[derive(Clone, Debug)]
pub(crate) enum Slot {
    String(Range<usize>),
    /// A string that backends only accept as an identifier.
    Name(Range<usize>),
    /// A string that holds a file in base64, bare or as a data URL.
    File {
        span: Range<usize>,
        data_url: bool,
    },
    /// A whole content part.
    Part(Range<usize>),
    /// Nothing can stand in its place.
    Fixed,
}

#[derive(Default)]
pub(super) struct Collector {
    /// The position that new items get.
    pub message: usize,
    pub part: usize,
    items: Vec<(Item, Slot)>,
    /// Where the latest run of assistant messages begins, unless evidence has followed it.
    prefill: Option<usize>,
    /// The messages that stand for something that the server holds.
    held: Vec<usize>,
}

impl Collector {
    pub fn push(&mut self, content: Content, slot: Slot) -> Read {
        if self.items.len() >= MAX_ITEMS {
            return Err(ParseError::TooManyTexts { limit: MAX_ITEMS });
        }
        self.items.push((Item { message: self.message, part: self.part, content }, slot));
        Ok(())
    }

    pub fn reply(&mut self, text: &str) -> Read {
        self.prefill.get_or_insert(self.items.len());
        self.push(Content::Reply { text: text.into() }, Slot::Fixed)
    }

    /// Reads a list of messages, then moves to the position of whatever lies outside it.
    pub fn list<T>(
        &mut self,
        messages: impl Iterator<Item = T>,
        mut read: impl FnMut(&mut Self, T) -> Read,
    ) -> Read {
        (self.message, self.part) = (0, 0);
        for message in messages {
            let before = self.items.len();
            read(self, message)?;
            if let Some((first, _)) = self.items.get(before)
                && !matches!(first.content, Content::Reply { .. } | Content::Definition { .. })
            {
                self.prefill = None;
            }
            (self.message, self.part) = (self.message + 1, 0);
        }
        Ok(())
    }

    /// Notes that the current message stands for history that the server holds.
    pub fn note_held_history(&mut self) {
        if self.held.last() != Some(&self.message) {
            self.held.push(self.message);
        }
    }

    /// Emits held history. It comes last, since the model reads it again on every turn.
    pub fn emit_held_history(&mut self) -> Read {
        for message in std::mem::take(&mut self.held) {
            (self.message, self.part) = (message, 0);
            self.push(Content::Unread { channel: Channel::User }, Slot::Fixed)?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> (Conversation, Vec<Slot>) {
        // Anything after a prefill's `Reply` would pass for the whole turn, and hide the real one.
        if let Some(start) = self.prefill {
            self.items[start..]
                .sort_by_key(|(item, _)| matches!(item.content, Content::Reply { .. }));
        }
        let (items, slots) = self.items.into_iter().unzip();
        (Conversation { items }, slots)
    }
}
