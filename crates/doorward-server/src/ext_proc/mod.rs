//! Envoy's external processor.
//!
//! Envoy opens one gRPC stream a request, and takes two places of the proxy's: the caller's and the
//! backend's. `inbound` turns its messages into an HTTP request and an HTTP answer, the gateway
//! handles them as it does any others, and `outbound` turns what comes of that into messages.
//!
//! That takes the body mode `FULL_DUPLEX_STREAMED`, the only one in which Envoy keeps no copy of a
//! body and passes on nothing but what we send back. Any other gets every request refused.

mod inbound;
mod outbound;

use std::{io, sync::Arc};

use doorward_wire::{ApiError, Protocol};
use envoy_types::pb::envoy::service::ext_proc::v3::{
    ProcessingRequest, ProcessingResponse,
    external_processor_server::{ExternalProcessor, ExternalProcessorServer},
};
use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use http::{HeaderMap, HeaderValue, Request, header};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio::sync::{mpsc, oneshot};
use tonic::{Status, Streaming, codegen::Service};

use self::{
    inbound::{Arrived, Sorter},
    outbound::{Direction, Outbound},
};
use crate::{
    Gateway, Socket,
    handle::{Call, handle},
    respond::{self, Response, error},
};

/// Envoy's callers meet the keys of the first listener, and Envoy its certificate.
const DOOR: usize = 0;
/// What a message may hold besides a piece of a body. Envoy allows 8 MiB of headers at most.
const ENVELOPE: usize = 9 << 20;

impl Gateway {
    /// Serves Envoy on `socket` until the shutdown.
    pub fn serve_ext_proc(self: &Arc<Self>, socket: Socket) {
        let (for_tls, gateway) = (self.clone(), self.clone());
        let tls = move || for_tls.snapshot().doors[DOOR].tls.clone();
        self.accept(socket, tls, move |request| grpc(gateway.clone(), request));
    }
}

async fn grpc(gateway: Arc<Gateway>, request: Request<Incoming>) -> Response {
    // For Envoy's health checks.
    if request.uri().path() == "/ready" {
        return respond::json(&serde_json::json!({"status": "ok"}));
    }
    let limits = gateway.snapshot().guard.policy.limits;
    let largest = limits.max_body_bytes.max(limits.max_held_bytes) + ENVELOPE;
    let mut server =
        ExternalProcessorServer::new(Processor(gateway)).max_decoding_message_size(largest);
    let Ok(response) = server.call(request).await;
    response.map(|body| body.map_err(io::Error::other).boxed_unsync())
}

struct Processor(Arc<Gateway>);

#[tonic::async_trait]
impl ExternalProcessor for Processor {
    type ProcessStream = BoxStream<'static, Result<ProcessingResponse, Status>>;

    async fn process(
        &self,
        request: tonic::Request<Streaming<ProcessingRequest>>,
    ) -> Result<tonic::Response<Self::ProcessStream>, Status> {
        let (sender, mut replies) = mpsc::channel(1);
        let task = tokio::spawn(converse(self.0.clone(), request.into_inner(), Outbound(sender)));
        // To Envoy, a stream that ends well means "go on without me". So only work that was finished
        // ends it well, and not even a panic lets a request through.
        let end = stream::once(task).filter_map(|outcome| async {
            outcome.unwrap_or_else(|_| Err(Status::internal("the guard failed"))).err().map(Err)
        });
        let replies = stream::poll_fn(move |context| replies.poll_recv(context));
        Ok(tonic::Response::new(replies.map(Ok).chain(end).boxed()))
    }
}

async fn converse(
    gateway: Arc<Gateway>,
    mut messages: Streaming<ProcessingRequest>,
    out: Outbound,
) -> Result<(), Status> {
    let first = messages.message().await?.ok_or_else(left)?;
    let (sorter, request, answer) = match Sorter::open(first) {
        Ok(opened) => opened,
        Err(error) => return out.immediately(refusal(&gateway, error)).await,
    };
    let work = async {
        let relay = Relay { out: out.clone(), answer };
        out.deliver(handle(gateway.clone(), DOOR, request, Some(relay)).await).await
    };
    let disorder = tokio::select! {
        biased;
        outcome = work => return outcome,
        // Work for a caller who has left is dropped.
        disorder = sorter.run(messages) => disorder?,
    };
    out.immediately(refusal(&gateway, disorder)).await
}

fn refusal(gateway: &Gateway, error: ApiError) -> Response {
    let response = respond::failure(error, Protocol::Chat);
    gateway.metrics.responded(response.status());
    response
}

fn left() -> Status {
    Status::cancelled("Envoy has left")
}

/// The way to whichever backend Envoy picks.
pub(crate) struct Relay {
    out: Outbound,
    answer: oneshot::Receiver<Response>,
}

impl Relay {
    /// Lets the request go on with these `headers` and this `body`, and waits for the answer's head.
    pub async fn send(
        self,
        call: &Call,
        mut headers: HeaderMap,
        body: reqwest::Body,
    ) -> Result<Response, ApiError> {
        let broke_off = || error(502, "backend_failed", "Envoy broke off without an answer.");
        let arrived = call.head.extensions.get::<Arrived>().ok_or_else(broke_off)?.clone();
        if let Some(bytes) = body.as_bytes().filter(|_| arrived.has_body) {
            headers.insert(header::CONTENT_LENGTH, HeaderValue::from(bytes.len()));
        }
        let target = outbound::target(&call.path, call.head.uri.query());
        self.out.request_head(&arrived, &headers, target).await.map_err(|_| broke_off())?;
        // A backend may answer before it has read all of an upload.
        let out = self.out;
        let upload = async move { out.body(Direction::Request, &arrived, body).await };
        tokio::spawn(upload);
        self.answer.await.map_err(|_| broke_off())
    }
}
