//! Gathers the text of an answer, from whole values and from streamed fragments.
//!
//! As with requests, the default is to read: under a key that we do not know, a string is skipped
//! only if it looks like an id or like encoded bytes.

use std::{
    collections::{HashMap, HashSet},
    hash::{BuildHasher, Hash},
    sync::Arc,
};

use crate::{
    json::{self, Kind, MAX_DEPTH, Value},
    request::file,
    shape,
};

/// Fields that hold text whatever it looks like.
#[rustfmt::skip]
const TEXT_FIELDS: &[&str] = &[
    "content", "text", "refusal", "reasoning", "reasoning_content", "thinking", "transcript",
    "delta", "input", "code", "command", "commands", "diff", "query", "queries", "revised_prompt",
    "explanation", "cited_text", "title", "url", "snippet", "output", "stdout", "stderr", "logs",
    "lines",
];

/// Fields that only repeat the text, token by token, or the prompt.
const REPEATS: &[&str] = &["logprobs", "prompt_logprobs"];

/// The fields in which a Responses object echoes the request. The model wrote none of them.
#[rustfmt::skip]
const ECHOED: &[&str] = &[
    "instructions", "input", "tools", "tool_choice", "text", "prompt", "metadata", "reasoning",
    "user", "safety_identifier", "prompt_cache_key", "model",
];

/// Names one streamed field, by a keyed hash of the way to it.
pub(crate) type Path = u64;

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Text,
    /// A tool call's arguments: JSON inside a string.
    Arguments,
    /// Text, unless it looks like a token.
    Unknown,
}

impl Form {
    fn of(key: &str) -> Self {
        match key {
            "arguments" | "partial_json" => Self::Arguments,
            _ if TEXT_FIELDS.contains(&key) => Self::Text,
            _ => Self::Unknown,
        }
    }

    fn read(self, text: &str) -> Option<Arc<str>> {
        let text: Arc<str> = match self {
            Self::Unknown if shape::is_token(text) => return None,
            Self::Arguments => match json::parse(text.as_bytes(), MAX_DEPTH) {
                Ok(document) => argument_text(document.root(), false).into(),
                Err(_) => json::unescape(text).into(),
            },
            _ => text.into(),
        };
        Some(text).filter(|text| !text.is_empty())
    }
}

#[derive(Default)]
pub(crate) struct Texts {
    /// Fields that arrive in fragments, in the order in which they began.
    streamed: Vec<(Form, String)>,
    by_path: HashMap<Path, usize>,
    whole: Vec<Arc<str>>,
    seen: HashSet<Arc<str>>,
    length: usize,
}

impl Texts {
    /// The bytes of text taken in so far.
    pub fn length(&self) -> usize {
        self.length
    }

    pub fn all(&self) -> Vec<Arc<str>> {
        let streamed = self.streamed.iter().filter_map(|(form, text)| form.read(text));
        let mut seen = HashSet::new();
        streamed
            .chain(self.whole.iter().cloned())
            .filter(|text| seen.insert(text.clone()))
            .collect()
    }

    pub fn path(&self, steps: impl Hash) -> Path {
        self.by_path.hasher().hash_one(steps)
    }

    /// Reads a Responses object.
    pub fn response(&mut self, response: Value) {
        match response.kind() {
            Kind::Object => self.read_except(response, ECHOED),
            _ => self.read(response, ""),
        }
    }

    /// Reads a whole value that was found under `key`.
    pub fn read(&mut self, value: Value, key: &str) {
        match (value.kind(), key) {
            (Kind::String, _) => self.add(Form::of(key), &value.text()),
            (_, "arguments" | "input") => self.add(Form::Text, &argument_text(value, false)),
            (_, "action" | "actions" | "operation") => {
                self.add(Form::Text, &argument_text(value, true));
            }
            (Kind::Object, _) => {
                if let Some(text) = file::in_object(value).and_then(|(_, file)| file.text) {
                    self.add(Form::Text, &text);
                }
                self.read_except(value, &[]);
            }
            _ => value.elements().for_each(|element| self.read(element, key)),
        }
    }

    pub fn read_except(&mut self, object: Value, except: &[&str]) {
        for (key, value) in object.members() {
            if !except.contains(&&*key.text()) {
                self.member(key, value);
            }
        }
    }

    pub fn member(&mut self, key: Value, value: Value) {
        let key = key.text();
        if !shape::is_identifier(&key) {
            self.add(Form::Text, &key);
        }
        // A model's name can be a path with spaces in it.
        if !REPEATS.contains(&&*key) && key != "model" {
            self.read(value, &key);
        }
    }

    /// Reads a delta: each string under `value` continues the one that had the same path.
    pub fn extend(&mut self, value: Value, key: &str, path: Path) {
        match value.kind() {
            Kind::String => self.fragment(&value.text(), key, path),
            _ if matches!(key, "arguments" | "input" | "citation" | "annotations") => {
                self.read(value, key);
            }
            Kind::Object => {
                for (key, value) in value.members() {
                    let key = key.text();
                    if !shape::is_identifier(&key) {
                        self.add(Form::Text, &key);
                    }
                    if !REPEATS.contains(&&*key) {
                        self.extend(value, &key, self.path((path, &key)));
                    }
                }
            }
            _ => {
                for (element, position) in value.elements().zip(0..) {
                    let index = element.u64_at("index").unwrap_or(position);
                    self.extend(element, key, self.path((path, index)));
                }
            }
        }
    }

    fn fragment(&mut self, text: &str, key: &str, path: Path) {
        let is_opaque = shape::is_structural(key) || matches!(key, "name" | "data");
        if text.is_empty() || (is_opaque && shape::is_token(text)) {
            return;
        }
        let index = *self.by_path.entry(path).or_insert(self.streamed.len());
        if index == self.streamed.len() {
            self.streamed.push((Form::of(key), String::new()));
        }
        self.streamed[index].1.push_str(text);
        self.length += text.len();
    }

    fn add(&mut self, form: Form, text: &str) {
        if let Some(text) = form.read(text)
            && self.seen.insert(text.clone())
        {
            self.length += text.len();
            self.whole.push(text);
        }
    }
}

/// The strings of a call's arguments, a line each, so that a sentence spread over several is seen
/// whole. A built-in tool's arguments are `typed`: their `type` is the protocol's word.
fn argument_text(arguments: Value, typed: bool) -> String {
    fn gather(value: Value, typed: bool, text: &mut String) {
        let string = value.text();
        if !string.is_empty() {
            text.push_str(if text.is_empty() { "" } else { "\n" });
            text.push_str(&string);
        }
        value.elements().for_each(|element| gather(element, typed, text));
        for (key, value) in value.members() {
            if !shape::is_identifier(&key.text()) {
                gather(key, typed, text);
            }
            if !(typed
                && key.text() == "type"
                && value.as_str().is_some_and(|t| shape::is_token(&t)))
            {
                gather(value, typed, text);
            }
        }
    }
    let mut text = String::new();
    gather(arguments, typed, &mut text);
    text
}
