//! A request on the main listener, from its head to whoever answers it.

use std::sync::Arc;

use bytes::Bytes;
use doorward_wire::{ApiError, Protocol};
use http::{Request, header, request::Parts};
use serde_json::json;

use crate::{
    Gateway, Snapshot,
    body::Unread,
    budget::Charge,
    ext_proc::Relay,
    proxy,
    respond::{self, REQUEST_ID, Response, error},
    route::{self, Route},
};

/// What every route needs of a request.
pub(crate) struct Call {
    pub gateway: Arc<Gateway>,
    pub snapshot: Arc<Snapshot>,
    pub door: usize,
    pub head: Parts,
    /// As it was matched.
    pub path: String,
    pub protocol: Protocol,
    /// Set where Envoy has brought the request, and so picks its backend.
    pub relay: Option<Relay>,
}

impl Call {
    pub async fn read(&self, body: Unread) -> Result<(Bytes, Charge), ApiError> {
        let limits = &self.snapshot.guard.policy.limits;
        let mut charge = self.gateway.budget.charge(limits);
        Ok((body.read(&self.head.headers, limits.max_body_bytes, &mut charge).await?, charge))
    }

    pub fn max_depth(&self) -> usize {
        self.snapshot.guard.policy.limits.max_json_depth
    }
}

pub(crate) async fn handle(
    gateway: Arc<Gateway>,
    door: usize,
    request: Request<impl Into<Unread>>,
    relay: Option<Relay>,
) -> Response {
    let snapshot = gateway.snapshot();
    let (mut head, body) = request.into_parts();
    let body = body.into();
    let found = route::find(&head.method, head.uri.path(), &snapshot.guard.policy.pass_routes);
    let route = found.as_ref().ok().map(|(route, _)| *route);
    let path = found.as_ref().map_or(head.uri.path(), |(_, path)| path);
    let protocol = route::protocol(route, path, &head.headers);

    let is_admitted = snapshot.doors[door].keys.admit(&mut head.headers);
    let upgrades = head
        .headers
        .get(header::UPGRADE)
        .is_some_and(|to| to.as_bytes().eq_ignore_ascii_case(b"websocket"));
    let result = match found {
        _ if !is_admitted && route != Some(Route::Health) => {
            Err(error(401, "invalid_api_key", "The key for this gateway is missing or wrong."))
        }
        _ if upgrades => Err(error(
            426,
            "websocket_not_guarded",
            "WebSockets would go around the guard: use POST.",
        )),
        Ok((route, path)) => {
            let call =
                Call { gateway: gateway.clone(), snapshot, door, head, path, protocol, relay };
            dispatch(route, call, body).await
        }
        Err(error) => Err(error),
    };
    let mut response = result.unwrap_or_else(|error| respond::failure(error, protocol));
    response
        .headers_mut()
        .entry(REQUEST_ID)
        .or_insert_with(|| respond::header_text(&respond::new_request_id()));
    gateway.metrics.responded(response.status());
    response
}

async fn dispatch(route: Route, call: Call, body: Unread) -> Result<Response, ApiError> {
    match route {
        // Listeners open only after the detectors' self-tests, so whoever is alive is ready.
        Route::Health => Ok(respond::json(&json!({"status": "ok"}))),
        Route::Api(api) => Box::pin(api.answer(call, body)).await,
        Route::Guarded(guarded) => proxy::guarded(call, guarded, body).await,
        Route::Inert => Box::pin(proxy::inert(call, body)).await,
        Route::Stored => Box::pin(proxy::stored(call, body)).await,
        Route::Passed => Box::pin(proxy::passed(call, body)).await,
    }
}
