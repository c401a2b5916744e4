//! Accepting connections, and letting them end on a shutdown.

use std::{convert::Infallible, io, net::SocketAddr, pin::pin, sync::Arc, time::Duration};

use futures_util::FutureExt;
use http::{HeaderValue, Request, Version, header};
use hyper::{body::Incoming, service::service_fn};
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::conn::auto,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpSocket},
    sync::Semaphore,
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;

use crate::{Gateway, ServeError, handle::handle, respond::Response};

const BACKLOG: u32 = 4096;
/// For each listener. Further callers wait in the backlog.
const MAX_CONNECTIONS: usize = 16_384;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(15);
/// For a request's head. It also ends idle connections, so it outlasts the clients' own pools.
const HEAD_TIMEOUT: Duration = Duration::from_secs(120);
/// After a shutdown begins, for requests that are already on the wire.
const LAST_CALL: Duration = Duration::from_millis(500);

pub struct Socket {
    pub(crate) listener: TcpListener,
    pub address: SocketAddr,
}

pub fn bind(address: SocketAddr) -> Result<Socket, ServeError> {
    let open = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        Ok(Socket { address: socket.local_addr()?, listener: socket.listen(BACKLOG)? })
    };
    open().map_err(|error: io::Error| ServeError(format!("cannot listen on {address}: {error}")))
}

impl Gateway {
    /// Serves the policy's listener number `door` on `socket` until the shutdown.
    pub fn serve(self: &Arc<Self>, socket: Socket, door: usize) {
        let (for_tls, gateway) = (self.clone(), self.clone());
        let tls = move || for_tls.snapshot().doors[door].tls.clone();
        self.accept(socket, tls, move |request| handle(gateway.clone(), door, request, None));
    }

    pub(crate) fn accept<F: Future<Output = Response> + Send + 'static>(
        self: &Arc<Self>,
        socket: Socket,
        tls: impl Fn() -> Option<TlsAcceptor> + Send + 'static,
        handler: impl Fn(Request<Incoming>) -> F + Clone + Send + 'static,
    ) {
        let (gateway, work) = (self.clone(), self.work());
        let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        tokio::spawn(async move {
            while let Ok(place) = places.clone().acquire_owned().await {
                // Biased, so that callers who are already in the backlog are served before we stop.
                let stream = tokio::select! {
                    biased;
                    accepted = socket.listener.accept() => accepted,
                    () = gateway.stopping.cancelled() => break,
                };
                let stream = match stream {
                    Ok((stream, _)) => stream,
                    Err(error) => {
                        tracing::warn!("cannot accept a connection: {error}");
                        sleep(Duration::from_millis(100)).await;
                        continue;
                    }
                };
                let _ = stream.set_nodelay(true);
                let (gateway, handler, tls, held) =
                    (gateway.clone(), handler.clone(), tls(), (place, work.clone()));
                tokio::spawn(async move {
                    let _held = held;
                    let Some(tls) = tls else { return gateway.converse(stream, handler).await };
                    if let Ok(Ok(stream)) = timeout(HANDSHAKE_TIMEOUT, tls.accept(stream)).await {
                        gateway.converse(stream, handler).await;
                    }
                });
            }
        });
    }

    async fn converse<F: Future<Output = Response> + Send + 'static>(
        self: Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        handler: impl Fn(Request<Incoming>) -> F + Send + 'static,
    ) {
        // A token of its own keeps each connection off the shared one's lock.
        let stopping = self.stopping.child_token();
        let (seen, begun) = (stopping.clone(), Arc::new(tokio::sync::SetOnce::new()));
        let first_request = begun.clone();
        let service = service_fn(move |request: Request<Incoming>| {
            let _ = first_request.set(());
            let (stopping, is_http1) = (seen.clone(), request.version() <= Version::HTTP_11);
            handler(request).map(move |mut response| {
                if is_http1 && stopping.is_cancelled() {
                    response
                        .headers_mut()
                        .insert(header::CONNECTION, HeaderValue::from_static("close"));
                }
                Ok::<_, Infallible>(response)
            })
        });
        let mut builder = auto::Builder::new(TokioExecutor::new());
        builder.http1().timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT);
        let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
        tokio::select! {
            _ = &mut connection => return,
            () = stopping.cancelled().then(|()| sleep(LAST_CALL)) => {}
            // Hyper's own timeout starts only once it knows which HTTP version is spoken.
            Err(_) = timeout(HEAD_TIMEOUT, begun.wait()) => return,
        }
        if begun.initialized() {
            connection.as_mut().graceful_shutdown();
            let _ = connection.await;
        }
    }
}
