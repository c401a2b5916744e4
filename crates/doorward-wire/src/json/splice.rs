//! Edits to a document's bytes that leave the rest of it as it was written.

use std::{cmp::Reverse, ops::Range};

use super::{Kind, Value, quote};

/// Replacements of byte ranges. One that lies inside another is dropped.
///
/// Commas are worked out from the document as parsed, so a container can take either one insertion
/// or one `retain` in a set of splices.
#[derive(Default)]
pub(crate) struct Splices(Vec<(Range<usize>, String)>);

impl Splices {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn replace(&mut self, span: Range<usize>, json: String) {
        self.0.push((span, json));
    }

    /// Puts `text` at the head of a string.
    pub fn prefix(&mut self, string: Value, text: &str) {
        let mut literal = quote(text);
        literal.pop();
        let start = string.span().start;
        self.replace(start..start + 1, literal);
    }

    /// Sets an object's field, adding it if it is absent.
    pub fn set(&mut self, object: Value, key: &str, json: String) {
        if let Some(value) = object.member(key) {
            self.replace(value.span(), json);
        } else if object.kind() == Kind::Object {
            let comma = if object.members().next().is_some() { "," } else { "" };
            let at = object.span().end - 1;
            self.replace(at..at, format!("{comma}{}:{json}", quote(key)));
        }
    }

    /// Adds an element to an array, at `index` or else at the end.
    pub fn insert(&mut self, array: Value, index: usize, json: &str) {
        let (at, json) = match array.elements().nth(index) {
            Some(next) => (next.span().start, format!("{json},")),
            None if array.elements().next().is_some() => (array.span().end - 1, format!(",{json}")),
            None if array.kind() == Kind::Array => (array.span().end - 1, json.to_owned()),
            None => return,
        };
        self.replace(at..at, json);
    }

    /// Removes the elements of an array that `keep` turns down, and returns how many are left.
    pub fn retain<'a>(
        &mut self,
        array: Value<'a>,
        mut keep: impl FnMut(&mut Self, Value<'a>) -> bool,
    ) -> usize {
        let entries = array.elements().map(|value| (value.span(), keep(self, value))).collect();
        self.remove_entries(entries)
    }

    pub fn remove_members(&mut self, object: Value, keys: &[&str]) {
        let entries = object.members().map(|(key, value)| {
            (key.span().start..value.span().end, !keys.contains(&&*key.text()))
        });
        self.remove_entries(entries.collect());
    }

    /// An entry goes with the comma before it or, while none has been kept, the comma after it.
    fn remove_entries(&mut self, entries: Vec<(Range<usize>, bool)>) -> usize {
        let mut kept = 0;
        for (index, (span, keep)) in entries.iter().enumerate() {
            if *keep {
                kept += 1;
            } else if kept > 0 {
                self.replace(entries[index - 1].0.end..span.end, String::new());
            } else {
                let end = entries.get(index + 1).map_or(span.end, |(next, _)| next.start);
                self.replace(span.start..end, String::new());
            }
        }
        kept
    }

    /// `source` must be the bytes that the spans came from.
    pub fn apply(mut self, source: &[u8]) -> Vec<u8> {
        self.0.sort_by_key(|(span, _)| (span.start, !span.is_empty(), Reverse(span.end)));
        let added: usize = self.0.iter().map(|(_, json)| json.len()).sum();
        let mut output = Vec::with_capacity(source.len() + added);
        let mut copied = 0;
        for (span, json) in self.0 {
            if span.start >= copied {
                output.extend_from_slice(&source[copied..span.start]);
                output.extend_from_slice(json.as_bytes());
                copied = span.end;
            }
        }
        output.extend_from_slice(&source[copied..]);
        output
    }
}
