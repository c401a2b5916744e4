//! The admin listener: metrics, the console, and the data that the console shows.

mod console;
mod metrics;
mod preview;
mod recent;

use std::{net::IpAddr, sync::Arc};

use doorward_wire::{ApiError, Protocol};
use http::{Method, Request, header, request::Parts, uri::Authority};
use hyper::body::Incoming;

pub(crate) use metrics::Metrics;
pub(crate) use recent::Recent;

use crate::{
    Gateway, ServeError, Socket,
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
        let mut response = result.unwrap_or_else(|error| respond::failure(error, Protocol::Chat));
        console::confine(response.headers_mut());
        response
    }

    async fn route(&self, mut head: Parts, body: Unread) -> Result<Response, ApiError> {
        self.check_site(&head)?;
        if let (&Method::GET, Some(file)) = (&head.method, console::file(head.uri.path())) {
            return Ok(file);
        }
        if !self.keys.as_ref().is_none_or(|keys| keys.admit(&mut head.headers)) {
            return Err(error(401, "invalid_api_key", "The admin key is missing or wrong."));
        }
        match (&head.method, head.uri.path()) {
            (&Method::GET, "/metrics") => {
                let content_type = "application/openmetrics-text; version=1.0.0; charset=utf-8";
                Ok(respond::ok(content_type, metrics::render(&self.gateway)))
            }
            (&Method::GET, "/api/v1/verdicts") => {
                let mut report = self.gateway.recent.report();
                report["monitor"] = self.gateway.settings.monitor.into();
                Ok(respond::json(&report))
            }
            (&Method::POST, "/api/v1/routing/preview") => {
                preview::answer(&self.gateway, &head, body).await
            }
            _ => Err(error(404, "not_found", "The admin listener has no such route.")),
        }
    }

    /// Another site's page gives itself away by its `Origin`, or, if it has pointed its own name at
    /// this machine, by the `Host`. With a key the name does not matter, since the page lacks it.
    fn check_site(&self, head: &Parts) -> Result<(), ApiError> {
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
        Ok(())
    }
}

fn is_loopback(host: &str) -> bool {
    let Ok(authority) = host.parse::<Authority>() else { return false };
    let name = authority.host().trim_matches(['[', ']']);
    name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}
