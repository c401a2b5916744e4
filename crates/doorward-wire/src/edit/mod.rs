//! Changes to a request, made as byte splices so that all else is forwarded as it came.

mod system;
mod tools;

use std::collections::BTreeMap;

use bytes::Bytes;
use serde_json::json;

use crate::{
    Protocol, Request, chain,
    json::{self, MAX_DEPTH, Splices, Value, quote},
    request::{Slot, file, item_list},
};

/// The longest `name` that OpenAI accepts.
const MAX_NAME_LENGTH: usize = 64;

#[derive(Clone, Debug, Default)]
pub struct Edits {
    pub model: Option<String>,
    /// The whole new text of items, by their index in the conversation. An unread content part
    /// becomes a text part. Replies, and unread things that are not parts, stay as they are.
    pub texts: BTreeMap<usize, String>,
    pub tools: Option<ToolFilter>,
    pub system: Option<SystemPrompt>,
    /// Takes the ids of our own canned answers out of a Responses request.
    pub unchain: bool,
}

#[derive(Clone, Debug)]
pub enum ToolFilter {
    /// No tool is left.
    None,
    /// Keeps what `allow` names (everything, if it is empty) and `block` does not. A function goes
    /// by its name, also as `namespace.name`; a hosted tool by its type or name; a namespace or an
    /// MCP server, as a whole, by its name or label.
    Filtered { allow: Vec<String>, block: Vec<String> },
}

#[derive(Clone, Debug)]
pub struct SystemPrompt {
    pub text: String,
    /// Whether the caller's own instructions go. Otherwise they follow `text`.
    pub replace: bool,
}

/// The `model` of any JSON body.
pub fn model_of(body: &Bytes, max_depth: usize) -> Option<String> {
    let document = json::parse(body, max_depth).ok()?;
    Some(document.root().get("model").ok()??.as_str()?.into_owned())
}

/// Any JSON object with its `model` set. A body that is no such thing comes back as it is.
pub fn with_model(body: &Bytes, model: &str, max_depth: usize) -> Bytes {
    rewrite(body.clone(), max_depth, |root, splices| {
        if root.get("model").is_ok_and(|old| old.and_then(Value::as_str).as_deref() != Some(model))
        {
            splices.set(root, "model", quote(model));
        }
    })
}

/// Each kind of edit is a pass over the result of the last, so none has to know about another.
pub(crate) fn apply(request: &Request, edits: &Edits) -> Bytes {
    let protocol = request.protocol;
    let list = match protocol {
        Protocol::Responses => item_list(request.stores_items),
        _ => "messages",
    };
    let mut body = replace_texts(request, &edits.texts);
    if edits.unchain && protocol == Protocol::Responses {
        body = rewrite(body, MAX_DEPTH, |root, splices| chain::unchain(root, list, splices));
    }
    if let Some(filter) = &edits.tools {
        body = rewrite(body, MAX_DEPTH, |root, splices| tools::filter(root, list, filter, splices));
    }
    if request.stores_items {
        return body;
    }
    if let Some(prompt) = &edits.system {
        if prompt.replace {
            body = rewrite(body, MAX_DEPTH, |root, out| system::remove(protocol, root, list, out));
        }
        body = rewrite(body, MAX_DEPTH, |root, out| system::add(protocol, root, &prompt.text, out));
    }
    match edits.model.as_deref() {
        Some(model) if request.model() != Some(model) => with_model(&body, model, MAX_DEPTH),
        _ => body,
    }
}

/// `body` with the splices that `edit` asks for.
pub(crate) fn rewrite(
    body: Bytes,
    max_depth: usize,
    edit: impl FnOnce(Value, &mut Splices),
) -> Bytes {
    let mut splices = Splices::default();
    if let Ok(document) = json::parse(&body, max_depth) {
        edit(document.root(), &mut splices);
    }
    if splices.is_empty() { body } else { splices.apply(&body).into() }
}

fn replace_texts(request: &Request, texts: &BTreeMap<usize, String>) -> Bytes {
    let body = &request.body;
    let part_type = if request.protocol == Protocol::Responses { "input_text" } else { "text" };
    let mut splices = Splices::default();
    for (&index, text) in texts {
        let (span, json) = match request.slots.get(index) {
            Some(Slot::String(span)) => (span, quote(text)),
            Some(Slot::Name(span)) => (span, quote(&valid_name(text))),
            Some(Slot::Part(span)) => (span, json!({"type": part_type, "text": text}).to_string()),
            Some(Slot::File { span, data_url }) => {
                let original = String::from_utf8_lossy(&body[span.start + 1..span.end - 1]);
                (span, quote(&file::encode(text, &json::unescape(&original), *data_url)))
            }
            Some(Slot::Fixed) | None => continue,
        };
        splices.replace(span.clone(), json);
    }
    if splices.is_empty() { body.clone() } else { splices.apply(body).into() }
}

fn valid_name(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '_');
    let mut name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
    name.truncate(MAX_NAME_LENGTH);
    if name.is_empty() { "redacted".into() } else { name }
}
