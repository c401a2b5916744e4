//! The top level of each protocol's request: its list of messages, and what lies around it.

use doorward_policy::evidence::Channel;

use super::{
    collector::{Collector, Read},
    walk::Scope,
};
use crate::{
    ParseError, chain,
    json::{Kind, Value},
};

/// Top-level fields that are not evidence but that an edit may have to change.
const EDITED_FIELDS: &[&str] = &[
    "system",
    "instructions",
    "tool_choice",
    "function_call",
    "parallel_tool_calls",
    "mcp_servers",
    "web_search_options",
];

impl Collector {
    pub fn chat_request(&mut self, root: Value) -> Read {
        let messages = messages(root)?;
        self.definitions(root, messages.elements().count(), &[&["response_format"]])?;
        self.list(messages.elements(), Self::message)?;
        self.outside(root, &["prediction"], Scope::of(Channel::User))?;
        self.documents(root)
    }

    pub fn messages_request(&mut self, root: Value) -> Read {
        let messages = messages(root)?;
        let formats: &[&[&str]] = &[&["output_format"], &["output_config", "format"]];
        self.definitions(root, messages.elements().count(), formats)?;
        self.list(messages.elements(), Self::message)?;
        self.documents(root)?;
        for path in [["thread", "previous_message_id"], ["resumption", "token"]] {
            if descend(root, &path)?.is_some() {
                self.note_held_history();
            }
        }
        self.emit_held_history()
    }

    pub fn responses_request(&mut self, root: Value, list: &'static str) -> Read {
        let items = one_or_many(root.get(list)?);
        if root.find(list).is_some_and(|v| !matches!(v.kind(), Kind::String | Kind::Array)) {
            return Err(ParseError::Shape { field: list, expected: "a string or an array" });
        }
        self.definitions(root, items.len(), &[&["text", "format"]])?;
        self.list(items.into_iter(), Self::item)?;
        self.documents(root)?;
        if let Some(variables) = descend(root, &["prompt", "variables"])? {
            let user = Scope::of(Channel::User);
            if variables.kind() != Kind::Object {
                self.walk(variables, user)?;
            }
            // The template picks the names, so a variable called `id` is text like any other.
            variables.members().try_for_each(|(_, value)| self.walk(value, user.part()))?;
        }
        if let Some(prompt) = root.find("prompt").filter(|prompt| prompt.kind() != Kind::Object) {
            self.walk(prompt, Scope::of(Channel::User))?;
        }
        if chain::real_id(&root.text_at("previous_response_id")).is_some()
            || root.get("conversation")?.is_some()
            || descend(root, &["prompt", "id"])?.is_some()
        {
            self.note_held_history();
        }
        self.emit_held_history()
    }

    pub fn completions_request(&mut self, root: Value) -> Read {
        if root.get("prompt_embeds")?.is_some() {
            return Err(ParseError::NotText { field: "prompt_embeds" });
        }
        for field in ["prompt", "suffix"] {
            if root.get(field)?.is_some_and(holds_number) {
                return Err(ParseError::NotText { field });
            }
        }
        let user = Scope::of(Channel::User);
        let prompts = one_or_many(root.find("prompt"));
        self.list(prompts.into_iter(), |collector, prompt| collector.walk(prompt, user))?;
        self.outside(root, &["suffix"], user)
    }

    /// Reads the tools, and the output schemas at `formats`, of a request with `length` messages.
    fn definitions(&mut self, root: Value, length: usize, formats: &[&[&str]]) -> Read {
        root.check_keys(EDITED_FIELDS)?;
        self.message = length;
        self.tools(root.get("tools")?)?;
        self.tools(root.get("functions")?)?;
        let scope = Scope::definition();
        formats.iter().try_for_each(|path| self.outside(root, path, scope))
    }

    /// Compatible servers hand these to the chat template as retrieved passages.
    fn documents(&mut self, root: Value) -> Read {
        let scope = Scope::of(Channel::Tool).free_form();
        self.outside(root, &["documents"], scope)?;
        self.outside(root, &["chat_template_kwargs", "documents"], scope)
    }

    fn outside(&mut self, root: Value, path: &[&str], scope: Scope) -> Read {
        descend(root, path)?.map_or(Ok(()), |value| self.walk(value, scope))
    }
}

fn messages(root: Value<'_>) -> Result<Value<'_>, ParseError> {
    root.get("messages")?
        .filter(|messages| messages.kind() == Kind::Array)
        .ok_or(ParseError::Shape { field: "messages", expected: "an array" })
}

fn descend<'a>(root: Value<'a>, path: &[&str]) -> Result<Option<Value<'a>>, ParseError> {
    path.iter().try_fold(Some(root), |value, key| value.map_or(Ok(None), |value| value.get(key)))
}

fn one_or_many(value: Option<Value<'_>>) -> Vec<Value<'_>> {
    match value {
        Some(array) if array.kind() == Kind::Array => array.elements().collect(),
        _ => value.into_iter().collect(),
    }
}

fn holds_number(value: Value) -> bool {
    value.kind() == Kind::Number
        || value.elements().any(holds_number)
        || value.members().any(|(_, value)| holds_number(value))
}
