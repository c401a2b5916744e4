//! `POST /v1/guard`: every rule's score, match type and coverage.

use bytes::Bytes;
use doorward_guard::{Mode, Verdict};
use doorward_policy::evidence::{Channel, Conversation};
use doorward_wire::{ApiError, Protocol, json};
use serde_json::{Value, json};

use super::{field, invalid, string_field};
use crate::{
    body::compute, exchange::Exchange, handle::Call, proxy, respond::unparsed, route::Guarded,
};

pub(crate) struct Question {
    pub model: Option<String>,
    pub conversation: Conversation,
    /// A text on the assistant's channel, which is for the response guard.
    pub answer: Option<std::sync::Arc<str>>,
}

impl Question {
    /// Takes `messages` in Chat form, or one `text`.
    pub fn parse(body: Bytes, max_depth: usize) -> Result<Self, ApiError> {
        let document = compute(body.len(), || json::parse(&body, max_depth)).map_err(unparsed)?;
        let root = document.root();
        let model = string_field(root, "model")?;
        let channel =
            string_field(root, "channel")?.map(|name| name.parse()).transpose().map_err(invalid)?;
        let (conversation, answer) =
            match (string_field(root, "text")?, field(root, "messages")?, channel) {
                (Some(text), None, Some(Channel::Assistant)) => {
                    (Conversation::default(), Some(text.into()))
                }
                (Some(text), None, channel) => {
                    (Conversation::single(channel.unwrap_or(Channel::User), text), None)
                }
                (None, Some(_), None) => {
                    let request =
                        proxy::parse(Guarded::Generate(Protocol::Chat), body.clone(), max_depth)?;
                    (request.conversation().clone(), None)
                }
                _ => {
                    return Err(invalid(
                        "Send either `messages`, or `text` with an optional `channel`.",
                    ));
                }
            };
        Ok(Self { model, conversation, answer })
    }
}

pub(super) async fn answer(call: Call, body: Bytes) -> Result<Value, ApiError> {
    let Question { model, conversation, answer } = Question::parse(body, call.max_depth())?;
    let mut exchange = Exchange::judge(
        call.gateway,
        call.snapshot,
        call.protocol,
        &conversation,
        model.as_deref(),
        Mode::Report,
    )
    .await;
    if let Some(text) = answer {
        let _ = exchange.judge_answer(Some(vec![text])).await;
    }
    Ok(summary(&exchange.verdict))
}

pub(crate) fn summary(verdict: &Verdict) -> Value {
    json!({
        "flagged": verdict.is_flagged(),
        "decision": verdict.decision().map(|decision| &decision.name),
        "action": verdict.action_name(),
        "recipe": verdict.recipe.name,
        "signals": verdict.signals(),
    })
}
