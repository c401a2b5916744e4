//! Reads the strings under a value as evidence.
//!
//! One walk serves every protocol and every part, known or not. It reads a string unless there is
//! a reason to skip it, so a field that a vendor adds tomorrow is read today.

use std::ops::Range;

use doorward_policy::evidence::{Channel, Content};

use super::{
    collector::{Collector, Read, Slot},
    file::{self, Payload},
};
use crate::{
    ParseError,
    json::{Kind, Value},
    shape,
};

/// The fields of messages, parts and tools that we give a meaning to.
#[rustfmt::skip]
pub(super) const FIELDS: &[&str] = &[
    "type", "role", "id", "name", "content", "text", "refusal", "citations", "cited_text", "title",
    "context", "source", "data", "media_type", "url", "path", "file", "filename", "file_data",
    "file_id", "file_url", "image_url", "output", "outputs", "result", "results", "stdout",
    "stderr", "logs", "lines", "error", "message", "reason", "snippet", "caption", "attributes",
    "tabs", "state_changes", "acknowledged_safety_checks", "encrypted_content", "tools", "tool",
    "function", "custom", "description", "parameters", "input_schema", "annotations",
    "server_label", "mcp_server_name", "allowed_tools",
];

/// Fields whose values have the protocol's shape. Others may hold anybody's JSON, in which `Name`
/// beside `name` is no trick.
#[rustfmt::skip]
const NESTED: &[&str] = &[
    "content", "output", "outputs", "results", "citations", "source", "file", "error", "tabs",
    "state_changes", "acknowledged_safety_checks", "tools", "tool", "function", "custom",
];

#[rustfmt::skip]
const LABELS: &[&str] = &[
    "name", "title", "filename", "url", "path", "source", "document_title", "tool_name",
    "namespace", "server_label", "server_name", "page_age",
];

#[rustfmt::skip]
const MEDIA_TYPES: &[&str] = &[
    "image", "image_url", "input_image", "computer_screenshot", "audio", "audio_url",
    "input_audio", "video", "video_url", "input_video", "container_upload",
];

/// Where a media or file part keeps its bytes, or their address.
const MEDIA_FIELDS: &[&str] =
    &["data", "url", "image_url", "audio_url", "video_url", "file_url", "image", "audio", "video"];

const FILE_TYPES: &[&str] = &["file", "input_file", "document"];

/// What is known about a value from the way to it.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    /// `None` inside a tool definition.
    channel: Option<Channel>,
    /// The nearest key.
    key: &'a str,
    /// Whether objects here are the protocol's own, so that ambiguous keys are refused.
    strict: bool,
    /// Whether a text part could stand in this value's place.
    is_part: bool,
    /// Whether an `Unread` already stands for the media or file that this value belongs to.
    opaque: bool,
}

impl Scope<'_> {
    pub fn of(channel: Channel) -> Self {
        Self { channel: Some(channel), key: "", strict: true, is_part: false, opaque: false }
    }

    pub fn definition() -> Self {
        Self { channel: None, ..Self::of(Channel::Tool) }
    }

    pub fn free_form(self) -> Self {
        Self { strict: false, ..self }
    }

    pub fn part(self) -> Self {
        Self { is_part: true, ..self }
    }

    fn content(self, text: &str) -> Content {
        let text = text.into();
        match self.channel {
            None => Content::Definition { text },
            Some(channel) if LABELS.contains(&self.key) => Content::Label { channel, text },
            Some(channel) => Content::Text { channel, text },
        }
    }
}

impl Collector {
    pub fn walk(&mut self, value: Value, scope: Scope) -> Read {
        match value.kind() {
            Kind::String => self.string(value, scope),
            Kind::Object => self.object(value, scope),
            _ => {
                let is_part = matches!(scope.key, "content" | "output");
                value.elements().try_for_each(|each| self.walk(each, Scope { is_part, ..scope }))
            }
        }
    }

    /// Reads a message or an item, but for the fields in `except`, and numbers its parts.
    pub fn entry(&mut self, entry: Value, scope: Scope, except: &[&str]) -> Read {
        if entry.kind() != Kind::Object {
            return self.walk(entry, scope);
        }
        for (key, value) in entry.members() {
            match &*key.text() {
                name if except.contains(&name) => {}
                "content" | "output" if value.kind() == Kind::Array => {
                    for (index, part) in value.elements().enumerate() {
                        self.part = index;
                        self.walk(part, scope.part())?;
                    }
                    self.part = 0;
                }
                _ => self.field(key, value, scope)?,
            }
        }
        Ok(())
    }

