//! APIs that give a verdict and call no backend: one file a contract.

mod classify;
pub(crate) mod guard;

use doorward_wire::{ApiError, json::Value};

use crate::{
    body::Unread,
    handle::Call,
    respond::{self, Response, error, unparsed},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Api {
    Guard,
    Classify,
    SystemOne,
}

impl Api {
    pub fn at(path: &str) -> Option<Self> {
        match path {
            "/v1/guard" => Some(Self::Guard),
            "/classify" | "/predict" => Some(Self::Classify),
            "/v1/systemone" => Some(Self::SystemOne),
            _ => None,
        }
    }

    pub async fn answer(self, call: Call, body: Unread) -> Result<Response, ApiError> {
        let (body, _charge) = call.read(body).await?;
        let answer = match self {
            Self::Guard => guard::answer(call, body).await,
            Self::Classify => classify::classify(&call, &body).await,
            Self::SystemOne => classify::system_one(&call, &body).await,
        };
        Ok(respond::json(&answer?))
    }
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
