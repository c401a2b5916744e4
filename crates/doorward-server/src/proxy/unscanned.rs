//! Routes that are passed on without a scan.

use doorward_policy::{Policy, plugin::ResponseGuard};
use doorward_wire::{ApiError, model_of, with_model};
use serde_json::json;

use super::backend;
use crate::{
    body::{Unread, compute},
    handle::Call,
    respond::{self, Path, Response, error},
    snapshot::Target,
};

/// A route that generates nothing. Its `model` is routed as a guarded request's would be.
pub(crate) async fn inert(mut call: Call, body: Unread) -> Result<Response, ApiError> {
    let snapshot = call.snapshot.clone();
    let policy = &snapshot.guard.policy;
    let has_upstream = call.relay.is_some() || !snapshot.upstream(call.protocol).is_empty();
    if call.path == "/v1/models" && !has_upstream {
        return Ok(model_list(policy));
    }
    let (mut body, _charge) = call.read(body).await?;
    let named = compute(body.len(), || model_of(&body, call.max_depth()));
    let route = policy.route(named.as_deref());
    let catch_all = route.recipe.decisions.iter().find(|decision| decision.is_catch_all());
    let target = snapshot.target(route.model(catch_all), &call)?;
    if let Some(id) = target.model.filter(|&id| named.as_ref().is_some_and(|named| named != id)) {
        body = compute(body.len(), || with_model(&body, id, call.max_depth()));
    }
    backend::as_decoded(&mut call.head.headers);
    relay(call, target, body.into()).await
}

/// A route that reads stored answers, which would go around a guard that can block them.
pub(crate) async fn stored(call: Call, body: Unread) -> Result<Response, ApiError> {
    let snapshot = call.snapshot.clone();
    let policy = &snapshot.guard.policy;
    let mut guards = policy
        .recipes
        .iter()
        .flat_map(|r| r.all_plugins())
        .filter_map(|p| p.response_guard.as_ref());
    let is_passed =
        policy.pass_routes.iter().any(|prefix| crate::route::is_under(&call.path, prefix));
    if guards.any(ResponseGuard::holds) && !is_passed && !call.gateway.settings.monitor {
        let message = "Stored answers would go around the response guard. To serve them unchecked, add the path \
                       to `global.router.pass_routes`.";
        return Err(error(403, "route_not_guarded", message));
    }
    inert(call, body).await
}

/// A route that the operator has listed. Its body is streamed, since it may be a large file.
pub(crate) async fn passed(call: Call, body: Unread) -> Result<Response, ApiError> {
    let snapshot = call.snapshot.clone();
    let target = snapshot.target(snapshot.guard.policy.default_model.as_deref(), &call)?;
    relay(call, target, body.into_stream().map(reqwest::Body::wrap).unwrap_or_default()).await
}

async fn relay(call: Call, target: Target<'_>, body: reqwest::Body) -> Result<Response, ApiError> {
    let mut answer = backend::send(call, target, body).await?;
    Path::Upstream.stamp(answer.headers_mut());
    Ok(answer)
}

/// With no upstream, a backend's own list would name models that this gateway does not know.
/// Each entry has the fields of both vendors' lists.
fn model_list(policy: &Policy) -> Response {
    let names: std::collections::BTreeSet<_> =
        policy.entrypoints.keys().chain(policy.models.keys()).collect();
    let entry = |name| {
        json!({"id": name, "object": "model", "created": 0, "owned_by": "doorward",
               "type": "model", "display_name": name, "created_at": "1970-01-01T00:00:00Z"})
    };
    let data: Vec<_> = names.into_iter().map(entry).collect();
    respond::json(&json!({"object": "list", "data": data, "has_more": false}))
}
