//! The latest verdicts and a histogram of all scores, for the console. Nothing that a caller wrote
//! is kept: not even the model's name.

use std::{
    collections::VecDeque,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, SystemTime},
};

use doorward_guard::{SignalView, Verdict};
use serde::Serialize;
use serde_json::{Value, json};

const CAPACITY: usize = 200;
/// Of equal width, from 0 to 1.
const BINS: usize = 20;
/// A request's id may come from its backend.
const MAX_ID_BYTES: usize = 128;

#[derive(Default)]
pub(crate) struct Recent(Mutex<State>);

#[derive(Clone, Default, Serialize)]
struct State {
    /// Since the start, as is the histogram.
    total: u64,
    /// Newest first.
    verdicts: VecDeque<Entry>,
    histogram: [Bin; BINS],
}

#[derive(Clone, Copy, Default, Serialize)]
struct Bin {
    clean: u64,
    flagged: u64,
}

#[derive(Clone, Serialize)]
struct Entry {
    unix_ms: u64,
    request_id: String,
    recipe: String,
    decision: Option<String>,
    action: &'static str,
    enforced: bool,
    guard_ms: f64,
    signal: Option<Signal>,
}

/// The rule that says most about a request: one that matched if any did, with the highest score.
#[derive(Clone, Serialize)]
struct Signal {
    name: String,
    match_type: Option<&'static str>,
    score: Option<f64>,
    threshold: f64,
    /// The id of its first passage.
    passage: Option<String>,
}

impl Recent {
    pub fn record(&self, verdict: &Verdict, request_id: &str, took: Duration) {
        let entry = Entry {
            unix_ms: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64,
            request_id: request_id[..request_id.floor_char_boundary(MAX_ID_BYTES)].into(),
            recipe: verdict.recipe.name.clone(),
            decision: verdict.decision().map(|decision| decision.name.clone()),
            action: verdict.action_name(),
            enforced: verdict.is_enforced,
            guard_ms: took.as_micros() as f64 / 1000.0,
            signal: Signal::foremost(verdict),
        };
        let mut state = self.state();
        state.total += 1;
        if let Some(Signal { score: Some(score), match_type, .. }) = entry.signal {
            let bin = &mut state.histogram[((score * BINS as f64) as usize).min(BINS - 1)];
            *if match_type.is_some() { &mut bin.flagged } else { &mut bin.clean } += 1;
        }
        state.verdicts.truncate(CAPACITY - 1);
        state.verdicts.push_front(entry);
    }

    pub fn report(&self) -> Value {
        // Requests wait for the copy, and not for the slower serialising.
        let state = self.state().clone();
        json!(state)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Signal {
    fn foremost(verdict: &Verdict) -> Option<Self> {
        let score = |signal: &SignalView| signal.score.unwrap_or(-1.0);
        // `min_by` keeps the first of equals, which is the rule that the policy lists first.
        let signal = (verdict.signals().into_iter())
            .min_by(|a, b| b.matched.cmp(&a.matched).then(score(b).total_cmp(&score(a))))?;
        Some(Self {
            name: signal.name.into(),
            match_type: signal.match_type,
            score: signal.score,
            threshold: signal.threshold,
            passage: signal.spans.first().map(|span| span.id.clone()),
        })
    }
}
