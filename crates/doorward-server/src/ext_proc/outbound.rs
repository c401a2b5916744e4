//! What the gateway forwards or answers, as replies to Envoy.

use bytes::Bytes;
use envoy_types::pb::envoy::{
    config::core::v3::{self as config, header_value_option::HeaderAppendAction},
    service::ext_proc::v3::{
        BodyMutation, BodyResponse, CommonResponse, HeaderMutation, HeadersResponse,
        ImmediateResponse, ProcessingResponse, StreamedBodyResponse, TrailersResponse,
        body_mutation::Mutation, processing_response::Response as Reply,
    },
    r#type::v3::HttpStatus,
};
use http::HeaderMap;
use http_body_util::BodyExt;
use hyper::body::Body;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use tokio::sync::mpsc;
use tonic::Status;

use super::{inbound::Arrived, left};
use crate::respond::{self, Response};

/// The largest piece of a body in one reply, as Envoy recommends.
const PIECE: usize = 64 << 10;

#[derive(Clone, Copy)]
pub(super) enum Direction {
    Request,
    Answer,
}

#[derive(Clone)]
pub(super) struct Outbound(pub mpsc::Sender<ProcessingResponse>);

impl Outbound {
    pub async fn request_head(
        &self,
        arrived: &Arrived,
        headers: &HeaderMap,
        target: String,
    ) -> Result<(), Status> {
        let mut changes = changes(&arrived.headers, headers);
        changes.set_headers.push(setting(":path", target.as_bytes()));
        // Envoy must route the request that was judged, not the one that the caller spelled.
        let common = CommonResponse { clear_route_cache: true, ..with_headers(changes) };
        self.send(Reply::RequestHeaders(HeadersResponse { response: Some(common) })).await
    }

    /// Gives the caller `response`, which is either the backend's answer or one of our own.
    pub async fn deliver(&self, response: Response) -> Result<(), Status> {
        let (mut head, mut body) = response.into_parts();
        let Some(arrived) = head.extensions.remove::<Arrived>() else {
            return self.immediately(Response::from_parts(head, body)).await;
        };
        if !arrived.has_body {
            // Envoy takes no body for an answer that had none, and a held stream's error is one.
            let bytes = body.collect().await.map_err(broken)?.to_bytes();
            let is_empty = bytes.is_empty();
            body = respond::full(bytes);
            if !is_empty {
                return self.immediately(Response::from_parts(head, body)).await;
            }
        }
        let common = with_headers(changes(&arrived.headers, &head.headers));
        self.send(Reply::ResponseHeaders(HeadersResponse { response: Some(common) })).await?;
        self.body(Direction::Answer, &arrived, body).await
    }

    /// Has Envoy answer with `response`, and drop the request or answer that it holds.
    pub async fn immediately(&self, response: Response) -> Result<(), Status> {
        let (head, body) = response.into_parts();
        self.send(Reply::ImmediateResponse(ImmediateResponse {
            status: Some(HttpStatus { code: head.status.as_u16().into() }),
            headers: Some(changes(&HeaderMap::new(), &head.headers)),
            body: body.collect().await.map_err(broken)?.to_bytes().into(),
            details: "doorward".into(),
            grpc_status: None,
        }))
        .await
    }

    /// Sends `body` in place of the one that arrived. Trailers are not read, so they are removed.
    pub async fn body(
        &self,
        direction: Direction,
        arrived: &Arrived,
        mut body: impl Body<Data = Bytes> + Unpin,
    ) -> Result<(), Status> {
        if !arrived.has_body {
            return Ok(());
        }
        while let Some(frame) = body.frame().await.map(|frame| frame.map_err(broken)) {
            for piece in frame?.into_data().unwrap_or_default().chunks(PIECE) {
                self.send(direction.piece(piece, false)).await?;
            }
        }
        self.send(match arrived.trailers.get() {
            Some(names) => direction.without_trailers(names.clone()),
            None => direction.piece(&[], true),
        })
        .await
    }

    async fn send(&self, reply: Reply) -> Result<(), Status> {
        let response = ProcessingResponse { response: Some(reply), ..Default::default() };
        self.0.send(response).await.map_err(|_| left())
    }
}

impl Direction {
    fn piece(self, bytes: &[u8], end_of_stream: bool) -> Reply {
        let piece =
            StreamedBodyResponse { body: bytes.into(), end_of_stream, ..Default::default() };
        let body_mutation =
            Some(BodyMutation { mutation: Some(Mutation::StreamedResponse(piece)) });
        let reply =
            BodyResponse { response: Some(CommonResponse { body_mutation, ..Default::default() }) };
        match self {
            Self::Request => Reply::RequestBody(reply),
            Self::Answer => Reply::ResponseBody(reply),
        }
    }

    fn without_trailers(self, remove_headers: Vec<String>) -> Reply {
        let changes = HeaderMutation { remove_headers, set_headers: Vec::new() };
        let reply = TrailersResponse { header_mutation: Some(changes) };
        match self {
            Self::Request => Reply::RequestTrailers(reply),
            Self::Answer => Reply::ResponseTrailers(reply),
        }
    }
}

/// The `:path` for a route's decoded `path`.
pub(super) fn target(path: &str, query: Option<&str>) -> String {
    const UNSAFE: &AsciiSet = &CONTROLS.add(b'"').add(b'<').add(b'>').add(b'`').add(b'{').add(b'}');
    let path = utf8_percent_encode(path, UNSAFE);
    query.map_or_else(|| path.to_string(), |query| format!("{path}?{query}"))
}

/// What turns `before` into `after`. The gateway gives each header that it sets one value.
fn changes(before: &HeaderMap, after: &HeaderMap) -> HeaderMutation {
    let gone = before.keys().filter(|name| !after.contains_key(*name));
    let changed = after.iter().filter(|(name, _)| before.get_all(*name) != after.get_all(*name));
    HeaderMutation {
        remove_headers: gone.map(ToString::to_string).collect(),
        set_headers: changed
            .map(|(name, value)| setting(name.as_str(), value.as_bytes()))
            .collect(),
    }
}

fn setting(name: &str, value: &[u8]) -> config::HeaderValueOption {
    let header =
        config::HeaderValue { key: name.into(), raw_value: value.into(), value: String::new() };
    config::HeaderValueOption {
        header: Some(header),
        append_action: HeaderAppendAction::OverwriteIfExistsOrAdd.into(),
        ..Default::default()
    }
}

fn with_headers(changes: HeaderMutation) -> CommonResponse {
    CommonResponse { header_mutation: Some(changes), ..Default::default() }
}

fn broken<E>(_: E) -> Status {
    Status::aborted("a body was cut off")
}
