//! One judged request, from its verdict to its line in the audit log.

use std::{
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use doorward_guard::{Action, Mode, Verdict};
use doorward_policy::{evidence::Conversation, plugin::Ruling};
use doorward_wire::{ApiError, Protocol, Request};
use http::HeaderMap;
use tokio::sync::watch;

use crate::{
    Gateway, Snapshot,
    respond::{
        self, Path, REQUEST_ID, Response, SELECTED_DECISION, SELECTED_MODEL, SELECTED_RECIPE,
        WARNINGS, error, header_text,
    },
    route::Guarded,
};

/// At the head of an answer that a guard annotates with `details`.
const FLAGGED_NOTE: &str =
    "[Security notice: this answer was flagged, and may contain injected instructions.]";
const UNCHECKED_NOTE: &str =
    "[Security notice: this answer could not be checked for injected instructions.]";

/// It is recorded when it is dropped, so that no way out of a request skips the log.
pub(crate) struct Exchange {
    pub gateway: Arc<Gateway>,
    pub snapshot: Arc<Snapshot>,
    pub protocol: Protocol,
    pub verdict: Verdict,
    /// The backend's, once it has sent one.
    pub id: String,
    /// Time spent judging.
    took: Duration,
    _work: watch::Receiver<()>,
}

impl Exchange {
    pub async fn judge(
        gateway: Arc<Gateway>,
        snapshot: Arc<Snapshot>,
        protocol: Protocol,
        conversation: &Conversation,
        model: Option<&str>,
        mode: Mode,
    ) -> Self {
        let (start, _work) = (Instant::now(), gateway.work());
        let verdict = snapshot.guard.judge(conversation, model, gateway.mode(mode)).await;
        Self {
            gateway,
            snapshot,
            protocol,
            verdict,
            id: respond::new_request_id(),
            took: start.elapsed(),
            _work,
        }
    }

    /// Our own response, if the request is not to be forwarded.
    pub fn refusal(&self, request: &Request, route: Guarded) -> Option<Response> {
        match (self.verdict.action(), route) {
            (Action::Forward, _) if request.background() && self.verdict.holds_answer() => {
                let message = "A background response cannot be checked by the response guard: leave out `background`.";
                Some(self.failure(error(400, "background_not_guarded", message)))
            }
            (Action::Forward, _) => None,
            (Action::Refuse(error), _) => Some(self.failure(error.clone())),
            (Action::Respond(message), Guarded::Generate(_)) => {
                let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
                let reply = request.canned(message, now);
                let mut response = respond::ok(reply.content_type, reply.body);
                self.stamp(response.headers_mut(), Path::FastResponse);
                Some(response)
            }
            (Action::Respond(message), _) => {
                Some(self.failure(error(400, "request_blocked", message)))
            }
        }
    }

    /// Judges an answer's texts, or `None` for one that could not be read. Unless the answer is
    /// blocked, gives the note that goes at its head.
    pub async fn judge_answer(
        &mut self,
        texts: Option<Vec<Arc<str>>>,
    ) -> Result<Option<&'static str>, ApiError> {
        let start = Instant::now();
        let ruling = self.snapshot.guard.judge_answer(&mut self.verdict, texts).await;
        self.took += start.elapsed();
        let blocked = |message| Err(error(403, "response_blocked", message));
        match ruling {
            Ruling { block: true, flagged: true, .. } => {
                blocked("The model's answer was blocked by the security policy.")
            }
            Ruling { block: true, .. } => {
                blocked("The model's answer was blocked, because it could not be checked.")
            }
            Ruling { note, flagged, .. } => {
                Ok(note.then_some(if flagged { FLAGGED_NOTE } else { UNCHECKED_NOTE }))
            }
        }
    }

    pub fn failure(&self, error: ApiError) -> Response {
        let path = Path::of(&error);
        let mut response = respond::failure(error, self.protocol);
        self.stamp(response.headers_mut(), path);
        response
    }

    /// Adds the verdict's headers. None of them carries a score.
    pub fn stamp(&self, headers: &mut HeaderMap, path: Path) {
        let verdict = &self.verdict;
        let warnings: Vec<_> = verdict.warnings.iter().map(|warning| warning.code()).collect();
        let warnings = warnings.join(",");
        path.stamp(headers);
        headers.entry(REQUEST_ID).or_insert_with(|| header_text(&self.id));
        for (name, value) in [
            (SELECTED_RECIPE, Some(&*verdict.recipe.name)),
            (SELECTED_DECISION, verdict.decision().map(|decision| &*decision.name)),
            (
                SELECTED_MODEL,
                verdict.model.as_deref().filter(|_| matches!(verdict.action(), Action::Forward)),
            ),
            (WARNINGS, Some(&*warnings).filter(|codes| !codes.is_empty())),
        ] {
            if let Some(value) = value {
                headers.insert(name, header_text(value));
            }
        }
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        self.gateway.record(&self.verdict, &self.id, self.took);
    }
}