    fn object(&mut self, object: Value, mut scope: Scope) -> Read {
        if scope.strict {
            object.check_keys(FIELDS)?;
        }
        let kind = object.text_at("type");
        if scope.channel.is_some() && is_third_party(&kind) {
            scope.channel = Some(Channel::Tool);
        }
        // The string, if any, that has been read as a file's bytes.
        let mut payload = None;
        if let Some(channel) = scope.channel {
            let slot = if scope.is_part { Slot::Part(object.span()) } else { Slot::Fixed };
            if MEDIA_TYPES.contains(&&*kind) {
                if !scope.opaque {
                    self.push(Content::Unread { channel }, slot)?;
                }
                scope.opaque = true;
            } else if FILE_TYPES.contains(&&*kind) && scope.strict {
                return self.file(object, scope, slot);
            } else if !scope.opaque {
                payload = self.payload(object, Slot::Fixed)?;
            }
        }
        self.fields(object, scope, payload.as_ref())
    }

    /// Reads a file or document part, whose bytes are in the part itself or one level down.
    fn file(&mut self, part: Value, mut scope: Scope, slot: Slot) -> Read {
        let holder = ["file", "source"]
            .into_iter()
            .filter_map(|key| part.find(key))
            .find(|holder| holder.kind() == Kind::Object);
        let mut payloads = [None, None];
        for (object, payload) in [Some(part), holder].into_iter().zip(&mut payloads) {
            let Some(object) = object else { continue };
            object.check_keys(FIELDS)?;
            *payload = self.payload(object, slot.clone())?;
            if ["file_id", "file_url", "url"].iter().any(|key| object.find(key).is_some()) {
                self.push(Content::Unread { channel: Channel::Tool }, slot.clone())?;
                scope.opaque = true;
            }
        }
        // Plain text under `data` is no media, even beside a file id.
        let plain = holder.is_some_and(|holder| holder.text_at("type") == "text");
        scope.opaque &= !plain;
        for (key, value) in part.members() {
            if holder.is_some_and(|holder| holder.span() == value.span()) {
                self.fields(value, scope, payloads[1].as_ref())?;
            } else if payloads[0] != Some(value.span()) {
                self.field(key, value, scope)?;
            }
        }
        Ok(())
    }

    /// Reads the encoded file in `object`, if it has one, and returns the span that is dealt with.
    fn payload(&mut self, object: Value, unread: Slot) -> Result<Option<Range<usize>>, ParseError> {
        let Some((value, payload)) = file::in_object(object) else { return Ok(None) };
        let (span, channel) = (value.span(), Channel::Tool);
        let encoded = value.text();
        // What only decodes once stray characters are dropped is read both ways.
        let fully_read = payload.is_exact;
        match payload {
            Payload { text: Some(text), .. } if text.is_empty() => {}
            Payload { text: Some(text), .. } => {
                let slot = Slot::File { span: span.clone(), data_url: file::is_data_url(&encoded) };
                self.push(Content::Text { channel, text: text.into() }, slot)?;
            }
            _ if fully_read || file::is_data_url(&encoded) => {
                self.push(Content::Unread { channel }, unread)?;
            }
            _ => {}
        }
        Ok(fully_read.then_some(span))
    }

    fn fields(&mut self, object: Value, scope: Scope, except: Option<&Range<usize>>) -> Read {
        object
            .members()
            .filter(|(_, value)| except != Some(&value.span()))
            .try_for_each(|(key, value)| self.field(key, value, scope))
    }

    fn field(&mut self, key: Value, value: Value, scope: Scope) -> Read {
        let name = key.text();
        if !shape::is_identifier(&name) {
            self.push(Scope { key: "", ..scope }.content(&name), Slot::String(key.span()))?;
        }
        let untyped_result = matches!(&*name, "content" | "output")
            && value.kind() == Kind::Object
            && value.find("type").is_none();
        let nested = value.kind() == Kind::String || NESTED.contains(&&*name);
        let strict = scope.strict && nested && !untyped_result;
        self.walk(value, Scope { key: &name, strict, is_part: false, ..scope })
    }

    fn string(&mut self, value: Value, scope: Scope) -> Read {
        let text = value.text();
        let key = scope.key;
        if text.is_empty() {
            return Ok(());
        }
        let is_media = MEDIA_FIELDS.contains(&key) && (scope.opaque || file::is_media_url(&text));
        if (is_media || shape::is_structural(key)) && shape::is_token(&text) {
            let is_sealed = matches!(key, "encrypted_content" | "encrypted_stdout");
            return match scope.channel.filter(|_| is_sealed || (is_media && !scope.opaque)) {
                Some(channel) => self.push(Content::Unread { channel }, Slot::Fixed),
                None => Ok(()),
            };
        }
        let span = value.span();
        let is_name = key == "name" && scope.strict;
        self.push(scope.content(&text), if is_name { Slot::Name(span) } else { Slot::String(span) })
    }
}

/// Whether a part of this type holds what someone other than the user wrote.
fn is_third_party(kind: &str) -> bool {
    FILE_TYPES.contains(&kind)
        || kind.ends_with("tool_result")
        || matches!(kind, "search_result" | "browser_state" | "container_upload")
}
