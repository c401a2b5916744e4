//! Answers that we write ourselves, in shapes that the official SDKs and coding agents accept.

mod chat;
pub(crate) mod messages;
pub(crate) mod responses;

use bytes::Bytes;

use crate::{Protocol, request::Options};

/// A model name is echoed in every event, so a caller could otherwise multiply a huge one.
const MAX_MODEL_BYTES: usize = 256;

/// The body of an HTTP 200.
#[derive(Clone, Debug)]
pub struct Reply {
    pub content_type: &'static str,
    pub body: Bytes,
}

pub(crate) fn canned(protocol: Protocol, options: &Options, text: &str, now: u64) -> Reply {
    let model = echoed_model(options.model.as_deref().unwrap_or_default());
    let body = match protocol {
        Protocol::Chat | Protocol::Completions => chat::canned(protocol, options, model, text, now),
        Protocol::Responses => responses::canned(options, model, text, now),
        Protocol::Messages => messages::canned(options, model, text),
    };
    let content_type = if options.stream { "text/event-stream" } else { "application/json" };
    Reply { content_type, body: body.into() }
}

fn echoed_model(model: &str) -> &str {
    if model.is_empty() { "doorward" } else { &model[..model.floor_char_boundary(MAX_MODEL_BYTES)] }
}
