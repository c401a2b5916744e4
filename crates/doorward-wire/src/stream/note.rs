//! Puts a note at the head of a streamed answer's text, in every copy of it.
//!
//! Only the events that change are written anew.

use std::collections::HashSet;

use super::events::{RESPONSE_ENDS, kind};
use crate::{
    Protocol,
    answer::note,
    json::{self, MAX_DEPTH, Splices, Value},
    reply::{messages, responses},
    sse,
};

pub(super) fn add(protocol: Protocol, stream: &[u8], note: &str) -> Vec<u8> {
    let lead = note::lead(note);
    match protocol {
        Protocol::Chat | Protocol::Completions => in_chunks(stream, &lead),
        Protocol::Messages => in_message(stream, &lead),
        Protocol::Responses => in_response(stream, &lead),
    }
}

/// What to do to one event.
#[derive(Default)]
struct Change {
    before: String,
    data: Splices,
    after: String,
}

/// The stream with the changes that `edit` asks for, given each event's type and data.
fn rewrite(stream: &[u8], mut edit: impl FnMut(&str, Value, &mut Change)) -> Vec<u8> {
    let mut splices = Splices::default();
    for event in sse::events(stream) {
        let Ok(document) = json::parse(&event.data, MAX_DEPTH) else { continue };
        let mut change = Change::default();
        edit(&kind(&event, document.root()), document.root(), &mut change);
        if !(change.before.is_empty() && change.data.is_empty() && change.after.is_empty()) {
            let data = change.data.apply(&event.data);
            let changed = sse::frame(&event.name, &String::from_utf8_lossy(&data));
            splices.replace(event.span.clone(), [change.before, changed, change.after].concat());
        }
    }
    splices.apply(stream)
}

/// The first result that `look` gives for an event's type and data.
fn find<T>(stream: &[u8], mut look: impl FnMut(&str, Value) -> Option<T>) -> Option<T> {
    sse::events(stream).find_map(|event| {
        let document = json::parse(&event.data, MAX_DEPTH).ok()?;
        look(&kind(&event, document.root()), document.root())
    })
}

fn in_chunks(stream: &[u8], lead: &str) -> Vec<u8> {
    let mut noted = HashSet::new();
    rewrite(stream, |_, chunk, change| {
        for choice in chunk.elements_at("choices") {
            let has_body = ["delta", "message", "text"].iter().any(|k| choice.find(k).is_some());
            if has_body && noted.insert(choice.u64_at("index").unwrap_or(0)) {
                note::in_choice(choice, lead, &mut change.data);
            }
        }
    })
}

fn in_message(stream: &[u8], lead: &str) -> Vec<u8> {
    if find(stream, |_, data| opened_text(data).map(drop)).is_none() {
        return as_new_block(stream, lead);
    }
    let mut noted = false;
    rewrite(stream, |_, data, change| {
        let Some(block) = opened_text(data).filter(|_| !noted) else { return };
        noted = true;
        // Clients that print as they go only look at deltas.
        match data.u64_at("index").filter(|_| block.text_at("text").is_empty()) {
            Some(index) => change.after = messages::delta_event(index, lead),
            None => note::in_field(block, "text", lead, &mut change.data),
        }
    })
}

/// The first text block that a Messages event opens.
fn opened_text(data: Value<'_>) -> Option<Value<'_>> {
    let at_start = data.find("message").into_iter().flat_map(|m| m.elements_at("content"));
    at_start.chain(data.find("content_block")).find(|block| block.text_at("type") == "text")
}

/// Adds a text block to a Messages stream that has none, and renumbers the blocks after it.
fn as_new_block(stream: &[u8], lead: &str) -> Vec<u8> {
    let mut blocks = 0;
    let mut inserted_at = None;
    rewrite(stream, |kind, data, change| {
        if inserted_at.is_none() {
            match (data.find("content_block"), data.find("message")) {
                (Some(block), _) if note::must_lead(block) => blocks += 1,
                (None, Some(message)) => blocks += message.elements_at("content").count() as u64,
                (None, None) if !matches!(kind, "message_delta" | "message_stop") => {}
                _ => {
                    inserted_at = Some(blocks);
                    change.before = messages::block_events(blocks, lead);
                }
            }
        }
        if let (Some(at), Some(index)) = (inserted_at, data.u64_at("index"))
            && index >= at
        {
            change.data.set(data, "index", index.saturating_add(1).to_string());
        }
    })
}

fn in_response(stream: &[u8], lead: &str) -> Vec<u8> {
    let Some(target) = find(stream, |kind, data| text_copy(kind, data).map(|copy| copy.at)) else {
        return as_new_item(stream, lead);
    };
    // The opening events and the deltas add up to one copy, which takes the note once.
    let mut begun = false;
    rewrite(stream, |kind, data, change| {
        if let Some(response) = data.find("response").filter(|_| RESPONSE_ENDS.contains(&kind)) {
            if response.elements_at("output").any(|item| note::first_text_part(item).is_some()) {
                note::in_response(response, lead, &mut change.data);
            }
        } else if let Some(copy) = text_copy(kind, data).filter(|copy| copy.at == target) {
            let is_whole = kind.ends_with(".done");
            let has_text = !copy.holder.text_at(copy.key).is_empty();
            if is_whole || (!begun && (has_text || copy.key == "delta")) {
                note::in_field(copy.holder, copy.key, lead, &mut change.data);
                begun |= !is_whole;
            }
        }
    })
}

/// Where a Responses event has visible text.
struct TextCopy<'a> {
    /// The output index and the content index.
    at: (u64, u64),
    holder: Value<'a>,
    key: &'static str,
}

fn text_copy<'a>(kind: &str, data: Value<'a>) -> Option<TextCopy<'a>> {
    let content_index = data.u64_at("content_index").unwrap_or(0);
    let ((content_index, holder), key) = match kind {
        "response.output_text.delta" => ((content_index, data), "delta"),
        "response.output_text.done" => ((content_index, data), "text"),
        "response.content_part.added" | "response.content_part.done" => {
            let part = data.find("part").filter(|part| part.text_at("type") == "output_text")?;
            ((content_index, part), "text")
        }
        _ => (note::first_text_part(data.find("item")?)?, "text"),
    };
    Some(TextCopy { at: (data.u64_at("output_index").unwrap_or(0), content_index), holder, key })
}

/// Adds a message to the end of a Responses stream whose events have no text.
fn as_new_item(stream: &[u8], lead: &str) -> Vec<u8> {
    let mut items = 0;
    let mut noted = false;
    rewrite(stream, |kind, data, change| {
        items = data.u64_at("output_index").map_or(items, |at| items.max(at.saturating_add(1)));
        let Some(response) = data.find("response") else { return };
        if noted || !RESPONSE_ENDS.contains(&kind) {
            return;
        }
        noted = true;
        note::in_response(response, lead, &mut change.data);
        if response.elements_at("output").all(|item| note::first_text_part(item).is_none()) {
            let sequence = data.u64_at("sequence_number").unwrap_or(0);
            change.before =
                responses::message_events(&note::item_id(response), items, sequence, lead);
            let renumbered = sequence.saturating_add(responses::MESSAGE_EVENTS);
            change.data.set(data, "sequence_number", renumbered.to_string());
        }
    })
}
