//! Envoy's messages, put back together as an HTTP request and an HTTP answer.

use std::{
    io,
    pin::Pin,
    sync::{Arc, OnceLock},
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use doorward_wire::ApiError;
use envoy_types::pb::envoy::{
    config::core::v3 as config,
    extensions::filters::http::ext_proc::v3::processing_mode::BodySendMode,
    service::ext_proc::v3::{
        HttpBody, HttpHeaders, HttpTrailers, ProcessingRequest,
        processing_request::Request as Message,
    },
};
use http::{HeaderMap, HeaderName, HeaderValue, Request, header};
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, SizeHint};
use tokio::sync::{mpsc, oneshot};
use tonic::{Status, Streaming};

use super::left;
use crate::respond::{Response, error};

/// A request or an answer as Envoy holds it, which is what our replies have to change. It travels
/// in the head's extensions.
#[derive(Clone)]
pub(super) struct Arrived {
    pub headers: HeaderMap,
    pub has_body: bool,
    /// The names of the trailers, if the body has ended with any.
    pub trailers: Arc<OnceLock<Vec<String>>>,
}

/// Hands each message after the first to whoever waits for it.
pub(super) struct Sorter {
    request: Feed,
    answer_head: Option<oneshot::Sender<Response>>,
    answer: Feed,
}

type Opened = (Sorter, Request<Pieces>, oneshot::Receiver<Response>);

impl Sorter {
    pub fn open(first: ProcessingRequest) -> Result<Opened, ApiError> {
        let duplex = BodySendMode::FullDuplexStreamed as i32;
        let modes = first.protocol_config.map(|c| (c.request_body_mode, c.response_body_mode));
        let head = match first.request {
            Some(Message::RequestHeaders(head))
                if modes == Some((duplex, duplex)) && !first.observability_mode =>
            {
                head
            }
            _ => return Err(misconfigured()),
        };
        let builder =
            Request::builder().method(pseudo(&head, ":method")).uri(pseudo(&head, ":path"));
        let unreadable = || error(400, "invalid_request", "The request's head cannot be read.");
        let (arrived, feed, body) = receive(&head).ok_or_else(unreadable)?;
        let mut request = builder.body(body).map_err(|_| unreadable())?;
        *request.headers_mut() = arrived.headers.clone();
        request.extensions_mut().insert(arrived);
        let (sender, answer) = oneshot::channel();
        let sorter = Self { request: feed, answer_head: Some(sender), answer: Feed::default() };
        Ok((sorter, request, answer))
    }

    /// Runs until Envoy leaves, or sends what cannot be used, which gives the error for the caller.
    pub async fn run(
        mut self,
        mut messages: Streaming<ProcessingRequest>,
    ) -> Result<ApiError, Status> {
        loop {
            let is_answering = self.answer_head.is_none();
            match messages.message().await?.ok_or_else(left)?.request {
                Some(Message::RequestBody(piece)) => self.request.push(piece).await,
                Some(Message::RequestTrailers(trailers)) => self.request.end_with(trailers).await,
                Some(Message::ResponseHeaders(head)) if !is_answering => {
                    let Some(()) = self.begin_answer(&head) else {
                        let why = "The answer's head cannot be read.";
                        return Ok(error(502, "backend_failed", why));
                    };
                }
                Some(Message::ResponseBody(piece)) if is_answering => self.answer.push(piece).await,
                Some(Message::ResponseTrailers(trailers)) if is_answering => {
                    self.answer.end_with(trailers).await;
                }
                Some(_) => return Ok(misconfigured()),
                None => {}
            }
        }
    }

    fn begin_answer(&mut self, head: &HttpHeaders) -> Option<()> {
        let (arrived, feed, body) = receive(head)?;
        let builder = http::Response::builder().status(pseudo(head, ":status"));
        let mut answer = builder.body(body.boxed_unsync()).ok()?;
        *answer.headers_mut() = arrived.headers.clone();
        answer.extensions_mut().insert(arrived);
        self.answer = feed;
        self.answer_head.take()?.send(answer).ok()
    }
}

fn misconfigured() -> ApiError {
    let message = "Envoy's ext_proc filter must send headers and trailers, with both body modes \
                   FULL_DUPLEX_STREAMED and no `observability_mode`.";
    tracing::error!("{message}");
    error(500, "envoy_misconfigured", message)
}

fn fields(head: &HttpHeaders) -> impl Iterator<Item = (&str, &[u8])> {
    let all = head.headers.iter().flat_map(|map| &map.headers);
    all.map(|config::HeaderValue { key, value, raw_value }| {
        (&**key, if raw_value.is_empty() { value.as_bytes() } else { &raw_value[..] })
    })
}

fn pseudo<'a>(head: &'a HttpHeaders, name: &str) -> &'a [u8] {
    fields(head).find(|(key, _)| *key == name).map_or(&[], |(_, value)| value)
}

/// Reads a head, and opens the way for its body.
fn receive(head: &HttpHeaders) -> Option<(Arrived, Feed, Pieces)> {
    let mut headers = HeaderMap::new();
    for (name, value) in fields(head).filter(|(name, _)| !name.starts_with(':')) {
        let (name, value) = (HeaderName::try_from(name).ok()?, HeaderValue::try_from(value).ok()?);
        headers.try_append(name, value).ok()?;
    }
    let has_body = !head.end_of_stream;
    let length = headers.get(header::CONTENT_LENGTH).and_then(|n| n.to_str().ok()?.parse().ok());
    let (sender, receiver) = mpsc::channel(1);
    let feed = Feed { sender: has_body.then_some(sender), trailers: Arc::default() };
    let expected = length.filter(|_| has_body).unwrap_or(0);
    let pieces = Pieces { receiver, expected, has_ended: !has_body };
    Some((Arrived { headers, has_body, trailers: feed.trailers.clone() }, feed, pieces))
}

/// The sending end of [`Pieces`].
#[derive(Default)]
struct Feed {
    sender: Option<mpsc::Sender<HttpBody>>,
    trailers: Arc<OnceLock<Vec<String>>>,
}

impl Feed {
    /// Waits for room, which is what slows Envoy down. A piece that nobody wants is dropped.
    async fn push(&mut self, piece: HttpBody) {
        if let Some(sender) = &self.sender {
            let _ = sender.send(piece).await;
        }
    }

    async fn end_with(&mut self, trailers: HttpTrailers) {
        let names =
            trailers.trailers.into_iter().flat_map(|map| map.headers).map(|field| field.key);
        let _ = self.trailers.set(names.collect());
        self.push(HttpBody { end_of_stream: true, ..HttpBody::default() }).await;
    }
}

/// A body, as its pieces arrive. One whose last piece never comes ends in an error.
pub(super) struct Pieces {
    receiver: mpsc::Receiver<HttpBody>,
    /// What `Content-Length` still promises, so that too large a body is refused at once.
    expected: u64,
    has_ended: bool,
}

impl Body for Pieces {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        if self.has_ended {
            return Poll::Ready(None);
        }
        let Some(piece) = ready!(self.receiver.poll_recv(context)) else {
            self.has_ended = true;
            return Poll::Ready(Some(Err(io::ErrorKind::UnexpectedEof.into())));
        };
        self.has_ended = piece.end_of_stream;
        self.expected = self.expected.saturating_sub(piece.body.len() as u64);
        Poll::Ready(Some(Ok(Frame::data(piece.body.into()))))
    }

    fn is_end_stream(&self) -> bool {
        self.has_ended
    }

    fn size_hint(&self) -> SizeHint {
        let mut hint = SizeHint::new();
        hint.set_lower(self.expected);
        hint
    }
}
