//! Short ways to build bodies and to look at results.

use std::{fmt::Debug, sync::Arc};

use bytes::Bytes;
use doorward_policy::evidence::Content;
use doorward_wire::{Protocol, Request};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

pub const DEPTH: usize = 128;

pub fn seeded() -> Config {
    Config {
        cases: 200,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    }
}

pub fn bytes(body: &impl ToString) -> Bytes {
    body.to_string().into()
}

pub fn request(protocol: Protocol, body: &impl ToString) -> Request {
    Request::parse(protocol, bytes(body), DEPTH).unwrap()
}

pub fn value(body: &[u8]) -> Value {
    serde_json::from_slice(body).unwrap()
}

pub fn user(content: Value) -> Value {
    json!({"messages": [{"role": "user", "content": content}]})
}

/// A request's items on one line, such as `user:Hi | tool-label:a.txt | reply:Hello`.
pub fn outline(request: &Request) -> String {
    let items = request.conversation().items.iter().map(|item| match &item.content {
        Content::Text { channel, text } => format!("{channel}:{text}"),
        Content::Label { channel, text } => format!("{channel}-label:{text}"),
        Content::Unread { channel } => format!("{channel}-unread"),
        Content::Definition { text } => format!("def:{text}"),
        Content::Reply { text } => format!("reply:{text}"),
    });
    items.collect::<Vec<_>>().join(" | ")
}

pub fn joined(texts: &[Arc<str>]) -> String {
    texts.join(" | ")
}

/// A stream of these events, each named after its `type` if it has one. A string is raw data.
pub fn stream(events: &Value) -> String {
    let frame = |event: &Value| match (event.as_str(), event["type"].as_str()) {
        (Some(raw), _) => format!("data: {raw}\n\n"),
        (_, Some(name)) => format!("event: {name}\ndata: {event}\n\n"),
        _ => format!("data: {event}\n\n"),
    };
    events.as_array().unwrap().iter().map(frame).collect()
}

/// The data of each event of a stream with plain line feeds.
pub fn events(stream: &[u8]) -> Vec<Value> {
    let lines = str::from_utf8(stream).unwrap().lines();
    let data = lines.filter_map(|line| line.strip_prefix("data: "));
    data.map(|data| serde_json::from_str(data).unwrap_or_else(|_| json!(data))).collect()
}

/// Runs a whole table of `(case, actual, expected)`, and reports every row that fails.
pub fn check<T: PartialEq + Debug>(rows: impl IntoIterator<Item = (String, T, T)>) {
    let failures: Vec<String> = rows
        .into_iter()
        .filter(|(_, actual, expected)| actual != expected)
        .map(|(case, actual, expected)| format!("{case}\n   got {actual:?}\n  want {expected:?}"))
        .collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
