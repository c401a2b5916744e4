//! `POST /api/v1/routing/preview`: the answer of `/v1/guard`, with its reasons and its texts.

use std::{collections::BTreeMap, time::Instant};

use bytes::Bytes;
use doorward_guard::{Action, Mode, Span, Verdict};
use doorward_policy::evidence::{Channel, Content, Conversation};
use doorward_wire::{ApiError, Protocol};
use http::request::Parts;
use serde::Serialize;
use serde_json::json;

use crate::{
    Gateway,
    api::guard::{Question, summary},
    body::Unread,
    proxy,
    respond::{self, Response, error},
    route::Guarded,
};

/// How many of a request's texts are sent back. Flagged ones are the last to be left out.
const MAX_TEXTS: usize = 200;

/// One string of the request, as the guard read it.
#[derive(Serialize)]
struct Text<'a> {
    message: usize,
    part: usize,
    channel: Channel,
    kind: &'static str,
    /// `None` for content that is not text.
    text: Option<&'a str>,
    /// What the model gets in its place, if the policy changes it.
    forwarded: Option<&'a str>,
    passages: Vec<Passage<'a>>,
}

#[derive(Serialize)]
struct Passage<'a> {
    start: usize,
    end: usize,
    id: &'a str,
    rules: Vec<&'a str>,
    redacted: bool,
}

/// It leaves no trace in the audit log, the metrics or the recent verdicts.
pub(super) async fn answer(
    gateway: &Gateway,
    head: &Parts,
    body: Unread,
) -> Result<Response, ApiError> {
    let snapshot = gateway.snapshot();
    let (guard, limits) = (&snapshot.guard, &snapshot.guard.policy.limits);
    let mut charge = gateway.budget.charge(limits);
    let body = body.read(&head.headers, limits.max_body_bytes, &mut charge).await?;
    let Question { model, mut conversation, answer } =
        question(head.uri.query(), body, limits.max_json_depth)?;

    let start = Instant::now();
    let mut verdict = guard.judge(&conversation, model.as_deref(), Mode::Report).await;
    if let Some(text) = answer {
        guard.judge_answer(&mut verdict, Some(vec![text.clone()])).await;
        conversation = Conversation::single(Channel::Assistant, text);
    }
    let took = start.elapsed();

    let mut preview = summary(&verdict);
    preview["decisions"] = json!(verdict.decisions());
    preview["guard_ms"] = json!(took.as_micros() as f64 / 1000.0);
    preview["warnings"] = verdict.warnings.iter().map(|warning| warning.code()).collect();
    preview["refusal"] = match verdict.action() {
        Action::Forward => json!(null),
        Action::Respond(message) | Action::Refuse(ApiError { message, .. }) => json!(message),
    };
    preview["texts"] = json!(texts(&conversation, &verdict));
    preview["texts_omitted"] = json!(conversation.items.len().saturating_sub(MAX_TEXTS));
    Ok(respond::json(&preview))
}

/// With `?protocol=`, the body is a whole request of that protocol, just as a client would send it.
fn question(query: Option<&str>, body: Bytes, max_depth: usize) -> Result<Question, ApiError> {
    let mut pairs = query.unwrap_or_default().split('&');
    let protocol = match pairs.find_map(|pair| pair.strip_prefix("protocol=")) {
        None => return Question::parse(body, max_depth),
        Some("chat") => Protocol::Chat,
        Some("responses") => Protocol::Responses,
        Some("messages") => Protocol::Messages,
        Some("completions") => Protocol::Completions,
        Some(_) => {
            let message = "`protocol` must be chat, responses, messages or completions.";
            return Err(error(400, "invalid_request", message));
        }
    };
    let request = proxy::parse(Guarded::Generate(protocol), body, max_depth)?;
    Ok(Question {
        model: request.model().map(Into::into),
        conversation: request.conversation().clone(),
        answer: None,
    })
}

fn texts<'a>(conversation: &'a Conversation, verdict: &'a Verdict) -> Vec<Text<'a>> {
    let mut passages = passages(verdict);
    let mut shown: Vec<_> = passages.keys().copied().take(MAX_TEXTS).collect();
    // The rest of the room goes to the end of the conversation, where its turn is.
    let clean = (0..conversation.items.len()).rev().filter(|item| !passages.contains_key(item));
    shown.extend(clean.take(MAX_TEXTS - shown.len()));
    shown.sort_unstable();

    let text = |index: usize| {
        let item = conversation.items.get(index)?;
        Some(Text {
            message: item.message,
            part: item.part,
            channel: item.content.channel(),
            kind: match item.content {
                Content::Text { .. } => "text",
                Content::Label { .. } => "label",
                Content::Unread { .. } => "unread",
                Content::Definition { .. } => "definition",
                Content::Reply { .. } => "reply",
            },
            text: item.content.text().map(|text| &**text),
            forwarded: verdict.texts.get(&index).map(|text| &**text),
            passages: passages.remove(&index).unwrap_or_default().into_values().collect(),
        })
    };
    shown.into_iter().filter_map(text).collect()
}

/// By item and then by range, so that a passage that several rules flag is listed once.
fn passages(verdict: &Verdict) -> BTreeMap<usize, BTreeMap<(usize, usize), Passage<'_>>> {
    let signals = verdict.signals();
    let flagged = signals.iter().flat_map(|s| s.spans.iter().map(|span| (span, Some(s.name))));
    let mut items = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (span, rule) in flagged.chain(verdict.redacted.iter().map(|span| (span, None))) {
        let &Span { start, end, ref id, .. } = span;
        let new = || Passage { start, end, id, rules: Vec::new(), redacted: false };
        let passage =
            items.entry(span.passage.item).or_default().entry((start, end)).or_insert_with(new);
        passage.rules.extend(rule);
        passage.redacted |= rule.is_none();
    }
    items
}
