//! Our own Messages answers.

use serde_json::{Value, json};

use crate::{request::Options, sse};

pub(super) fn canned(options: &Options, model: &str, text: &str) -> String {
    let mut message = json!({
        "id": format!("msg_doorward_{:016x}", fastrand::u64(..)),
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [],
        "stop_reason": null,
        "stop_sequence": null,
        "usage": {"input_tokens": 0, "output_tokens": 0},
    });
    if !options.stream {
        message["content"] = json!([text_block(text)]);
        message["stop_reason"] = json!("end_turn");
        return message.to_string();
    }
    let end = json!({
        "type": "message_delta",
        "delta": {"stop_reason": "end_turn", "stop_sequence": null},
        "usage": {"output_tokens": 0},
    });
    [
        sse::typed(&json!({"type": "message_start", "message": message})),
        block_events(0, text),
        sse::typed(&end),
        sse::typed(&json!({"type": "message_stop"})),
    ]
    .concat()
}

pub(crate) fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// The events of a whole text block.
pub(crate) fn block_events(index: u64, text: &str) -> String {
    let start =
        json!({"type": "content_block_start", "index": index, "content_block": text_block("")});
    let stop = json!({"type": "content_block_stop", "index": index});
    [sse::typed(&start), delta_event(index, text), sse::typed(&stop)].concat()
}

pub(crate) fn delta_event(index: u64, text: &str) -> String {
    let delta = json!({"type": "text_delta", "text": text});
    sse::typed(&json!({"type": "content_block_delta", "index": index, "delta": delta}))
}
