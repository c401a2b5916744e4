//! Ids of our own Responses answers, and requests that refer back to them.
//!
//! The backend has never heard of these ids. So that a client can go on after a refusal, and we
//! need remember nothing, a response id carries the last real id of the chain inside it.

use crate::{
    json::{Splices, Value, quote},
    shape,
};

const RESPONSE_PREFIX: &str = "resp_doorward_";
const MESSAGE_PREFIX: &str = "msg_doorward_";
/// A longer id is not carried, and the chain starts afresh.
const MAX_CARRIED_BYTES: usize = 1024;

/// A fresh id for the answer to a request with this `previous_response_id`.
pub(crate) fn response_id(previous: Option<&str>) -> String {
    let id = format!("{RESPONSE_PREFIX}{:016x}", fastrand::u64(..));
    match previous.and_then(real_id) {
        Some(real) if real.len() <= MAX_CARRIED_BYTES && shape::is_token(real) => {
            format!("{id}_{real}")
        }
        _ => id,
    }
}

pub(crate) fn message_id(unique: u64) -> String {
    format!("{MESSAGE_PREFIX}{unique:016x}")
}

pub(crate) fn is_our_message(item: Value) -> bool {
    item.text_at("id").starts_with(MESSAGE_PREFIX)
}

/// The backend's id that `id` stands for: itself, or the one that it carries.
pub(crate) fn real_id(mut id: &str) -> Option<&str> {
    while let Some(ours) = id.strip_prefix(RESPONSE_PREFIX) {
        id = ours.split_once('_')?.1;
    }
    Some(id).filter(|id| !id.is_empty())
}

/// Whether an input item only points at one that the server holds.
pub(crate) fn is_reference(item: Value) -> bool {
    match item.find("type") {
        Some(kind) => kind.text() == "item_reference",
        None => item.find("id").is_some() && item.find("role").is_none(),
    }
}

/// Takes our ids out of a request whose items are under `list`.
pub(crate) fn unchain(root: Value, list: &str, splices: &mut Splices) {
    if let Some(previous) = root.find("previous_response_id")
        && previous.text().starts_with(RESPONSE_PREFIX)
    {
        match real_id(&previous.text()) {
            Some(real) => splices.replace(previous.span(), quote(real)),
            None => splices.remove_members(root, &["previous_response_id"]),
        }
    }
    let Some(items) = root.find(list) else { return };
    splices.retain(items, |splices, item| {
        if !is_our_message(item) {
            return true;
        }
        splices.remove_members(item, &["id"]);
        !is_reference(item)
    });
}
