//! What can be wrong with a body, and how an error is written in each protocol.

use bytes::Bytes;
use serde_json::json;

use crate::Protocol;

/// Why a body was refused. A message never quotes the body, so it is safe to log and to return.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ParseError {
    #[error("invalid JSON at byte {offset}: {cause}")]
    Syntax { offset: usize, cause: &'static str },
    #[error("JSON is nested more than {limit} deep at byte {offset}")]
    TooDeep { offset: usize, limit: usize },
    #[error("duplicate key `{field}` at byte {offset}")]
    DuplicateKey { field: String, offset: usize },
    #[error("the key at byte {offset} is a case variant of `{field}`")]
    CaseVariant { field: String, offset: usize },
    #[error("the body must be a JSON object")]
    NotAnObject,
    #[error("`{field}` must be {expected}")]
    Shape { field: &'static str, expected: &'static str },
    #[error("`{field}` holds token ids or embeddings, which the guard cannot read: send text")]
    NotText { field: &'static str },
    #[error("the request has more than {limit} separate texts")]
    TooManyTexts { limit: usize },
}

/// Why a backend's answer cannot be judged, and so must not be released.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AnswerError {
    #[error("the backend's answer is unreadable: {0}")]
    Unreadable(String),
    #[error("the backend's answer was cut off before its end")]
    CutOff,
    #[error("the backend's answer is larger than {0} bytes")]
    TooLarge(usize),
}

impl From<ParseError> for AnswerError {
    fn from(error: ParseError) -> Self {
        Self::Unreadable(error.to_string())
    }
}

/// An error of ours, for the caller.
#[derive(Clone, Debug)]
pub struct ApiError {
    pub status: u16,
    pub code: &'static str,
    pub message: String,
}

impl ApiError {
    /// The error in the protocol's envelope, on one line.
    pub fn body(&self, protocol: Protocol) -> Bytes {
        self.envelope(protocol).to_string().into()
    }

    pub(crate) fn envelope(&self, protocol: Protocol) -> serde_json::Value {
        let kind = self.kind(protocol);
        match protocol {
            Protocol::Messages => json!({
                "type": "error",
                "error": {"type": kind, "message": self.coded_message()},
                "request_id": null,
            }),
            _ => json!({
                "error": {"message": self.message, "type": kind, "param": null, "code": self.code},
            }),
        }
    }

    /// For envelopes that have no room for our code.
    pub(crate) fn coded_message(&self) -> String {
        format!("{}: {}", self.code, self.message)
    }

    fn kind(&self, protocol: Protocol) -> &'static str {
        match (self.status, protocol) {
            (401, _) => "authentication_error",
            (403, _) => "permission_error",
            (429, _) => "rate_limit_error",
            (404, Protocol::Messages) => "not_found_error",
            (413, Protocol::Messages) => "request_too_large",
            (529, Protocol::Messages) => "overloaded_error",
            (500.., Protocol::Messages) => "api_error",
            (500.., _) => "server_error",
            _ => "invalid_request_error",
        }
    }
}
