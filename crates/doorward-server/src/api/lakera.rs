//! `POST /v2/guard`, as Lakera Guard has it. Its clients can only pass or refuse a request, so
//! whatever the policy would cut out is flagged too.

use bytes::Bytes;
use doorward_guard::Verdict;
use doorward_wire::{ApiError, Protocol, json};
use serde_json::{Value, json};

use super::{field, judge, written_in};
use crate::{body::compute, handle::Call, proxy, respond::unparsed, route::Guarded};

pub(super) async fn answer(call: Call, body: Bytes) -> Result<Value, ApiError> {
    let request = proxy::parse(Guarded::Generate(Protocol::Chat), body.clone(), call.max_depth())?;
    let document =
        compute(body.len(), || json::parse(&body, call.max_depth())).map_err(unparsed)?;
    let root = document.root();
    let wants = |key| Ok::<_, ApiError>(field(root, key)?.and_then(json::Value::as_bool));
    let (wants_breakdown, wants_version) = (wants("breakdown")?, wants("dev_info")?);

    // A client has an answer checked by sending the conversation with that answer at its end.
    let mut replies = Vec::new();
    for message in field(root, "messages")?.into_iter().flat_map(json::Value::elements) {
        match field(message, "role")?.and_then(json::Value::as_str).as_deref() {
            Some("assistant") => replies.push(message.raw()),
            _ => replies.clear(),
        }
    }
    let mut exchange = judge(call, request.conversation()).await;
    if !replies.is_empty() && exchange.verdict.response_guard().is_some() {
        let _ = exchange.judge_answer(written_in(&replies)).await;
    }

    let verdict = &exchange.verdict;
    let is_flagged = verdict.is_flagged() || verdict.action_name() != "forward";
    // Clients mask the spans in `payload` as personal data, and then let the request through.
    let mut answer = json!({
        "flagged": is_flagged && verdict.is_enforced,
        "payload": [],
        "metadata": {"request_uuid": exchange.id},
    });
    if wants_breakdown == Some(true) {
        answer["breakdown"] = breakdown(verdict);
    }
    if wants_version == Some(true) {
        answer["dev_info"] = json!({"version": env!("CARGO_PKG_VERSION")});
    }
    Ok(answer)
}

/// One entry a rule. It has no scores, since LiteLLM shows it to the caller whom it refuses.
fn breakdown(verdict: &Verdict) -> Value {
    let entries = verdict.signals().into_iter().map(|signal| {
        let span = signal.spans.first().filter(|_| signal.stage == "request");
        json!({
            "project_id": null,
            "policy_id": verdict.recipe.name,
            "detector_id": signal.name,
            "detector_type": "prompt_attack",
            "detected": signal.matched,
            "message_id": span.map(|span| span.message),
        })
    });
    entries.collect()
}
