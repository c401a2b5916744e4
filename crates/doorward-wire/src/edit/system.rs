//! Adds and removes a request's instructions.

use serde_json::json;

use crate::{
    Protocol,
    json::{Kind, Splices, Value, quote},
};

/// Anthropic only recognises Claude Code's billing block if it is first, and a block of its own.
const BILLING_PREFIX: &str = "x-anthropic-billing-header:";

/// Removes the caller's instructions, from the top level and from the messages under `list`.
pub(super) fn remove(protocol: Protocol, root: Value, list: &str, splices: &mut Splices) {
    if let Some(messages) = root.find(list) {
        splices.retain(messages, |splices, message| {
            // Blocks that add or remove tools are not instructions.
            let changes_tools = |_: &mut Splices, part: Value| {
                matches!(&*part.text_at("type"), "tool_addition" | "tool_removal")
            };
            !is_instruction(message)
                || message.find("content").is_some_and(|c| splices.retain(c, changes_tools) > 0)
        });
    }
    match (protocol, root.find("system")) {
        (Protocol::Responses, _) => splices.remove_members(root, &["instructions"]),
        (Protocol::Messages, Some(system)) if system.kind() == Kind::Array => {
            splices.retain(system, |_, block| is_billing(block));
        }
        (Protocol::Messages, _) => splices.remove_members(root, &["system"]),
        _ => {}
    }
}

/// Puts `text` ahead of whatever instructions there are.
pub(super) fn add(protocol: Protocol, root: Value, text: &str, splices: &mut Splices) {
    match protocol {
        Protocol::Chat => {
            let Some(messages) = root.find("messages") else { return };
            // Many chat templates allow only one system message.
            match messages.elements().next().filter(|first| is_instruction(*first)) {
                Some(first) => lead(first, "content", text, splices),
                None => {
                    let message = json!({"role": "system", "content": text});
                    splices.insert(messages, 0, &message.to_string());
                }
            }
        }
        Protocol::Messages => lead(root, "system", text, splices),
        Protocol::Responses => match root.find("instructions") {
            Some(items) if items.kind() == Kind::Array => {
                splices.insert(items, 0, &json!({"role": "system", "content": text}).to_string());
            }
            _ => lead(root, "instructions", text, splices),
        },
        Protocol::Completions => {
            let prompts = root.find("prompt").into_iter().chain(root.elements_at("prompt"));
            for prompt in prompts.filter(|prompt| prompt.kind() == Kind::String) {
                splices.prefix(prompt, &format!("{text}\n\n"));
            }
        }
    }
}

/// Puts `text` at the head of a field that is a string, a list of text parts, or absent.
fn lead(object: Value, key: &str, text: &str, splices: &mut Splices) {
    match object.find(key) {
        Some(string) if string.kind() == Kind::String => {
            splices.prefix(string, &format!("{text}\n\n"));
        }
        Some(parts) if parts.kind() == Kind::Array => {
            let index = parts.elements().take_while(|part| is_billing(*part)).count();
            splices.insert(parts, index, &json!({"type": "text", "text": text}).to_string());
        }
        _ => splices.set(object, key, quote(text)),
    }
}

fn is_instruction(message: Value) -> bool {
    matches!(&*message.text_at("role"), "system" | "developer")
        && matches!(&*message.text_at("type"), "" | "message")
}

fn is_billing(block: Value) -> bool {
    block.text_at("text").starts_with(BILLING_PREFIX)
}
