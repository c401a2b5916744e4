//! A backend's answer that came in one piece.

pub(crate) mod note;
pub(crate) mod texts;

use std::{fmt, sync::Arc};

use bytes::Bytes;

use self::texts::Texts;
use crate::{
    AnswerError, Protocol,
    edit::rewrite,
    json::{self, Kind, MAX_DEPTH},
};

pub struct Answer {
    protocol: Protocol,
    body: Bytes,
    texts: Vec<Arc<str>>,
}

impl Answer {
    /// Reads the body of a 2xx. One that is not an answer of `protocol` is unreadable, not empty.
    pub fn parse(protocol: Protocol, body: Bytes) -> Result<Self, AnswerError> {
        let document = json::parse(&body, MAX_DEPTH)?;
        let root = document.root();
        let list = match protocol {
            Protocol::Chat | Protocol::Completions => "choices",
            Protocol::Responses => "output",
            Protocol::Messages => "content",
        };
        if root.get(list)?.is_none_or(|list| list.kind() != Kind::Array) {
            return Err(AnswerError::Unreadable(format!("`{list}` must be an array")));
        }
        let mut texts = Texts::default();
        match protocol {
            Protocol::Responses => texts.response(root),
            _ => texts.read(root, ""),
        }
        Ok(Self { protocol, texts: texts.all(), body })
    }

    /// Everything that the model wrote or fetched: one text a field, and identical ones once.
    pub fn texts(&self) -> Vec<Arc<str>> {
        self.texts.clone()
    }

    /// The body with `note` and a blank line at the head of the answer's text.
    pub fn with_note(&self, note: &str) -> Bytes {
        let lead = note::lead(note);
        rewrite(self.body.clone(), MAX_DEPTH, |root, splices| match self.protocol {
            Protocol::Chat | Protocol::Completions => {
                root.elements_at("choices").for_each(|c| note::in_choice(c, &lead, splices));
            }
            Protocol::Responses => note::in_response(root, &lead, splices),
            Protocol::Messages => note::in_message(root, &lead, splices),
        })
    }
}

/// Leaves out the body, so that no log can pick up an answer.
impl fmt::Debug for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Answer")
            .field("protocol", &self.protocol)
            .field("bytes", &self.body.len())
            .finish_non_exhaustive()
    }
}
