//! A backend's answer on its way back: relayed, or read whole for the response guard.

use std::sync::Arc;

use bytes::Bytes;
use doorward_wire::{Answer, ApiError, HeldStream, Protocol};
use futures_util::{StreamExt, stream};
use http::{HeaderMap, header};
use http_body_util::BodyExt;

use super::{backend::as_decoded, hold, watch};
use crate::{
    body::{Encoding, compute},
    exchange::Exchange,
    respond::{Path, Response, error, full, streamed},
};

pub(super) fn relayed(exchange: &Exchange, mut answer: Response) -> Response {
    exchange.stamp(answer.headers_mut(), Path::Upstream);
    answer
}

pub(super) async fn guarded(exchange: Exchange, answer: Response, wants_stream: bool) -> Response {
    let is_stream = is_stream(answer.headers(), wants_stream);
    let is_plain = matches!(Encoding::of(answer.headers()), Ok(Encoding::Identity));
    match (is_stream, exchange.verdict.holds_answer()) {
        (true, false) => watch::watch(exchange, answer),
        (true, true) if is_plain => hold::hold(exchange, answer).await,
        // No heartbeat can go into a compressed stream, so it is read like a whole answer.
        _ => whole(exchange, answer, is_stream).await,
    }
}

/// Some backends stream without saying so.
pub(crate) fn is_stream(headers: &HeaderMap, wants_stream: bool) -> bool {
    let content_type = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let content_type = content_type.unwrap_or_default().to_ascii_lowercase();
    content_type.contains("event-stream") || (wants_stream && !content_type.contains("json"))
}

async fn whole(mut exchange: Exchange, answer: Response, is_stream: bool) -> Response {
    let limits = exchange.snapshot.guard.policy.limits;
    let mut charge = exchange.gateway.budget.charge(&limits);
    let (mut head, body) = answer.into_parts();
    let (mut rest, mut bytes) = (body.into_data_stream(), Vec::new());
    while bytes.len() <= limits.max_held_bytes
        && let Some(chunk) = rest.next().await
    {
        let chunk =
            chunk.map_err(|_| cut_off()).and_then(|chunk| charge.grow(chunk.len()).map(|()| chunk));
        match chunk {
            Ok(chunk) => bytes.extend_from_slice(&chunk),
            Err(error) => return exchange.failure(error),
        }
    }
    let bytes = Bytes::from(bytes);
    let is_whole = bytes.len() <= limits.max_held_bytes;
    let encoding = Encoding::of(&head.headers).ok().filter(|_| is_whole);
    let decoded = encoding.and_then(|encoding| {
        encoding.decode(bytes.clone(), limits.max_held_bytes, &mut charge).ok()
    });
    let read = decoded
        .and_then(|body| compute(body.len(), || Read::of(exchange.protocol, body, is_stream)));

    let note = match exchange.judge_answer(read.as_ref().map(Read::texts)).await {
        Ok(note) => note,
        Err(blocked) => return exchange.failure(blocked),
    };
    let body = match read.zip(note) {
        Some((read, note)) => {
            as_decoded(&mut head.headers);
            full(read.with_note(note))
        }
        None if is_whole => full(bytes),
        None => streamed(stream::iter([Ok(bytes)]).chain(rest)),
    };
    relayed(&exchange, Response::from_parts(head, body))
}

pub(super) fn cut_off() -> ApiError {
    error(
        502,
        "response_incomplete",
        "The backend's answer was cut off, so none of it was released.",
    )
}

/// An answer that has arrived in full.
pub(crate) enum Read {
    Whole(Answer),
    Stream(Box<HeldStream>),
}

impl Read {
    pub fn of(protocol: Protocol, body: Bytes, is_stream: bool) -> Option<Self> {
        if !is_stream {
            return Answer::parse(protocol, body).ok().map(Self::Whole);
        }
        let mut held = HeldStream::new(protocol, body.len());
        held.push(&body).and_then(|()| held.finish()).ok()?;
        Some(Self::Stream(held.into()))
    }

    pub fn texts(&self) -> Vec<Arc<str>> {
        match self {
            Self::Whole(answer) => answer.texts(),
            Self::Stream(held) => held.texts(),
        }
    }

    pub fn with_note(self, note: &str) -> Bytes {
        match self {
            Self::Whole(answer) => answer.with_note(note),
            Self::Stream(held) => held.release(Some(note)),
        }
    }
}
