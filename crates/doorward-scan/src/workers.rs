//! The threads that run in-process models, away from the async ones.
//!
//! Short scans have a lane of their own, so the operating system lets them in at once even while
//! every core is busy with a long one. Within a lane the smallest scan goes first, and work whose
//! caller has left is dropped. A scan keeps only a few jobs queued, and the scanner bounds the
//! number of scans.

use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    thread,
};

use tokio::sync::oneshot;

use crate::ScanError;

/// A scan of up to this many new bytes is short.
pub(crate) const SHORT_SCAN: usize = 4096;

type Job = Box<dyn FnOnce(&Lane) + Send>;

pub(crate) struct Workers {
    /// For short scans, and for long ones.
    lanes: [Arc<Lane>; 2],
    pub threads: usize,
}

#[derive(Default)]
struct Lane {
    queue: Mutex<Queue>,
    ready: Condvar,
}

#[derive(Default)]
struct Queue {
    /// By the size of their scan, then by arrival.
    jobs: BTreeMap<(usize, u64), Job>,
    arrivals: u64,
    closed: bool,
}

/// Lets long work give way.
pub struct Pace<'a> {
    /// Absent outside a worker.
    job: Option<(&'a Lane, usize, &'a dyn Fn() -> bool)>,
}

impl Pace<'_> {
    /// For calling a model directly.
    pub fn unhurried() -> Self {
        Self { job: None }
    }

    /// Runs the waiting jobs of much smaller scans, and fails if nobody wants this job's result.
    pub fn pause(&self) -> Result<(), ScanError> {
        let Some((lane, size, is_abandoned)) = self.job else { return Ok(()) };
        // Halving the size at each level bounds the nesting.
        while !is_abandoned() {
            let Some(job) = lane.take_under(size / 2) else { return Ok(()) };
            job(lane);
        }
        Err(ScanError::unavailable("the caller has left"))
    }
}

impl Lane {
    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take_under(&self, size: usize) -> Option<Job> {
        self.lock().jobs.first_entry().filter(|job| job.key().0 < size).map(|job| job.remove())
    }

    fn next(&self) -> Option<Job> {
        let idle = |queue: &mut Queue| queue.jobs.is_empty() && !queue.closed;
        let queue = self.ready.wait_while(self.lock(), idle);
        queue.unwrap_or_else(PoisonError::into_inner).jobs.pop_first().map(|(_, job)| job)
    }
}

impl Workers {
    pub fn new(threads: usize) -> Self {
        let lanes: [Arc<Lane>; 2] = Default::default();
        for lane in lanes.iter().cycle().take(2 * threads) {
            let lane = lane.clone();
            thread::spawn(move || {
                while let Some(job) = lane.next() {
                    job(&lane);
                }
            });
        }
        Self { lanes, threads }
    }

    /// Runs `work` for a scan of `size` bytes.
    pub async fn run<T: Send + 'static>(
        &self,
        size: usize,
        work: impl FnOnce(&Pace) -> Result<T, ScanError> + Send + 'static,
    ) -> Result<T, ScanError> {
        let (sender, receiver) = oneshot::channel();
        let job: Job = Box::new(move |lane| {
            if sender.is_closed() {
                return;
            }
            let pace = Pace { job: Some((lane, size, &|| sender.is_closed())) };
            if let Ok(result) = catch_unwind(AssertUnwindSafe(|| work(&pace))) {
                let _ = sender.send(result);
            }
        });
        let lane = &self.lanes[usize::from(size > SHORT_SCAN)];
        {
            let mut queue = lane.lock();
            queue.arrivals += 1;
            let key = (size, queue.arrivals);
            queue.jobs.insert(key, job);
        }
        lane.ready.notify_one();
        receiver.await.unwrap_or_else(|_| Err(ScanError::unavailable("the detector crashed")))
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        for lane in &self.lanes {
            lane.lock().closed = true;
            lane.ready.notify_all();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn smaller_scans_overtake_and_abandoned_work_is_dropped() {
        let workers = Workers::new(1);
        let (log, logged) = mpsc::channel();
        let (release, released) = mpsc::channel();
        let (start, started) = mpsc::channel();
        let note = |size: usize| {
            let log = log.clone();
            Box::pin(workers.run(size, move |_| log.send(size).map_err(ScanError::unavailable)))
        };
        let huge_log = log.clone();
        let mut huge = Box::pin(workers.run(1 << 20, move |pace| {
            start.send(()).unwrap();
            released.recv().unwrap();
            pace.pause()?;
            huge_log.send(1 << 20).map_err(ScanError::unavailable)
        }));
        assert!((&mut huge).now_or_never().is_none());
        started.recv().unwrap();

        let mut waiting = [note(900_000), note(20_000), note(10_000)];
        assert!(waiting.iter_mut().all(|job| job.now_or_never().is_none()));
        assert!(note(15_000).now_or_never().is_none());
        note(100).await.unwrap();
        release.send(()).unwrap();
        huge.await.unwrap();
        futures_util::future::try_join_all(waiting).await.unwrap();
        assert_eq!(logged.try_iter().collect::<Vec<_>>(), [100, 10_000, 20_000, 1 << 20, 900_000]);
    }

    #[tokio::test]
    async fn a_crash_is_a_failure_and_the_worker_lives_on() {
        let workers = Workers::new(1);
        assert!(workers.run::<()>(1, |_| panic!("a broken model")).await.is_err());
        assert_eq!(workers.run(1, |_| Ok(7)).await.unwrap(), 7);
    }
}
