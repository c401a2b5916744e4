//! What each event of a stream adds to the answer, and which one ends it.

use std::{borrow::Cow, ops::Range};

use crate::{
    AnswerError, Protocol,
    answer::texts::Texts,
    json::{self, Kind, MAX_DEPTH, Value},
    reply::responses::Identity,
    shape,
    sse::Event,
};

/// The fields that say which text a fragment continues. If a client could read one differently,
/// it would join the fragments into a text that we never saw.
#[rustfmt::skip]
const ROUTING_FIELDS: &[&str] = &[
    "type", "choices", "delta", "index", "output_index", "content_index", "summary_index",
    "command_index",
];

pub(super) const RESPONSE_ENDS: &[&str] =
    &["response.completed", "response.incomplete", "response.failed"];

/// What is known from the events so far.
#[derive(Default)]
pub(super) struct Progress {
    pub texts: Texts,
    pub is_complete: bool,
    /// Why the first unreadable event was so.
    pub fault: Option<AnswerError>,
    /// Of a Responses stream, from its first event.
    pub identity: Option<Identity>,
    /// Where that event is, if it is a `response.created` with nothing of the answer in it.
    pub opening: Option<Range<usize>>,
}

impl Progress {
    pub fn read(&mut self, protocol: Protocol, event: &Event) {
        if let Err(fault) = self.try_read(protocol, event) {
            self.fault.get_or_insert(fault);
        }
    }

    fn try_read(&mut self, protocol: Protocol, event: &Event) -> Result<(), AnswerError> {
        if event.has_stray_line {
            return Err(AnswerError::Unreadable("a line is no part of an event stream".into()));
        }
        let is_chunked = matches!(protocol, Protocol::Chat | Protocol::Completions);
        match event.data.trim_ascii() {
            b"" => return Ok(()),
            b"[DONE]" => {
                self.is_complete |= is_chunked;
                return Ok(());
            }
            _ => {}
        }
        let document = json::parse(&event.data, MAX_DEPTH)?;
        let data = document.root();
        data.check_keys(ROUTING_FIELDS)?;
        if data.kind() != Kind::Object {
            self.texts.read(data, "");
        }
        let kind = kind(event, data);
        let is = |name: &str| kind == name || event.name == name;
        self.is_complete |= is("error") || (data.find("error").is_some() && kind.is_empty());
        match protocol {
            Protocol::Chat | Protocol::Completions => self.chunk(data)?,
            Protocol::Messages => {
                self.is_complete |= is("message_stop");
                self.message_event(data);
            }
            Protocol::Responses => {
                self.is_complete |= RESPONSE_ENDS.iter().any(|name| is(name));
                let family = if kind.ends_with(".delta") { &*kind } else { &event.name };
                self.response_event(data, family);
                self.identify(event, data, &kind);
            }
        }
        Ok(())
    }

    fn chunk(&mut self, chunk: Value) -> Result<(), AnswerError> {
        let is_list = chunk.find("choices").is_some_and(|list| list.kind() == Kind::Array);
        self.texts.read_except(chunk, if is_list { &["choices"] } else { &[] });
        for choice in chunk.elements_at("choices") {
            choice.check_keys(ROUTING_FIELDS)?;
            if choice.kind() != Kind::Object {
                self.texts.read(choice, "");
            }
            let index = choice.u64_at("index").unwrap_or(0);
            for (key, value) in choice.members() {
                match &*key.text() {
                    name @ ("delta" | "text") => {
                        self.texts.extend(value, name, self.texts.path((index, name)));
                    }
                    _ => self.texts.member(key, value),
                }
            }
        }
        Ok(())
    }

    /// Goes by the fields that are there, since clients differ on whether name or type decides.
    fn message_event(&mut self, data: Value) {
        let index = data.u64_at("index").unwrap_or(0);
        for (key, value) in data.members() {
            match (&*key.text(), value.kind()) {
                ("delta", _) => self.texts.extend(value, "delta", self.texts.path(index)),
                ("content_block", _) => self.block_start(value, index),
                ("message", Kind::Object) => {
                    for (key, value) in value.members() {
                        if key.text() == "content" && value.kind() == Kind::Array {
                            value.elements().zip(0..).for_each(|(b, at)| self.block_start(b, at));
                        } else {
                            self.texts.member(key, value);
                        }
                    }
                }
                _ => self.texts.member(key, value),
            }
        }
    }

    /// A block may open with text, which its deltas then continue.
    fn block_start(&mut self, block: Value, index: u64) {
        if block.kind() != Kind::Object {
            self.texts.read(block, "content");
        }
        for (key, value) in block.members() {
            let name = key.text();
            if matches!(&*name, "text" | "thinking" | "content") && value.kind() == Kind::String {
                let path = self.texts.path((self.texts.path(index), &name));
                self.texts.extend(value, &name, path);
            } else {
                self.texts.member(key, value);
            }
        }
    }

    /// `family` is the event's type, which keeps apart the kinds of delta that share an index.
    fn response_event(&mut self, data: Value, family: &str) {
        for (key, value) in data.members() {
            match &*key.text() {
                "response" => self.texts.response(value),
                "delta" => {
                    let indexes =
                        ["output_index", "content_index", "summary_index", "command_index"]
                            .map(|key| data.u64_at(key).unwrap_or(0));
                    let item = data.find("output_index").is_none().then(|| data.text_at("item_id"));
                    let key = match family {
                        "response.audio.delta" => "data",
                        _ if family.ends_with("arguments.delta") => "arguments",
                        _ => "delta",
                    };
                    self.texts.extend(value, key, self.texts.path((family, indexes, item)));
                }
                _ => self.texts.member(key, value),
            }
        }
    }

    /// Takes the response's identity from the first event that has it.
    fn identify(&mut self, event: &Event, data: Value, kind: &str) {
        let Some(response) = data.find("response").filter(|_| self.identity.is_none()) else {
            return;
        };
        // The id goes out before any verdict, so it must not be a place for text.
        let plain_id = shape::is_token(&response.text_at("id"));
        self.identity = Some(Identity::of(plain_id.then_some(response)));
        let is_empty = self.texts.length() == 0 && response.elements_at("output").next().is_none();
        if kind == "response.created" && is_empty && self.fault.is_none() {
            self.opening = Some(event.span.clone());
        }
    }
}

/// An event's type: what its data says, or else its name.
pub(super) fn kind<'a>(event: &'a Event, data: Value<'a>) -> Cow<'a, str> {
    data.find("type").and_then(Value::as_str).unwrap_or(Cow::Borrowed(&event.name))
}
