//! Responses that we make ourselves.

use std::{borrow::Cow, io};

use bytes::Bytes;
use doorward_wire::{ApiError, ParseError, Protocol};
use futures_util::{Stream, TryStreamExt};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::body::Frame;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

pub(crate) type Body = UnsyncBoxBody<Bytes, io::Error>;
pub(crate) type Response = http::Response<Body>;

pub(crate) const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
pub(crate) const SELECTED_RECIPE: HeaderName = HeaderName::from_static("x-vsr-selected-recipe");
pub(crate) const SELECTED_DECISION: HeaderName = HeaderName::from_static("x-vsr-selected-decision");
pub(crate) const SELECTED_MODEL: HeaderName = HeaderName::from_static("x-vsr-selected-model");
pub(crate) const WARNINGS: HeaderName = HeaderName::from_static("x-vsr-warnings");
const RESPONSE_PATH: HeaderName = HeaderName::from_static("x-vsr-response-path");
pub(crate) const JSON: &str = "application/json";

/// The values of `x-vsr-response-path`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Path {
    Upstream,
    FastResponse,
    Blocked,
    Error,
}

impl Path {
    pub fn of(error: &ApiError) -> Self {
        if matches!(error.code, "request_blocked" | "response_blocked") {
            Self::Blocked
        } else {
            Self::Error
        }
    }

    pub fn stamp(self, headers: &mut HeaderMap) {
        let name = match self {
            Self::Upstream => "upstream",
            Self::FastResponse => "fast_response",
            Self::Blocked => "blocked",
            Self::Error => "error",
        };
        headers.insert(RESPONSE_PATH, HeaderValue::from_static(name));
    }
}

pub(crate) fn error(status: u16, code: &'static str, message: impl Into<String>) -> ApiError {
    ApiError { status, code, message: message.into() }
}

pub(crate) fn unparsed(why: ParseError) -> ApiError {
    error(400, "invalid_request", format!("The request was not forwarded: {why}."))
}

pub(crate) fn full(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(|never| match never {}).boxed_unsync()
}

pub(crate) fn streamed(chunks: impl Stream<Item = io::Result<Bytes>> + Send + 'static) -> Body {
    StreamBody::new(chunks.map_ok(Frame::data)).boxed_unsync()
}

pub(crate) fn ok(content_type: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(full(body));
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub(crate) fn json(value: &serde_json::Value) -> Response {
    ok(JSON, value.to_string())
}

/// `error` in the caller's protocol.
pub(crate) fn failure(mut error: ApiError, protocol: Protocol) -> Response {
    if (error.status, protocol) == (429, Protocol::Messages) {
        error.status = 529;
    }
    let mut response = ok(JSON, error.body(protocol));
    *response.status_mut() =
        StatusCode::from_u16(error.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let headers = response.headers_mut();
    if matches!(error.status, 429 | 503 | 529) {
        headers.insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
    }
    if Path::of(&error) == Path::Blocked {
        headers.insert("x-should-retry", HeaderValue::from_static("false"));
    }
    Path::of(&error).stamp(headers);
    response
}

/// Any text as a header value: percent-encoded where it must be, and at most 256 bytes of it.
pub(crate) fn header_text(text: &str) -> HeaderValue {
    const UNSAFE: &AsciiSet = &CONTROLS.add(b'%');
    let encoded = Cow::from(utf8_percent_encode(&text[..text.floor_char_boundary(256)], UNSAFE));
    HeaderValue::from_str(&encoded).unwrap_or(HeaderValue::from_static(""))
}

pub(crate) fn new_request_id() -> String {
    format!("req_{:032x}", fastrand::u128(..))
}
