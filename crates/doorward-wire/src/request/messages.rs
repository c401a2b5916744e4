//! One message with a role, as Chat, Messages and Responses all have it.

use doorward_policy::evidence::Channel;

use super::{
    collector::{Collector, Read},
    walk::{FIELDS, Scope},
};
use crate::json::{Kind, Value};

/// The parts of an assistant message that make up its visible text.
const VISIBLE: &[&str] = &["text", "output_text", "input_text", "refusal"];

/// The other parts that the model wrote itself.
const MODEL_WRITTEN: &[&str] =
    &["thinking", "redacted_thinking", "tool_use", "server_tool_use", "mcp_tool_use"];

impl Collector {
    pub fn message(&mut self, message: Value) -> Read {
        message.check_keys(FIELDS)?;
        match &*message.text_at("role") {
            "system" | "developer" => self.instruction(message),
            "assistant" => self.assistant(message),
            "tool" | "function" => self.entry(message, Scope::of(Channel::Tool), &[]),
            _ => self.entry(message, Scope::of(Channel::User), &[]),
        }
    }

    /// Instructions are not evidence, but they can bring tools with them.
    fn instruction(&mut self, message: Value) -> Read {
        self.tools(message.find("tools"))?;
        for (index, part) in message.elements_at("content").enumerate() {
            if part.get("type")?.is_some_and(|kind| kind.text() == "tool_addition") {
                self.part = index;
                self.walk(part, Scope::definition())?;
            }
        }
        Ok(())
    }

    /// An assistant message is a reply, followed by whatever third parties put in it.
    fn assistant(&mut self, message: Value) -> Read {
        let parts: Vec<Value> = match message.find("content") {
            Some(content) if content.kind() == Kind::Array => content.elements().collect(),
            content => content.into_iter().collect(),
        };
        let mut text = String::new();
        for part in &parts {
            part.check_keys(FIELDS)?;
            text += &part.text();
            if VISIBLE.contains(&&*part.text_at("type")) {
                text += &part.text_at("text");
                text += &part.text_at("refusal");
            }
        }
        text += &message.text_at("refusal");
        self.reply(&text)?;

        let scope = Scope::of(Channel::Tool);
        for (index, part) in parts.into_iter().enumerate() {
            self.part = index;
            let kind = part.text_at("type");
            if VISIBLE.contains(&&*kind) {
                part.elements_at("citations").try_for_each(|quoted| self.walk(quoted, scope))?;
            } else if part.kind() != Kind::String && !MODEL_WRITTEN.contains(&&*kind) {
                self.walk(part, scope)?;
            }
        }
        Ok(())
    }

    /// Reads a list of tool definitions.
    pub fn tools(&mut self, tools: Option<Value>) -> Read {
        let Some(tools) = tools else { return Ok(()) };
        if tools.kind() != Kind::Array {
            return self.walk(tools, Scope::definition());
        }
        tools.elements().try_for_each(|tool| {
            tool.check_keys(FIELDS)?;
            // An MCP server's credentials never reach the model, and must not reach a detector.
            let is_server = tool.text_at("type") == "mcp";
            let secrets: &[&str] =
                if is_server { &["authorization", "headers", "server_url"] } else { &[] };
            self.entry(tool, Scope::definition(), secrets)
        })
    }
}
