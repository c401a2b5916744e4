//! The signals that stop the gateway or reload its policy.

use std::io;

use futures_util::{Stream, stream};
use tokio::signal::unix::{Signal, SignalKind, signal};

pub struct Signals {
    terminate: Signal,
    interrupt: Signal,
}

impl Signals {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
        })
    }

    pub async fn stop(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }

    pub fn hangups() -> io::Result<impl Stream<Item = ()> + Unpin> {
        let mut hangup = signal(SignalKind::hangup())?;
        Ok(stream::poll_fn(move |context| hangup.poll_recv(context)))
    }
}
