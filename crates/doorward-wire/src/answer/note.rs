//! Puts a note at the head of an answer's text, or gives it text if it has none.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use crate::{
    chain,
    json::{Kind, Splices, Value, quote},
    reply::{messages, responses},
};

/// What goes in front of the text.
pub(crate) fn lead(note: &str) -> String {
    format!("{note}\n\n")
}

/// Notes a choice of Chat or Completions, whole or in its first chunk.
pub(crate) fn in_choice(choice: Value, lead: &str, splices: &mut Splices) {
    match choice.find("delta").or_else(|| choice.find("message")) {
        Some(message) => in_field(message, "content", lead, splices),
        None => in_field(choice, "text", lead, splices),
    }
}

pub(crate) fn in_message(message: Value, lead: &str, splices: &mut Splices) {
    let Some(blocks) = message.find("content") else { return };
    match blocks.elements().find(|block| block.text_at("type") == "text") {
        Some(block) => in_field(block, "text", lead, splices),
        None => {
            let index = blocks.elements().take_while(|block| must_lead(*block)).count();
            splices.insert(blocks, index, &messages::text_block(lead).to_string());
        }
    }
}

/// Whether Anthropic would refuse this block on the next turn if text came before it.
pub(crate) fn must_lead(block: Value) -> bool {
    matches!(&*block.text_at("type"), "thinking" | "redacted_thinking" | "compaction")
}

pub(crate) fn in_response(response: Value, lead: &str, splices: &mut Splices) {
    let Some(output) = response.find("output") else { return };
    match output.elements().find_map(first_text_part) {
        Some((_, part)) => in_field(part, "text", lead, splices),
        // At the end it shifts no index, and parts no reasoning item from its call.
        None => {
            let item = responses::message_item(&item_id(response), lead);
            splices.insert(output, usize::MAX, &item.to_string());
        }
    }
}

/// The id of the message that is added to a response with no text.
pub(crate) fn item_id(response: Value) -> String {
    let hasher = BuildHasherDefault::<DefaultHasher>::default();
    chain::message_id(hasher.hash_one(response.text_at("id")))
}

/// The first text part of a Responses item, with its index.
pub(crate) fn first_text_part(item: Value<'_>) -> Option<(u64, Value<'_>)> {
    (0..).zip(item.elements_at("content")).find(|(_, part)| part.text_at("type") == "output_text")
}

pub(crate) fn in_field(object: Value, key: &str, lead: &str, splices: &mut Splices) {
    match object.find(key) {
        Some(text) if text.kind() == Kind::String => splices.prefix(text, lead),
        Some(parts) => splices.insert(parts, 0, &messages::text_block(lead).to_string()),
        None => splices.set(object, key, quote(lead)),
    }
}
