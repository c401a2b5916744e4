//! Our own Responses answers.

use serde_json::{Value, json};

use crate::{chain, json, request::Options, sse};

/// What must stay the same through all the events of one response.
#[derive(Clone)]
pub(crate) struct Identity {
    id: String,
    model: String,
    created_at: u64,
}

impl Identity {
    /// The identity of a backend's response object, made up where it lacks one.
    pub fn of(response: Option<json::Value>) -> Self {
        let text = |key| response.map(|response| response.text_at(key)).unwrap_or_default();
        let id = text("id");
        Self {
            id: if id.is_empty() { chain::response_id(None) } else { id.into_owned() },
            model: super::echoed_model(&text("model")).to_owned(),
            created_at: response.and_then(|response| response.u64_at("created_at")).unwrap_or(0),
        }
    }

    /// A response object with no output.
    pub fn response(&self, status: &str) -> Value {
        json!({
            "id": self.id,
            "object": "response",
            "created_at": self.created_at,
            "model": self.model,
            "status": status,
            "output": [],
            "parallel_tool_calls": false,
            "tool_choice": "auto",
            "tools": [],
            "error": null,
            "incomplete_details": null,
            "usage": null,
        })
    }
}

pub(super) fn canned(options: &Options, model: &str, text: &str, now: u64) -> String {
    let id = chain::response_id(options.previous_response_id.as_deref());
    let identity = Identity { id, model: model.to_owned(), created_at: now };
    let item_id = chain::message_id(fastrand::u64(..));
    let mut response = identity.response("completed");
    response["output"] = json!([message_item(&item_id, text)]);
    response["usage"] = json!({
        "input_tokens": 0,
        "output_tokens": 0,
        "total_tokens": 0,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    });
    if !options.stream {
        return response.to_string();
    }
    [
        response_event("response.created", 0, identity.response("in_progress")),
        response_event("response.in_progress", 1, identity.response("in_progress")),
        message_events(&item_id, 0, 2, text),
        response_event("response.completed", 2 + MESSAGE_EVENTS, response),
    ]
    .concat()
}

pub(crate) fn response_event(kind: &str, sequence: u64, response: Value) -> String {
    sse::typed(&json!({"type": kind, "sequence_number": sequence, "response": response}))
}

pub(crate) fn message_item(id: &str, text: &str) -> Value {
    json!({
        "type": "message",
        "id": id,
        "role": "assistant",
        "status": "completed",
        "content": [text_part(text)],
    })
}

/// How many events [`message_events`] writes.
pub(crate) const MESSAGE_EVENTS: u64 = 6;

/// The events of a whole message item, numbered from `sequence`.
pub(crate) fn message_events(id: &str, output_index: u64, sequence: u64, text: &str) -> String {
    let mut opening = message_item(id, "");
    opening["status"] = json!("in_progress");
    opening["content"] = json!([]);
    let events: [Value; MESSAGE_EVENTS as usize] = [
        json!({"type": "response.output_item.added", "item": opening}),
        json!({"type": "response.content_part.added", "part": text_part("")}),
        json!({"type": "response.output_text.delta", "delta": text, "logprobs": []}),
        json!({"type": "response.output_text.done", "text": text, "logprobs": []}),
        json!({"type": "response.content_part.done", "part": text_part(text)}),
        json!({"type": "response.output_item.done", "item": message_item(id, text)}),
    ];
    let write = |(mut event, step): (Value, u64)| {
        event["sequence_number"] = json!(sequence.saturating_add(step));
        event["output_index"] = json!(output_index);
        if event.get("item").is_none() {
            event["item_id"] = json!(id);
            event["content_index"] = json!(0);
        }
        sse::typed(&event)
    };
    events.into_iter().zip(0..).map(write).collect()
}

fn text_part(text: &str) -> Value {
    json!({"type": "output_text", "text": text, "annotations": []})
}
