//! The admin listener: metrics, and a preview of what the policy would do.

mod metrics;

use std::{net::IpAddr, sync::Arc};

use doorward_guard::Mode;
use doorward_wire::{ApiError, Protocol};
use http::{HeaderMap, Method, Request, header, request::Parts, uri::Authority};
use hyper::body::Incoming;
use serde_json::json;

pub(crate) use metrics::Metrics;

use crate::{
    Gateway, ServeError, Socket,
    api::guard::{Question, summary},
    body::Unread,
    door::Keys,
    respond::{self, Response, error},
};

pub struct Admin {
    gateway: Arc<Gateway>,
    keys: Option<Keys>,
}

impl Admin {
    /// Serves until the shutdown. Beyond loopback it needs a `key`.
    pub fn serve(
        gateway: &Arc<Gateway>,
        socket: Socket,
        key: Option<String>,
    ) -> Result<(), ServeError> {
        let key = key.filter(|key| !key.trim().is_empty());
        if key.is_none() && !socket.address.ip().is_loopback() {
            let address = socket.address;
            return Err(ServeError(format!(
                "an admin listener on {address} needs a key: set DOORWARD_ADMIN_KEY"
            )));
        }
        let admin =
            Arc::new(Self { gateway: gateway.clone(), keys: key.map(|key| Keys::new(&[key])) });
        gateway.accept(socket, || None, move |request| admin.clone().handle(request));
        Ok(())
    }

    async fn handle(self: Arc<Self>, request: Request<Incoming>) -> Response {
        let (head, body) = request.into_parts();
        let result = self.route(head, body.into()).await;
        result.unwrap_or_else(|error| respond::failure(error, Protocol::Chat))
    }

    async fn route(&self, mut head: Parts, body: Unread) -> Result<Response, ApiError> {
        self.admit(&mut head)?;
        match (&head.method, head.uri.path()) {
            (&Method::GET, "/metrics") => {
                let content_type = "application/openmetrics-text; version=1.0.0; charset=utf-8";
                Ok(respond::ok(content_type, metrics::render(&self.gateway)))
            }
            (&Method::POST, "/api/v1/routing/preview") => self.preview(&head.headers, body).await,
            _ => Err(error(404, "not_found", "The admin listener has no such route.")),
        }
    }

    /// Another site's page gives itself away by its `Origin`, or, if it has pointed its own name at
    /// this machine, by the `Host`. With a key the name does not matter, since the page lacks it.
    fn admit(&self, head: &mut Parts) -> Result<(), ApiError> {
        let text = |name| head.headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let host =
            text(header::HOST).or(head.uri.authority().map(Authority::as_str)).unwrap_or_default();
        let is_own = |origin: &str| origin.split_once("://").is_some_and(|(_, site)| site == host);
        if !text(header::ORIGIN).is_none_or(is_own) || (self.keys.is_none() && !is_loopback(host)) {
            return Err(error(
                403,
                "foreign_origin",
                "The admin listener answers only its own pages, at localhost.",
            ));
        }
        match self.keys.as_ref().is_none_or(|keys| keys.admit(&mut head.headers)) {
            true => Ok(()),
            false => Err(error(401, "invalid_api_key", "The admin key is missing or wrong.")),
        }
    }

    /// It leaves no trace in the audit log or the metrics.
    async fn preview(&self, headers: &HeaderMap, body: Unread) -> Result<Response, ApiError> {
        let snapshot = self.gateway.snapshot();
        let (guard, limits) = (&snapshot.guard, &snapshot.guard.policy.limits);
        let mut charge = self.gateway.budget.charge(limits);
        let body = body.read(headers, limits.max_body_bytes, &mut charge).await?;
        let Question { model, conversation, answer } =
            Question::parse(body, limits.max_json_depth)?;
        let mut verdict = guard.judge(&conversation, model.as_deref(), Mode::Report).await;
        if let Some(text) = answer {
            guard.judge_answer(&mut verdict, Some(vec![text])).await;
        }
        let mut preview = summary(&verdict);
        preview["decisions"] = json!(verdict.decisions());
        Ok(respond::json(&preview))
    }
}

fn is_loopback(host: &str) -> bool {
    let Ok(authority) = host.parse::<Authority>() else { return false };
    let name = authority.host().trim_matches(['[', ']']);
    name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}
