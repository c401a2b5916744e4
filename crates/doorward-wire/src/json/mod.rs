//! A JSON parser that keeps byte spans, so that a body can be read and then edited in place.
//!
//! It refuses what two parsers could read differently: invalid UTF-8, trailing bytes, `NaN`, and,
//! for the fields that are asked for, duplicate keys and case variants. A lone surrogate escape,
//! which JavaScript clients send after cutting a string, reads as U+FFFD.
//!
//! Time is linear. Memory is 8 bytes a token, so at most 8 times the input.

mod parser;
mod splice;
mod string;

use std::{borrow::Cow, iter, ops::Range};

pub(crate) use splice::Splices;
pub use string::{quote, unescape};

use crate::ParseError;

/// No `max_depth` counts for more than this, since readers of a document recurse over it.
pub const MAX_DEPTH: usize = 256;

/// Parses one JSON value, after a byte order mark if there is one. Spans are offsets into `bytes`.
pub fn parse(bytes: &[u8], max_depth: usize) -> Result<Document<'_>, ParseError> {
    let text = str::from_utf8(bytes).map_err(|error| ParseError::Syntax {
        offset: error.valid_up_to(),
        cause: "invalid UTF-8",
    })?;
    parser::document(text, max_depth.min(MAX_DEPTH))
}

/// A scalar, a key or a bracket. The byte at `start` tells which.
#[derive(Clone, Copy)]
struct Token {
    start: u32,
    /// For an opening bracket, the index of the closing one. Otherwise the token's end in bytes.
    link: u32,
}

pub struct Document<'a> {
    text: &'a str,
    tape: Vec<Token>,
    /// Whether every key is ASCII with no escape, and so can be compared as it is written.
    has_plain_keys: bool,
}

