//! Our own Chat and Completions answers.

use serde_json::{Value, json};

use crate::{Protocol, request::Options, sse};

/// The most that OpenAI allows for `n`.
const MAX_CHOICES: u64 = 128;

pub(super) fn canned(
    protocol: Protocol,
    options: &Options,
    model: &str,
    text: &str,
    now: u64,
) -> String {
    // Each step is one chunk of a choice, or the whole of it.
    let (prefix, object, steps) = match (protocol, options.stream) {
        (Protocol::Chat, false) => {
            let message = json!({"role": "assistant", "content": text, "refusal": null});
            ("chatcmpl", "chat.completion", vec![("message", message)])
        }
        (Protocol::Chat, true) => {
            let deltas =
                [json!({"role": "assistant", "content": ""}), json!({"content": text}), json!({})];
            ("chatcmpl", "chat.completion.chunk", deltas.map(|delta| ("delta", delta)).to_vec())
        }
        (_, false) => ("cmpl", "text_completion", vec![("text", json!(text))]),
        (_, true) => ("cmpl", "text_completion", vec![("text", json!(text)), ("text", json!(""))]),
    };
    let id = format!("{prefix}-doorward-{:016x}", fastrand::u64(..));
    let envelope = |choices: Vec<Value>| -> Value {
        json!({"id": id, "object": object, "created": now, "model": model, "choices": choices})
    };
    let with_usage = |choices| {
        let mut body = envelope(choices);
        body["usage"] = json!({"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0});
        body.to_string()
    };
    let choices = steps.iter().enumerate().flat_map(|(step, (key, value))| {
        let finish = (step + 1 == steps.len()).then_some("stop");
        (0..options.choices.clamp(1, MAX_CHOICES)).map(move |index| {
            json!({"index": index, *key: value, "logprobs": null, "finish_reason": finish})
        })
    });
    if !options.stream {
        return with_usage(choices.collect());
    }
    choices
        .map(|choice| envelope(vec![choice]).to_string())
        .chain(options.include_usage.then(|| with_usage(Vec::new())))
        .chain(["[DONE]".to_owned()])
        .map(|data| sse::frame("", &data))
        .collect()
}
