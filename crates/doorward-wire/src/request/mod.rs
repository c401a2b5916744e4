//! A request body, read as evidence.

mod collector;
pub(crate) mod file;
mod items;
mod messages;
mod outline;
mod walk;

use std::fmt;

use bytes::Bytes;
use doorward_policy::evidence::Conversation;

use self::collector::Collector;
pub(crate) use self::collector::Slot;
use crate::{
    Edits, ParseError, Protocol, Reply, edit,
    json::{self, Kind, Value},
    reply,
};

pub struct Request {
    pub(crate) protocol: Protocol,
    pub(crate) body: Bytes,
    /// Whether the body only stores items in a conversation, and asks for no answer.
    pub(crate) stores_items: bool,
    pub(crate) options: Options,
    conversation: Conversation,
    /// Where each item of the conversation is written in the body.
    pub(crate) slots: Vec<Slot>,
}

/// The fields that decide where a request goes and what form its answer takes.
pub(crate) struct Options {
    pub model: Option<String>,
    pub stream: bool,
    pub background: bool,
    pub choices: u64,
    pub include_usage: bool,
    pub previous_response_id: Option<String>,
}

impl Request {
    pub fn parse(protocol: Protocol, body: Bytes, max_depth: usize) -> Result<Self, ParseError> {
        Self::read(protocol, body, max_depth, false)
    }

    /// Reads a `POST /v1/conversations[/{id}/items]`: Responses items under `items`.
    pub fn parse_items(body: Bytes, max_depth: usize) -> Result<Self, ParseError> {
        Self::read(Protocol::Responses, body, max_depth, true)
    }

    fn read(
        protocol: Protocol,
        body: Bytes,
        max_depth: usize,
        stores_items: bool,
    ) -> Result<Self, ParseError> {
        let document = json::parse(&body, max_depth)?;
        let root = document.root();
        if root.kind() != Kind::Object {
            return Err(ParseError::NotAnObject);
        }
        let options = Options::read(protocol, root)?;
        let mut collector = Collector::default();
        match protocol {
            Protocol::Chat => collector.chat_request(root)?,
            Protocol::Messages => collector.messages_request(root)?,
            Protocol::Completions => collector.completions_request(root)?,
            Protocol::Responses => collector.responses_request(root, item_list(stores_items))?,
        }
        let (conversation, slots) = collector.finish();
        Ok(Self { protocol, body, stores_items, options, conversation, slots })
    }

    pub fn protocol(&self) -> Protocol {
        self.protocol
    }

    pub fn model(&self) -> Option<&str> {
        self.options.model.as_deref()
    }

    pub fn stream(&self) -> bool {
        self.options.stream
    }

    /// Whether this is a Responses request whose answer is to be fetched later.
    pub fn background(&self) -> bool {
        self.options.background
    }

    pub fn conversation(&self) -> &Conversation {
        &self.conversation
    }

    /// The body with `edits` spliced in. If they change nothing, it is not copied.
    pub fn edited(&self, edits: &Edits) -> Bytes {
        edit::apply(self, edits)
    }

    /// An ordinary answer that says `message`, in the form that the request asked for.
    pub fn canned(&self, message: &str, now_unix: u64) -> Reply {
        reply::canned(self.protocol, &self.options, message, now_unix)
    }
}

/// Leaves out the body, so that no log can pick up a prompt.
impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request")
            .field("protocol", &self.protocol)
            .field("bytes", &self.body.len())
            .finish_non_exhaustive()
    }
}

/// The field that holds the items of a Responses body.
pub(crate) fn item_list(stores_items: bool) -> &'static str {
    if stores_items { "items" } else { "input" }
}

impl Options {
    fn read(protocol: Protocol, root: Value) -> Result<Self, ParseError> {
        let responses = protocol == Protocol::Responses;
        Ok(Self {
            model: string(root, "model")?,
            stream: flag(root, "stream")?,
            background: responses && flag(root, "background")?,
            choices: root.get("n")?.and_then(Value::as_u64).unwrap_or(1),
            include_usage: match root.get("stream_options")? {
                Some(options) => flag(options, "include_usage")?,
                None => false,
            },
            previous_response_id: match responses {
                true => string(root, "previous_response_id")?,
                false => None,
            },
        })
    }
}

fn string(object: Value, field: &'static str) -> Result<Option<String>, ParseError> {
    let Some(value) = object.get(field)? else { return Ok(None) };
    let text = value.as_str().ok_or(ParseError::Shape { field, expected: "a string" })?;
    Ok(Some(text.into_owned()))
}

/// Some backends take `"true"` or `1` for true, so anything but a boolean is refused.
fn flag(object: Value, field: &'static str) -> Result<bool, ParseError> {
    let Some(value) = object.get(field)? else { return Ok(false) };
    value.as_bool().ok_or(ParseError::Shape { field, expected: "true or false" })
}
