//! The OpenAI and Anthropic wire formats: bytes to evidence, and replies and edits to bytes.
//!
//! - A [`Request`] reads a body into a `Conversation`, applies [`Edits`] to it, and writes a canned
//!   [`Reply`] in the caller's protocol.
//! - An [`Answer`] (whole) or a [`HeldStream`] (streamed) yields what the model wrote.
//!
//! Nothing is rebuilt from a parsed form. A body is forwarded as it came, or with byte splices, so
//! fields that we have never heard of survive. Reading works the same way round: every string of a
//! message is evidence unless both its key and its shape say that it is structure.

mod answer;
mod chain;
mod edit;
mod error;
pub mod json;
mod reply;
mod request;
mod shape;
mod sse;
mod stream;

pub use answer::Answer;
pub use edit::{Edits, SystemPrompt, ToolFilter, model_of, with_model};
pub use error::{AnswerError, ApiError, ParseError};
pub use reply::Reply;
pub use request::Request;
pub use stream::HeldStream;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Protocol {
    /// OpenAI's `/v1/chat/completions`.
    Chat,
    /// OpenAI's `/v1/responses`.
    Responses,
    /// Anthropic's `/v1/messages`.
    Messages,
    /// OpenAI's legacy `/v1/completions`.
    Completions,
}

impl Protocol {
    pub const ALL: [Self; 4] = [Self::Chat, Self::Responses, Self::Messages, Self::Completions];

    pub fn path(self) -> &'static str {
        match self {
            Self::Chat => "/v1/chat/completions",
            Self::Responses => "/v1/responses",
            Self::Messages => "/v1/messages",
            Self::Completions => "/v1/completions",
        }
    }
}
