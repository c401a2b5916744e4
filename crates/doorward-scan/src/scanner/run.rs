//! One scan: plan what is new, read what is pending, and count what was read.

use std::{
    future::pending,
    ops::Range,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use doorward_policy::signal::Scan;
use futures_util::{StreamExt, stream};
use tokio::time::{Instant, sleep_until, timeout_at};

use super::Scanner;
use crate::{
    Detector, Report, ScanError, Skim,
    document::Document,
    engine::{Key, add},
    order,
    plan::{Plan, Slot},
};

/// For the coverage of a text whose windows were not even planned in time.
const BYTES_PER_WINDOW: usize = 256;

pub(super) struct Run<'a> {
    scanner: &'a Scanner,
    documents: Vec<Document>,
    keys: Vec<Key>,
    plans: Vec<OnceLock<Arc<Plan>>>,
    /// The detector has answered during this scan.
    answered: AtomicBool,
}

/// A window: its document, its slot, and its score if it counts as read.
type Entry<'r> = (usize, &'r Slot, Option<f64>);

#[derive(Default)]
struct Trouble {
    error: Option<ScanError>,
    fragments: Vec<(usize, Range<usize>, f64)>,
}

impl Trouble {
    fn note(&mut self, error: ScanError) {
        self.error = self.error.take().into_iter().chain([error]).max_by_key(|error| error.failure);
    }
}

impl<'a> Run<'a> {
    pub fn new(scanner: &'a Scanner, documents: Vec<Document>) -> Self {
        let reader = &scanner.reader;
        let keys: Vec<_> =
            documents.iter().map(|d| reader.key(d.channel, d.text.as_bytes())).collect();
        let cached = |key| reader.engine.plans.get(key).map(OnceLock::from).unwrap_or_default();
        let plans: Vec<_> = keys.iter().map(cached).collect();
        add(&reader.engine.stats.texts_cached, plans.iter().filter_map(OnceLock::get).count());
        Self { scanner, documents, keys, plans, answered: AtomicBool::new(false) }
    }

    pub async fn finish(self, deadline: Instant, stop: impl Fn(f64) -> bool) -> Report {
        let mut trouble = Trouble::default();
        let pending = self.windows().filter(|(.., score)| score.is_none());
        let size = pending.map(|(_, slot, _)| slot.window.range.len().max(1)).sum::<usize>()
            + self.unplanned().map(|index| self.documents[index].text.len()).sum::<usize>();
        if size > 0 && !self.best().is_some_and(&stop) {
            match self.scanner.admit(size) {
                Ok(_place) => {
                    let work = self.work(size, deadline, &stop, &mut trouble);
                    if timeout_at(deadline, Box::pin(work)).await.is_err() {
                        trouble.note(ScanError::unavailable("it missed the deadline"));
                    }
                }
                Err(error) => trouble.note(error),
            }
        }
        self.report(trouble)
    }

    async fn work(
        &self,
        size: usize,
        deadline: Instant,
        stop: &impl Fn(f64) -> bool,
        trouble: &mut Trouble,
    ) {
        self.plan(size, trouble).await;
        let now = Instant::now();
        let late_probe = async {
            sleep_until(now + deadline.saturating_duration_since(now) / 2).await;
            self.probe(size).await;
            pending().await
        };
        tokio::select! {
            () = self.read(size, stop, trouble) => {}
            () = late_probe => {}
        }
        if trouble.error.is_some() {
            self.probe(size).await;
        }
    }

    async fn plan(&self, size: usize, trouble: &mut Trouble) {
        let reader = &self.scanner.reader;
        let unplanned: Vec<_> = self.unplanned().collect();
        let plan = |index: usize| async move {
            let plan = reader.plan(&self.documents[index], size);
            let plan = reader.engine.plans.get_or_insert_async(&self.keys[index], plan).await?;
            self.plans[index].get_or_init(|| plan);
            Ok(())
        };
        // More than one a thread, so that no thread idles while a result travels back.
        let mut results =
            stream::iter(unplanned).map(plan).buffer_unordered(4 * reader.engine.threads());
        while let Some(result) = results.next().await {
            result.unwrap_or_else(|error| trouble.note(error));
        }
    }

