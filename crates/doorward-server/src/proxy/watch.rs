//! Watching a stream for a guard that cannot block: it flows untouched, and a copy is judged when
//! it ends, for the audit log and the metrics.

use doorward_wire::{AnswerError, HeldStream};
use futures_util::TryStreamExt;
use http_body_util::BodyExt;

use super::answer::relayed;
use crate::{
    budget::Charge,
    exchange::Exchange,
    respond::{Response, streamed},
};

struct Watcher {
    exchange: Option<Exchange>,
    /// Given up once it outgrows its bounds.
    copy: Option<(HeldStream, Charge)>,
}

pub(super) fn watch(exchange: Exchange, answer: Response) -> Response {
    let answer = relayed(&exchange, answer);
    let limits = &exchange.snapshot.guard.policy.limits;
    let copy = (
        HeldStream::new(exchange.protocol, limits.max_held_bytes),
        exchange.gateway.budget.charge(limits),
    );
    let mut watcher = Watcher { exchange: Some(exchange), copy: Some(copy) };
    answer.map(|body| streamed(body.into_data_stream().inspect_ok(move |chunk| watcher.see(chunk))))
}

impl Watcher {
    fn see(&mut self, chunk: &[u8]) {
        self.copy.take_if(|(held, charge)| {
            charge.grow(chunk.len()).is_err() || held.push(chunk).is_err()
        });
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let (exchange, copy) = (self.exchange.take(), self.copy.take());
        tokio::spawn(async move {
            // What the client got of a stream that was cut off is still worth a verdict.
            let (texts, _charge) = copy
                .map(|(mut held, charge)| match held.finish() {
                    Ok(()) => (Some(held.texts()), charge),
                    Err(AnswerError::CutOff) => {
                        (Some(held.texts()).filter(|texts| !texts.is_empty()), charge)
                    }
                    Err(_) => (None, charge),
                })
                .unzip();
            if let Some(mut exchange) = exchange {
                let _ = exchange.judge_answer(texts.flatten()).await;
            }
        });
    }
}