impl Document<'_> {
    pub fn root(&self) -> Value<'_> {
        Value { document: self, index: 0 }
    }

    /// Every string literal in order: its span between the quotes, and whether it is a key.
    pub fn strings(&self) -> impl Iterator<Item = (Range<usize>, bool)> {
        let bytes = self.text.as_bytes();
        self.tape.iter().filter(|token| bytes[token.start as usize] == b'"').map(|token| {
            let (start, end) = (token.start as usize, token.link as usize);
            (start + 1..end - 1, bytes[end..].trim_ascii_start().starts_with(b":"))
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Null,
    Bool,
    Number,
    String,
    Array,
    Object,
}

#[derive(Clone, Copy)]
pub struct Value<'a> {
    document: &'a Document<'a>,
    index: usize,
}

impl<'a> Value<'a> {
    pub fn kind(self) -> Kind {
        match self.document.text.as_bytes()[self.token().start as usize] {
            b'n' => Kind::Null,
            b't' | b'f' => Kind::Bool,
            b'"' => Kind::String,
            b'[' => Kind::Array,
            b'{' => Kind::Object,
            _ => Kind::Number,
        }
    }

    /// Where the value is written, quotes and brackets included.
    pub fn span(self) -> Range<usize> {
        self.token().start as usize..self.document.tape[self.last_index()].link as usize
    }

    /// The value as it is written.
    pub fn raw(self) -> &'a str {
        &self.document.text[self.span()]
    }

    pub fn as_str(self) -> Option<Cow<'a, str>> {
        let literal = self.raw().strip_prefix('"')?.strip_suffix('"')?;
        Some(unescape(literal))
    }

    pub fn as_bool(self) -> Option<bool> {
        self.raw().parse().ok()
    }

    pub fn as_u64(self) -> Option<u64> {
        self.raw().parse().ok()
    }

    pub fn as_array(self) -> Option<impl Iterator<Item = Value<'a>> + use<'a>> {
        (self.kind() == Kind::Array).then(|| self.elements())
    }

    /// The elements of an array. Any other value has none.
    pub fn elements(self) -> impl Iterator<Item = Value<'a>> + use<'a> {
        self.children(Kind::Array)
    }

    /// The keys and values of an object, duplicates included. Any other value has none.
    pub fn members(self) -> impl Iterator<Item = (Value<'a>, Value<'a>)> + use<'a> {
        let mut children = self.children(Kind::Object);
        iter::from_fn(move || Some((children.next()?, children.next()?)))
    }

    /// An object's field, where null counts as absent.
    ///
    /// A second `key`, or any case variant of it, is an error: backends disagree on which of two
    /// duplicates wins, and some match keys without regard to case.
    pub fn get(self, key: &str) -> Result<Option<Value<'a>>, ParseError> {
        let mut found = None;
        self.checked_members(&[key], |value| found = Some(value))?;
        Ok(found.filter(|value| value.kind() != Kind::Null))
    }

    /// Fails as [`get`](Self::get) would for any of `fields`, which are at most 64.
    pub(crate) fn check_keys(self, fields: &[&str]) -> Result<(), ParseError> {
        self.checked_members(fields, drop)
    }

    fn checked_members(
        self,
        fields: &[&str],
        mut visit: impl FnMut(Value<'a>),
    ) -> Result<(), ParseError> {
        debug_assert!(fields.len() <= 64);
        let place = |name: &str| fields.iter().position(|field| field.eq_ignore_ascii_case(name));
        let mut seen = 0u64;
        for (key, value) in self.members() {
            let at = match self.document.has_plain_keys {
                true => place(key.written_key()),
                false => place(&string::fold_to_ascii(&key.text())),
            };
            let Some(at) = at else { continue };
            let (field, offset) = (fields[at], key.span().start);
            if !key.is_key(field) {
                return Err(ParseError::CaseVariant { field: field.into(), offset });
            }
            if seen & (1 << at) != 0 {
                return Err(ParseError::DuplicateKey { field: field.into(), offset });
            }
            seen |= 1 << at;
            visit(value);
        }
        Ok(())
    }

    /// Like [`get`](Self::get), for keys that were checked before or where every copy is read.
    pub(crate) fn find(self, key: &str) -> Option<Value<'a>> {
        self.member(key).filter(|value| value.kind() != Kind::Null)
    }

    /// The first value under `key`, even if it is null.
    pub(crate) fn member(self, key: &str) -> Option<Value<'a>> {
        self.members().find(|(name, _)| name.is_key(key)).map(|(_, value)| value)
    }

    /// A string's text. It is empty for any other value.
    pub(crate) fn text(self) -> Cow<'a, str> {
        self.as_str().unwrap_or_default()
    }

    /// The string under `key`. It is empty if there is none.
    pub(crate) fn text_at(self, key: &str) -> Cow<'a, str> {
        self.find(key).map(Self::text).unwrap_or_default()
    }

    /// The elements of the array under `key`, if there is one.
    pub(crate) fn elements_at(self, key: &str) -> impl Iterator<Item = Value<'a>> + use<'a> {
        self.find(key).into_iter().flat_map(Self::elements)
    }

    pub(crate) fn u64_at(self, key: &str) -> Option<u64> {
        self.find(key)?.as_u64()
    }

    fn is_key(self, key: &str) -> bool {
        if self.document.has_plain_keys { self.written_key() == key } else { self.text() == key }
    }

    fn written_key(self) -> &'a str {
        let Token { start, link } = self.token();
        &self.document.text[start as usize + 1..link as usize - 1]
    }

    fn token(self) -> Token {
        self.document.tape[self.index]
    }

    fn last_index(self) -> usize {
        match self.kind() {
            Kind::Array | Kind::Object => self.token().link as usize,
            _ => self.index,
        }
    }

    fn children(self, of: Kind) -> impl Iterator<Item = Value<'a>> + use<'a> {
        let end = if self.kind() == of { self.last_index() } else { self.index };
        let mut index = self.index + 1;
        iter::from_fn(move || {
            let child = (index < end).then_some(Value { index, ..self })?;
            index = child.last_index() + 1;
            Some(child)
        })
    }
}
