//! APIs that give a verdict and call no backend: one file a contract.

mod classify;
pub(crate) mod guard;
mod lakera;
mod litellm;

use std::sync::Arc;

use doorward_guard::Mode;
use doorward_policy::evidence::Conversation;
use doorward_wire::{Answer, ApiError, Protocol, json::Value};

use crate::{
    body::{Unread, compute},
    exchange::Exchange,
    handle::Call,
    respond::{self, Response, error, unparsed},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Api {
    Guard,
    Classify,
    SystemOne,
    LiteLlm,
    Lakera,
}

impl Api {
    pub fn at(path: &str) -> Option<Self> {
        match path {
            "/v1/guard" => Some(Self::Guard),
            "/classify" | "/predict" => Some(Self::Classify),
            "/v1/systemone" => Some(Self::SystemOne),
            "/beta/litellm_basic_guardrail_api" => Some(Self::LiteLlm),
            "/v2/guard" => Some(Self::Lakera),
            _ => None,
        }
    }

    pub async fn answer(self, call: Call, body: Unread) -> Result<Response, ApiError> {
        let (body, _charge) = call.read(body).await?;
        let answer = match self {
            Self::Guard => guard::answer(call, body).await,
            Self::Classify => classify::classify(&call, &body).await,
            Self::SystemOne => classify::system_one(&call, &body).await,
            Self::Lakera => lakera::answer(call, body).await,
            Self::LiteLlm => {
                return Ok(respond::ok(respond::JSON, litellm::answer(call, body).await?));
            }
        };
        Ok(respond::json(&answer?))
    }
}

/// Runs the default recipe, since another gateway's model names mean nothing here.
async fn judge(call: Call, conversation: &Conversation) -> Exchange {
    let Call { gateway, snapshot, protocol, .. } = call;
    Exchange::judge(gateway, snapshot, protocol, conversation, None, Mode::Report).await
}

/// All that a model wrote in these Chat messages, each given as JSON, if they can be read.
fn written_in(messages: &[&str]) -> Option<Vec<Arc<str>>> {
    let choice = |(index, message)| format!(r#"{{"index":{index},"message":{message}}}"#);
    let choices: Vec<_> = messages.iter().enumerate().map(choice).collect();
    let body = format!(r#"{{"choices":[{}]}}"#, choices.join(","));
    Some(compute(body.len(), || Answer::parse(Protocol::Chat, body.into())).ok()?.texts())
}

fn invalid(message: impl Into<String>) -> ApiError {
    error(400, "invalid_request", message)
}

fn field<'a>(object: Value<'a>, key: &str) -> Result<Option<Value<'a>>, ApiError> {
    object.get(key).map_err(unparsed)
}

fn string_field(object: Value, key: &str) -> Result<Option<String>, ApiError> {
    let string = |value: Value| {
        value.as_str().map(Into::into).ok_or_else(|| invalid(format!("`{key}` must be a string.")))
    };
    field(object, key)?.map(string).transpose()
}
