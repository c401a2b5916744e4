//! One loaded configuration, with its keys and certificates read.

use std::collections::HashMap;

use doorward_guard::Guard;
use doorward_policy::{config::ApiFormat, serving::BaseUrl};
use doorward_wire::{ApiError, Protocol};

use crate::{ServeError, door::Door, handle::Call, proxy::Backend, respond::error};

/// Where model names that no provider has go, with the caller's own credentials.
#[derive(Clone, Debug, Default)]
pub struct Upstreams {
    pub openai: Option<BaseUrl>,
    pub anthropic: Option<BaseUrl>,
}

pub struct Snapshot {
    pub guard: Guard,
    /// One for each of the policy's listeners.
    pub(crate) doors: Vec<Door>,
    backends: HashMap<String, Vec<Backend>>,
    openai: Vec<Backend>,
    anthropic: Vec<Backend>,
}

pub(crate) struct Target<'a> {
    /// In the order in which they are tried. Empty only where Envoy picks the backend.
    pub backends: &'a [Backend],
    /// The name that the policy knows the model by.
    pub name: Option<&'a str>,
    /// The name that the backends know the model by.
    pub model: Option<&'a str>,
}

impl Snapshot {
    pub fn new(guard: Guard, upstreams: &Upstreams) -> Result<Self, ServeError> {
        let mut backends = HashMap::new();
        for (name, model) in &guard.policy.models {
            let list = model.backends.iter().map(|backend| Backend::new(backend, model.api_format));
            let list = list.collect::<Result<Vec<_>, _>>();
            backends.insert(
                name.clone(),
                list.map_err(|why| ServeError(format!("model `{name}`: {why}")))?,
            );
        }
        Ok(Self {
            doors: guard.policy.listeners.iter().map(Door::new).collect::<Result<_, _>>()?,
            openai: upstreams.openai.iter().map(Backend::upstream).collect(),
            anthropic: upstreams.anthropic.iter().map(Backend::upstream).collect(),
            backends,
            guard,
        })
    }

    /// Whether any request could be forwarded.
    pub fn has_backends(&self) -> bool {
        self.backends.values().chain([&self.openai, &self.anthropic]).any(|list| !list.is_empty())
    }

    pub(crate) fn upstream(&self, protocol: Protocol) -> &[Backend] {
        if protocol == Protocol::Messages { &self.anthropic } else { &self.openai }
    }

    pub(crate) fn target<'a>(
        &'a self,
        model: Option<&'a str>,
        call: &Call,
    ) -> Result<Target<'a>, ApiError> {
        let provided = model
            .and_then(|name| Some((self.guard.policy.models.get(name)?, &self.backends[name])));
        let backends = provided.map(|(_, own)| &own[..]).filter(|own| !own.is_empty());
        let backends = backends.unwrap_or(self.upstream(call.protocol));
        if backends.is_empty() && call.relay.is_none() {
            return Err(match model {
                Some(name) => {
                    let name = &name[..name.floor_char_boundary(256)];
                    let message = format!(
                        "No provider has model `{name}`, and there is no --upstream for this API."
                    );
                    error(404, "model_not_found", message)
                }
                None => no_route(),
            });
        }
        Ok(Target { backends, name: model, model: provided.map(|(model, _)| &*model.id).or(model) })
    }

    /// Protocols are not translated.
    pub(crate) fn check_format(
        &self,
        model: Option<&str>,
        protocol: Protocol,
    ) -> Result<(), ApiError> {
        let Some((name, model)) =
            model.and_then(|name| self.guard.policy.models.get_key_value(name))
        else {
            return Ok(());
        };
        let route = match (model.api_format, protocol) {
            (None, _)
            | (Some(ApiFormat::Openai), Protocol::Chat | Protocol::Completions)
            | (Some(ApiFormat::Responses), Protocol::Responses)
            | (Some(ApiFormat::Anthropic), Protocol::Messages) => return Ok(()),
            (Some(ApiFormat::Openai), _) => Protocol::Chat.path(),
            (Some(ApiFormat::Responses), _) => Protocol::Responses.path(),
            (Some(ApiFormat::Anthropic), _) => Protocol::Messages.path(),
        };
        let message = format!(
            "The `api_format` of model `{name}` is that of {route}, and protocols are not translated."
        );
        Err(error(400, "protocol_mismatch", message))
    }
}

pub(crate) fn no_route() -> ApiError {
    error(
        400,
        "no_route",
        "No model is set for this request: name one, or set `providers.defaults.model`.",
    )
}
