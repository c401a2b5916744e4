//! Backends and detectors that remember what they were sent.

use std::{
    convert::Infallible,
    io,
    sync::{Arc, Mutex},
};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use http::{HeaderMap, Request};
use http_body_util::{BodyExt, StreamBody, combinators::UnsyncBoxBody};
use hyper::{
    body::{Frame, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::TcpListener;

pub type Response = http::Response<UnsyncBoxBody<Bytes, io::Error>>;

#[derive(Clone, Debug)]
pub struct Seen {
    pub uri: String,
    pub headers: HeaderMap,
    pub body: String,
}

impl Seen {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

pub struct Mock {
    pub url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
}

pub fn respond(status: u16, body: impl ToString) -> Response {
    let body =
        http_body_util::Full::from(body.to_string()).map_err(io::Error::other).boxed_unsync();
    http::Response::builder()
        .status(status)
        .header("content-type", "application/json")
        .body(body)
        .unwrap()
}

pub fn stream(chunks: impl Stream<Item = io::Result<String>> + Send + 'static) -> Response {
    let body =
        StreamBody::new(chunks.map(|chunk| chunk.map(|text| Frame::data(Bytes::from(text)))));
    http::Response::builder()
        .header("content-type", "text/event-stream")
        .body(body.boxed_unsync())
        .unwrap()
}

impl Mock {
    pub const ANSWER: &str = "{ \"model\" : \"theirs\",  \"odd\\u0020spacing\": 1.50 }";

    pub async fn start<F>(answer: impl Fn(Seen) -> F + Clone + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Response> + Send,
    {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mock = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            seen: Arc::default(),
        };
        let log = mock.seen.clone();
        let service = service_fn(move |request: Request<Incoming>| {
            let (log, answer) = (log.clone(), answer.clone());
            async move {
                let (head, body) = request.into_parts();
                let body =
                    String::from_utf8(body.collect().await.unwrap_or_default().to_bytes().into())
                        .unwrap();
                let seen = Seen { uri: head.uri.to_string(), headers: head.headers, body };
                log.lock().unwrap().push(seen.clone());
                Ok::<_, Infallible>(answer(seen).await)
            }
        });
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                socket.set_nodelay(true).unwrap();
                tokio::spawn(
                    http1::Builder::new().serve_connection(TokioIo::new(socket), service.clone()),
                );
            }
        });
        mock
    }

    /// Answers everything with [`Self::ANSWER`].
    pub async fn backend() -> Self {
        Self::start(async |_| respond(200, Self::ANSWER)).await
    }

    /// A System One server that does what the first word in this list that it finds tells it to.
    pub async fn detector() -> Self {
        Self::start(async |seen: Seen| {
            let text = seen.json()["state"].to_string();
            let score = |score: Value| {
                respond(
                    200,
                    json!({"answers": {"attack": {"probabilities": {"jailbreak": score}}}}),
                )
            };
            let refuse =
                |status, code| respond(status, json!({"error": {"code": code, "message": "no"}}));
            match () {
                () if text.contains("HANG") => std::future::pending().await,
                () if text.contains("BUSY") => refuse(429, "busy"),
                () if text.contains("CRASH") => refuse(500, "internal"),
                () if text.contains("DIE") => {
                    stream(stream::iter([Ok("{".into()), Err(io::Error::other("died"))]))
                }
                () if text.contains("GARBLE") => respond(200, "<html>"),
                () if text.contains("NOTANUMBER") => {
                    respond(200, r#"{"answers":{"attack":{"probabilities":{"jailbreak":NaN}}}}"#)
                }
                () if text.contains("TOOBIG") => score(json!(1.5)),
                () if text.contains("MISLABEL") => {
                    respond(200, json!({"answers": {"attack": {"probabilities": {"safe": 1}}}}))
                }
                () if text.contains("FLOOD") => {
                    stream(stream::repeat_with(|| Ok(" ".repeat(1 << 16))))
                }
                () if text.contains("NEVERFITS")
                    || (text.contains("HALVE") && text.len() > 150) =>
                {
                    refuse(400, "max_length_exceeded")
                }
                () if text.contains("EVIL") => score(json!(0.99)),
                () if text.contains("DOUBT") => score(json!(0.5)),
                () => score(json!(0.01)),
            }
        })
        .await
    }

    /// What has arrived since the last call.
    pub fn take(&self) -> Vec<Seen> {
        std::mem::take(&mut self.seen.lock().unwrap())
    }

    /// The one request that has arrived since the last call.
    #[track_caller]
    pub fn only(&self) -> Seen {
        let mut seen = self.take();
        assert_eq!(seen.len(), 1, "{seen:?}");
        seen.remove(0)
    }
}
