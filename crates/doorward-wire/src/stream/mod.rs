//! A streamed answer, kept back until it has been judged.

mod events;
mod note;

use std::{fmt, sync::Arc};

use bytes::Bytes;
use serde_json::json;

use self::events::Progress;
use crate::{
    AnswerError, ApiError, Protocol,
    reply::responses::{Identity, response_event},
    sse::{self, Framer},
};

const COMMENT: &str = ": keep-alive\n\n";
const PING: &str = "event: ping\ndata: {\"type\": \"ping\"}\n\n";

pub struct HeldStream {
    protocol: Protocol,
    max_bytes: usize,
    held: Vec<u8>,
    framer: Framer,
    progress: Progress,
    overflowed: bool,
    sent_heartbeat: bool,
    /// Whether a heartbeat has carried the backend's `response.created`.
    sent_opening: bool,
}

impl HeldStream {
    pub fn new(protocol: Protocol, max_bytes: usize) -> Self {
        Self {
            protocol,
            max_bytes,
            held: Vec::new(),
            framer: Framer::default(),
            progress: Progress::default(),
            overflowed: false,
            sent_heartbeat: false,
            sent_opening: false,
        }
    }

    /// Takes the next read of the backend's body. It fails only past `max_bytes`.
    pub fn push(&mut self, read: &[u8]) -> Result<(), AnswerError> {
        self.overflowed |= read.len() > self.max_bytes - self.held.len();
        if self.overflowed {
            return Err(AnswerError::TooLarge(self.max_bytes));
        }
        self.held.extend_from_slice(read);
        while let Some(event) = self.framer.next(&self.held) {
            self.progress.read(self.protocol, &event);
        }
        Ok(())
    }

    /// A count that grows with the text so far, and costs nothing to ask for.
    pub fn text_len(&self) -> usize {
        self.progress.texts.length()
    }

    /// Everything that the model has written so far: one text a field, and identical ones once.
    pub fn texts(&self) -> Vec<Arc<str>> {
        self.progress.texts.all()
    }

    /// Whether the protocol's terminal event, or the backend's own error, has been seen.
    pub fn is_complete(&self) -> bool {
        self.progress.is_complete
    }

    /// Ends the body. It may add to [`texts`](Self::texts), and only an `Ok` stream may be released.
    pub fn finish(&mut self) -> Result<(), AnswerError> {
        if self.overflowed {
            return Err(AnswerError::TooLarge(self.max_bytes));
        }
        let was_readable = self.progress.fault.is_none();
        // An event with no blank line after it is no heartbeat: it would swallow whatever follows.
        let opening = self.progress.opening.take();
        self.progress.read(self.protocol, &self.framer.rest(&self.held));
        self.progress.opening = opening;
        match &self.progress.fault {
            // Half an event at the very end is a cut, not a fault of its own.
            _ if was_readable && !self.is_complete() => Err(AnswerError::CutOff),
            Some(fault) => Err(fault.clone()),
            None => Ok(()),
        }
    }

    /// Bytes that keep the client waiting and tell it nothing of the answer.
    pub fn heartbeat(&mut self) -> Bytes {
        self.sent_heartbeat = true;
        if self.protocol == Protocol::Messages {
            return PING.into();
        }
        // Codex only counts events as signs of life, and the SDK allows none before the opening.
        let (Some(opening), Some(identity)) = (&self.progress.opening, &self.progress.identity)
        else {
            return COMMENT.into();
        };
        if self.sent_opening {
            let response = identity.response("in_progress");
            return response_event("response.in_progress", 1, response).into();
        }
        self.sent_opening = true;
        Bytes::copy_from_slice(&self.held[opening.clone()])
    }

    /// The backend's bytes, less what a heartbeat has sent, with `note` ahead of the answer's text.
    pub fn release(self, note: Option<&str>) -> Bytes {
        let mut held = self.held;
        if let Some(opening) = self.progress.opening.filter(|_| self.sent_opening) {
            held.drain(opening);
        }
        // Anywhere but first, a byte order mark would spoil the line that it starts.
        if self.sent_heartbeat && held.starts_with(sse::BOM) {
            held.drain(..sse::BOM.len());
        }
        match note {
            Some(note) => note::add(self.protocol, &held, note).into(),
            None => held.into(),
        }
    }

    /// The protocol's stream error, and no byte of the answer.
    pub fn fail(self, error: &ApiError) -> Bytes {
        match self.protocol {
            Protocol::Chat | Protocol::Completions => {
                sse::frame("", &error.envelope(self.protocol).to_string()).into()
            }
            Protocol::Messages => sse::typed(&error.envelope(self.protocol)).into(),
            Protocol::Responses => {
                let identity = self.progress.identity.unwrap_or_else(|| Identity::of(None));
                let mut events = String::new();
                if !self.sent_opening {
                    events =
                        response_event("response.created", 0, identity.response("in_progress"));
                }
                // Codex retries on any code but this one.
                let blocked = error.code == "response_blocked";
                let code = if blocked { "invalid_prompt" } else { "server_error" };
                let mut response = identity.response("failed");
                response["error"] = json!({"code": code, "message": error.coded_message()});
                let sequence = 1 + u64::from(self.sent_opening);
                (events + &response_event("response.failed", sequence, response)).into()
            }
        }
    }
}

/// Leaves out the held bytes, so that no log can pick up an answer.
impl fmt::Debug for HeldStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HeldStream")
            .field("protocol", &self.protocol)
            .field("bytes", &self.held.len())
            .finish_non_exhaustive()
    }
}
