//! A guarded request's way through the gateway: read, parse, judge, then refuse or forward.

mod answer;
mod backend;
mod hold;
mod unscanned;
mod watch;

pub(crate) use backend::Backend;
pub(crate) use unscanned::{inert, passed, stored};

use bytes::Bytes;
use doorward_guard::Mode;
use doorward_wire::{ApiError, Edits, Request};
use http::{HeaderValue, header};

use crate::{
    body::{Unread, compute},
    exchange::Exchange,
    handle::Call,
    respond::{REQUEST_ID, Response, error, unparsed},
    route::Guarded,
    snapshot::no_route,
};

pub(crate) fn parse(route: Guarded, body: Bytes, max_depth: usize) -> Result<Request, ApiError> {
    let request = compute(body.len(), || match route {
        Guarded::Items => Request::parse_items(body, max_depth),
        _ => Request::parse(route.protocol(), body, max_depth),
    });
    request.map_err(unparsed)
}

pub(crate) async fn guarded(
    mut call: Call,
    route: Guarded,
    body: Unread,
) -> Result<Response, ApiError> {
    let (body, charge) = call.read(body).await?;
    let request = parse(route, body.clone(), call.max_depth())?;
    let (gateway, snapshot) = (call.gateway.clone(), call.snapshot.clone());
    let (conversation, model) = (request.conversation(), request.model());
    let mut exchange =
        Exchange::judge(gateway, snapshot, call.protocol, conversation, model, Mode::Enforce).await;
    if let Some(refusal) = exchange.refusal(&request, route) {
        return Ok(refusal);
    }

    let guards_answer =
        matches!(route, Guarded::Generate(_)) && exchange.verdict.response_guard().is_some();
    if guards_answer {
        call.head.headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    }
    let answer = match forward(call, &exchange, &request, route, body.len()).await {
        Ok(answer) => answer,
        Err(error) => return Ok(exchange.failure(error)),
    };
    let wants_stream = request.stream();
    drop((request, body, charge));

    if let Some(id) = answer.headers().get(REQUEST_ID).and_then(|id| id.to_str().ok()) {
        exchange.id = id.into();
    }
    Ok(match guards_answer && answer.status().is_success() {
        true => Box::pin(answer::guarded(exchange, answer, wants_stream)).await,
        false => answer::relayed(&exchange, answer),
    })
}

async fn forward(
    mut call: Call,
    exchange: &Exchange,
    request: &Request,
    route: Guarded,
    size: usize,
) -> Result<Response, ApiError> {
    let (snapshot, verdict) = (&exchange.snapshot, &exchange.verdict);
    let model = verdict.model.as_deref();
    if model.is_none() && request.model().is_some() {
        return Err(no_route());
    }
    snapshot.check_format(model, call.protocol)?;
    let target = snapshot.target(model, &call)?;
    let edits = match route {
        Guarded::Items => Edits { texts: verdict.texts.clone(), unchain: true, ..Edits::default() },
        _ => Edits {
            model: target.model.filter(|&id| Some(id) != request.model()).map(Into::into),
            ..verdict.edits()
        },
    };
    let body = compute(size, || request.edited(&edits));
    backend::as_scanned(&mut call.head.headers);
    let answer = backend::send(call, target, body.into()).await?;

    // A client that followed it would bring its own copy of the request, around the guard.
    let depends_on_us = verdict.holds_answer()
        || !edits.texts.is_empty()
        || edits.tools.is_some()
        || edits.system.is_some();
    if answer.status().is_redirection() && depends_on_us {
        return Err(error(
            502,
            "backend_redirected",
            "The backend answered with a redirect: check its URL.",
        ));
    }
    Ok(answer)
}
