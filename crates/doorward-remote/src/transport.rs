//! Carries a caller's request to a model server.
//!
//! A server on plain HTTP is usually close by, and there reqwest's layers would be a fifth of the
//! gateway's work. It gets hyper's bare client. TLS and proxies are left to reqwest.

use std::{io, time::Duration};

use bytes::Bytes;
use http::{HeaderValue, Uri, header};
use http_body_util::{BodyExt, combinators::UnsyncBoxBody};
use hyper_util::{
    client::{
        legacy::{Client, connect::HttpConnector},
        proxy::matcher::Matcher,
    },
    rt::{TokioExecutor, TokioTimer},
};
use tokio::time::timeout;
use tower_http::timeout::TimeoutBody;
use url::{Position, Url};

use crate::{
    SetupError,
    client::{CONNECT_TIMEOUT, POOL_IDLE, causes, client, describe},
};

/// reqwest's defaults, which notice a vanished server in about a minute.
const KEEPALIVE: Duration = Duration::from_secs(15);
const KEEPALIVE_PROBES: u32 = 3;

type Answer = http::Response<UnsyncBoxBody<Bytes, io::Error>>;

/// How one server is reached.
pub enum Way {
    Bare { host: HeaderValue },
    Full,
}

impl Way {
    pub fn to(url: &Url) -> Self {
        let is_direct = |uri: Uri| Matcher::from_system().intercept(&uri).is_none();
        let is_bare = url.scheme() == "http" && url.as_str().parse().is_ok_and(is_direct);
        match url[Position::BeforeHost..Position::AfterPort].parse() {
            Ok(host) if is_bare => Self::Bare { host },
            _ => Self::Full,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Breakdown {
    /// The server has seen nothing of the request.
    Unreachable,
    TimedOut,
    BrokeOff,
}

pub struct Transport {
    bare: Client<HttpConnector, reqwest::Body>,
    full: reqwest::Client,
    silence: Duration,
}

impl Transport {
    /// `silence` bounds the wait for an answer's head, and for each piece of its body.
    pub fn new(silence: Duration) -> Result<Self, SetupError> {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
        connector.set_keepalive(Some(KEEPALIVE));
        connector.set_keepalive_interval(Some(KEEPALIVE));
        connector.set_keepalive_retries(Some(KEEPALIVE_PROBES));
        let bare = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(POOL_IDLE)
            .build(connector);
        let full = client(None)?.read_timeout(silence).build();
        Ok(Self { bare, full: full.map_err(|error| SetupError(describe(error)))?, silence })
    }

    /// A failure comes with its causes, which never hold the URL.
    pub async fn send(
        &self,
        way: &Way,
        request: reqwest::Request,
    ) -> Result<Answer, (Breakdown, String)> {
        match way {
            Way::Bare { host } => self.send_bare(host, request).await,
            Way::Full => Box::pin(self.send_full(request)).await,
        }
    }

    async fn send_bare(
        &self,
        host: &HeaderValue,
        request: reqwest::Request,
    ) -> Result<Answer, (Breakdown, String)> {
        let mut request = http::Request::try_from(request)
            .map_err(|why| (Breakdown::Unreachable, describe(why)))?;
        request.headers_mut().entry(header::HOST).or_insert_with(|| host.clone());
        match timeout(self.silence, self.bare.request(request)).await {
            Ok(Ok(answer)) => Ok(answer.map(|body| {
                TimeoutBody::new(self.silence, body).map_err(io::Error::other).boxed_unsync()
            })),
            Ok(Err(why)) if why.is_connect() => Err((Breakdown::Unreachable, causes(&why))),
            Ok(Err(why)) => Err((Breakdown::BrokeOff, causes(&why))),
            Err(why) => Err((Breakdown::TimedOut, causes(&why))),
        }
    }

    async fn send_full(&self, request: reqwest::Request) -> Result<Answer, (Breakdown, String)> {
        match self.full.execute(request).await {
            Ok(answer) => Ok(http::Response::from(answer)
                .map(|body| body.map_err(io::Error::other).boxed_unsync())),
            Err(why) if why.is_connect() => Err((Breakdown::Unreachable, describe(why))),
            Err(why) if why.is_timeout() => Err((Breakdown::TimedOut, describe(why))),
            Err(why) => Err((Breakdown::BrokeOff, describe(why))),
        }
    }
}