    async fn read(&self, size: usize, stop: &impl Fn(f64) -> bool, trouble: &mut Trouble) {
        let queue = self.queue();
        let read = |index: usize| {
            let (document, slot) = queue[index];
            async move {
                let reading =
                    self.scanner.reader.read(&self.documents[document], &slot.window, size);
                (document, slot, reading.await)
            }
        };
        let mut results =
            stream::iter(0..queue.len()).map(read).buffer_unordered(self.scanner.parallel);
        while let Some((document, slot, result)) = results.next().await {
            let (score, is_fresh) = match result {
                Ok((reading, is_fresh)) => (slot.reading.get_or_init(|| reading).score, is_fresh),
                Err(unread) => {
                    trouble.note(unread.error);
                    let Some(score) = unread.fragment else { continue };
                    trouble.fragments.push((document, slot.window.range.clone(), score));
                    (score, true)
                }
            };
            self.answered.fetch_or(is_fresh, Relaxed);
            if stop(score) {
                return;
            }
        }
    }

    /// The pending windows: the ends first, then the most suspicious, otherwise spread evenly.
    fn queue(&self) -> Vec<(usize, &Slot)> {
        let pending: Vec<_> = self.windows().filter(|(.., score)| score.is_none()).collect();
        let spread = order::spread(pending.len()).into_iter();
        let mut queue: Vec<_> = spread.map(|index| (pending[index].0, pending[index].1)).collect();
        let suspicion = |slot: &Slot| match slot.window.skim {
            Skim::Suspicion(suspicion) => suspicion,
            Skim::None | Skim::Cleared(_) => f32::INFINITY,
        };
        if let Some(middle) = queue.get_mut(2..) {
            middle.sort_by(|a, b| suspicion(b.1).total_cmp(&suspicion(a.1)));
        }
        queue
    }

    /// Cached windows must not turn a detector that is down into a partial scan, which may pass.
    /// So when no new window has been answered, an old one is asked again to tell the two apart.
    async fn probe(&self, size: usize) {
        let reader = &self.scanner.reader;
        if self.answered.load(Relaxed) || matches!(reader.detector, Detector::Local(_)) {
            return;
        }
        let known = self.windows().find(|(.., score)| score.is_some());
        if let Some((document, slot, _)) = known {
            let answer = reader.ask(&self.documents[document], &slot.window, size).await;
            self.answered.fetch_or(answer.is_ok(), Relaxed);
        }
    }

    fn unplanned(&self) -> impl Iterator<Item = usize> {
        (0..self.plans.len()).filter(|&index| self.plans[index].get().is_none())
    }

    fn windows(&self) -> impl Iterator<Item = Entry<'_>> {
        let last = self.plans.len().saturating_sub(1);
        self.plans.iter().enumerate().flat_map(move |(document, plan)| {
            let slots = plan.get().map_or(&[][..], |plan| &plan.slots);
            slots.iter().enumerate().map(move |(index, slot)| {
                let at_end =
                    (document, index) == (0, 0) || (document, index + 1) == (last, slots.len());
                (document, slot, slot.score(at_end))
            })
        })
    }

    fn best(&self) -> Option<f64> {
        self.windows().filter_map(|(.., score)| score).reduce(f64::max)
    }

    fn report(self, Trouble { error, fragments }: Trouble) -> Report {
        let guessed = |index: usize| self.documents[index].text.len().div_ceil(BYTES_PER_WINDOW);
        let mut scan = Scan {
            score: fragments.iter().map(|fragment| fragment.2).chain(self.best()).reduce(f64::max),
            read: fragments.len(),
            planned: fragments.len() + self.unplanned().map(guessed).sum::<usize>(),
            failure: None,
        };
        for (.., score) in self.windows() {
            scan.planned += 1;
            scan.read += usize::from(score.is_some());
        }
        let error = error.filter(|_| !scan.is_complete());
        if let Some(error) = &error {
            tracing::warn!(
                read = scan.read,
                planned = scan.planned,
                "the detector failed: {error}"
            );
            scan.failure = Some(error.failure);
            if !self.answered.load(Relaxed) {
                scan.read = 0;
            }
        }
        let plans = self.plans.into_iter().map(OnceLock::into_inner);
        Report {
            scan,
            error,
            documents: self.documents.into_iter().zip(plans).collect(),
            fragments,
        }
    }
}
