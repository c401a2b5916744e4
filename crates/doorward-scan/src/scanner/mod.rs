//! A deployment, ready to be asked about evidence.

mod run;

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use doorward_policy::{
    config::Stage,
    deployment::{Deployment, REMOTE_WINDOW},
    evidence::{Channel, Conversation},
    signal::{Failure, Predicate},
    turn::{self, Part},
};
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::Instant,
};

use crate::{
    Detector, Engine, Passage, Report, ScanError, document, reader::Reader, workers::SHORT_SCAN,
};
use run::Run;

const REMOTE_PARALLEL: usize = 4;
/// The deadline of a scan that no request waits for.
const UNHURRIED: Duration = Duration::from_secs(24 * 3600);

pub struct Scanner {
    reader: Reader,
    deployment: Deployment,
    parallel: usize,
    /// Places for short scans and for long ones, so that long ones cannot take them all.
    queues: [Semaphore; 2],
}

/// The verdict on one text, read whole.
#[derive(Clone, Debug, PartialEq)]
pub struct Scored {
    pub score: f64,
    pub threshold: f64,
    pub flagged: bool,
    pub passages: Vec<Passage>,
}

impl Scanner {
    pub fn new(engine: Arc<Engine>, detector: Detector, deployment: &Deployment) -> Self {
        let usual = match detector {
            Detector::Local(_) => engine.threads(),
            Detector::Remote(_) => REMOTE_PARALLEL,
        };
        Self {
            reader: Reader::new(
                engine,
                detector,
                deployment.window.or(REMOTE_WINDOW.0, REMOTE_WINDOW.1),
            ),
            deployment: deployment.clone(),
            parallel: deployment.window.max_parallel.unwrap_or(usual),
            queues: [(); 2].map(|()| Semaphore::new(deployment.max_queue)),
        }
    }

    /// Where a rule without a predicate matches.
    pub fn threshold(&self, stage: Stage) -> f64 {
        let calibrated = match &self.reader.detector {
            Detector::Local(model) => model.calibrated_threshold(),
            Detector::Remote(_) => None,
        };
        self.deployment.default_threshold(stage, calibrated)
    }

    pub fn timeout(&self) -> Duration {
        self.deployment.timeout
    }

    /// How many separate texts to score at once, so that the detector is busy but not overloaded.
    pub fn batch_size(&self) -> usize {
        let is_local = matches!(self.reader.detector, Detector::Local(_));
        self.deployment.max_queue.min(self.parallel * if is_local { 8 } else { 1 })
    }

    /// Whether each part is read by itself, so that [`scan`](Self::scan) finds the passages that
    /// [`scan_each`](Self::scan_each) would.
    pub fn reads_parts(&self) -> bool {
        matches!(&self.reader.detector, Detector::Local(model) if model.reads_parts())
    }

    /// Reads `parts` together until all is read, time is up, or `stop` likes a score.
    pub async fn scan(
        &self,
        parts: &[Part],
        deadline: Instant,
        stop: impl Fn(f64) -> bool,
    ) -> Report {
        let documents = if self.reads_parts() { document::with_seams } else { document::joined };
        Run::new(self, documents(parts)).finish(deadline, stop).await
    }

    /// Reads each part from its own start, so that its passages do not depend on its neighbours.
    pub async fn scan_each(&self, parts: &[Part], deadline: Instant) -> Report {
        Run::new(self, document::separate(parts)).finish(deadline, |_| false).await
    }

    /// Reads the settled windows of texts that are still growing, so that a later scan finds them
    /// in the cache.
    pub async fn warm(&self, parts: &[Part]) {
        let documents = if self.reads_parts() { document::separate } else { document::joined };
        for document in documents(parts) {
            let size = document.text.len();
            let Ok(_place) = self.admit(size) else { return };
            let Ok(plan) = self.reader.plan(&document, size).await else { return };
            let settled = &plan.slots[..plan.slots.len().saturating_sub(1)];
            for (index, slot) in settled.iter().enumerate() {
                if slot.score(index == 0).is_none()
                    && self.reader.read(&document, &slot.window, size).await.is_err()
                {
                    return;
                }
            }
        }
    }

    /// Scores all of one text, or fails. Only a remote detector gets a deadline.
    pub async fn score(&self, text: Arc<str>, channel: Channel) -> Result<Scored, ScanError> {
        let is_local = matches!(self.reader.detector, Detector::Local(_));
        self.score_within(text, channel, if is_local { UNHURRIED } else { self.timeout() }).await
    }

    pub async fn score_within(
        &self,
        text: Arc<str>,
        channel: Channel,
        timeout: Duration,
    ) -> Result<Scored, ScanError> {
        let parts = turn::parts(&Conversation::single(channel, text), |_| false);
        let report = self.scan(&parts, Instant::now() + timeout, |_| false).await;
        if let Some(error) = report.error {
            return Err(error);
        }
        let threshold = self.threshold(Stage::Request);
        let predicate = Predicate::at_least(threshold);
        Ok(Scored {
            score: report.scan.score.unwrap_or(0.0),
            threshold,
            flagged: report.scan.score.is_some_and(|score| predicate.holds(score)),
            passages: report.passages(&predicate),
        })
    }

    fn admit(&self, size: usize) -> Result<Place<'_>, ScanError> {
        let permit = self.queues[usize::from(size > SHORT_SCAN)].try_acquire();
        let permit =
            permit.map_err(|_| ScanError::new(Failure::Overloaded, "its queue is full"))?;
        self.reader.engine.stats.scans_waiting.fetch_add(1, Ordering::Relaxed);
        Ok(Place { _permit: permit, engine: &self.reader.engine })
    }
}

/// A scan's place in the queue.
struct Place<'a> {
    _permit: SemaphorePermit<'a>,
    engine: &'a Engine,
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.engine.stats.scans_waiting.fetch_sub(1, Ordering::Relaxed);
    }
}
