//! Holding a streamed answer until it has been judged. Until then only heartbeats leave.

use std::{convert::Infallible, future::pending, pin::pin, time::Duration};

use bytes::Bytes;
use doorward_wire::{AnswerError, ApiError, HeldStream};
use futures_util::{FutureExt, StreamExt, future::Fuse, future::FusedFuture, stream};
use http::{HeaderMap, HeaderValue, header};
use http_body_util::BodyExt;
use tokio::{
    sync::mpsc,
    time::{Instant, Interval, MissedTickBehavior, interval_at},
};

use super::{answer::cut_off, backend::as_decoded};
use crate::{
    exchange::Exchange,
    respond::{self, Body, Path, Response, error},
};

/// The headers wait for the first one, so a quicker answer still gets its warnings in them.
const HEARTBEAT: Duration = Duration::from_secs(3);
/// Reading ahead starts again after this many new bytes, and after a sixteenth of the text so far,
/// which keeps its total cost linear.
const READ_AHEAD: usize = 256;

/// Bytes for the client, with the verdict's headers in case they are the first.
type Output = (Bytes, HeaderMap);

pub(super) async fn hold(exchange: Exchange, answer: Response) -> Response {
    let (mut head, body) = answer.into_parts();
    let protocol = exchange.protocol;
    let (sender, mut outputs) = mpsc::channel(1);
    tokio::spawn(async move {
        let _held = exchange.gateway.metrics.holding();
        tokio::select! {
            last = judge(exchange, body, &sender) => drop(sender.send(last).await),
            () = sender.closed() => {}
        }
    });
    let Some((first, headers)) = outputs.recv().await else {
        return respond::failure(cut_off(), protocol);
    };
    as_decoded(&mut head.headers);
    head.headers
        .entry(header::CONTENT_TYPE)
        .or_insert(HeaderValue::from_static("text/event-stream"));
    head.headers.extend(headers);
    let later = stream::poll_fn(move |context| outputs.poll_recv(context)).map(|(bytes, _)| bytes);
    Response::from_parts(head, respond::streamed(stream::iter([first]).chain(later).map(Ok)))
}

/// Gives the stream's last output: all of the answer, or an error.
async fn judge(mut exchange: Exchange, body: Body, client: &mpsc::Sender<Output>) -> Output {
    let snapshot = exchange.snapshot.clone();
    let limits = snapshot.guard.policy.limits;
    let mut charge = exchange.gateway.budget.charge(&limits);
    let mut held = HeldStream::new(exchange.protocol, limits.max_held_bytes);
    let mut heart = Heart::new(client, headers(&exchange, Path::Upstream));
    let (mut chunks, mut ahead, mut read_so_far) =
        (body.into_data_stream(), pin!(Fuse::terminated()), 0);

    let arrived = loop {
        if ahead.is_terminated()
            && held.text_len() >= read_so_far + READ_AHEAD.max(read_so_far / 16)
        {
            read_so_far = held.text_len();
            ahead.set(snapshot.guard.read_ahead(&exchange.verdict, held.texts()).fuse());
        }
        tokio::select! {
            chunk = chunks.next() => {
                let Some(Ok(chunk)) = chunk else { break Ok(()) };
                if let Err(error) = charge.grow(chunk.len()).and_then(|()| held.push(&chunk).map_err(too_large)) {
                    break Err(error);
                }
            }
            () = &mut ahead, if !ahead.is_terminated() => {}
            // A backend may keep its connection open after the last event.
            () = heart.due() => if held.is_complete() { break Ok(()) } else { heart.beat(&mut held) },
        }
    };
    let texts = arrived.and_then(|()| match held.finish() {
        Ok(()) => Ok(Some(held.texts())),
        Err(AnswerError::Unreadable(_)) => Ok(None),
        Err(_) => Err(cut_off()),
    });
    let broken = texts.as_ref().err().cloned();
    let ruling = tokio::select! {
        ruling = exchange.judge_answer(texts.ok().flatten()) => ruling,
        never = heart.keep_beating(&mut held) => match never {},
        // The window that it is reading now is one that the judge waits for.
        never = async { if !ahead.is_terminated() { ahead.await }; pending::<Infallible>().await } => match never {},
    };
    match broken.map_or(ruling, Err) {
        Ok(note) => (held.release(note), headers(&exchange, Path::Upstream)),
        Err(error) => (held.fail(&error), headers(&exchange, Path::of(&error))),
    }
}

fn headers(exchange: &Exchange, path: Path) -> HeaderMap {
    let mut headers = HeaderMap::new();
    exchange.stamp(&mut headers, path);
    headers
}

fn too_large(why: AnswerError) -> ApiError {
    error(502, "response_too_large", format!("Nothing was released: {why}."))
}

struct Heart<'a> {
    client: &'a mpsc::Sender<Output>,
    clock: Interval,
    headers: HeaderMap,
}

impl<'a> Heart<'a> {
    fn new(client: &'a mpsc::Sender<Output>, headers: HeaderMap) -> Self {
        let mut clock = interval_at(Instant::now() + HEARTBEAT, HEARTBEAT);
        clock.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Self { client, clock, headers }
    }

    async fn due(&mut self) {
        self.clock.tick().await;
    }

    /// A client that has not taken the last heartbeat needs no other.
    fn beat(&mut self, held: &mut HeldStream) {
        if let Ok(place) = self.client.try_reserve() {
            place.send((held.heartbeat(), std::mem::take(&mut self.headers)));
        }
    }

    async fn keep_beating(&mut self, held: &mut HeldStream) -> Infallible {
        loop {
            self.due().await;
            self.beat(held);
        }
    }
}
