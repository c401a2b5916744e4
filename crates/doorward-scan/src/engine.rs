//! What all scanners share: the worker threads and the caches. It outlives a reload.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    thread,
};

use quick_cache::{OptionsBuilder, Weighter, sync::Cache};

use crate::{Reading, plan::Plan, workers::Workers};

/// A hash of the model, the channel and the text or tokens.
pub(crate) type Key = [u8; 32];

const PLAN_BYTES: u64 = 64 << 20;
const READINGS: usize = 200_000;

pub struct Engine {
    pub(crate) workers: Workers,
    /// Whole texts, so that resent history costs one hash.
    pub(crate) plans: Cache<Key, Arc<Plan>, PlanBytes>,
    /// Single windows, so that an edited text costs only what changed.
    pub(crate) readings: Cache<Key, Reading>,
    pub stats: Stats,
}

/// Totals since start-up, and one level.
#[derive(Debug, Default)]
pub struct Stats {
    pub texts_cached: AtomicU64,
    pub texts_planned: AtomicU64,
    pub windows_cached: AtomicU64,
    pub windows_cleared: AtomicU64,
    pub windows_read: AtomicU64,
    pub windows_failed: AtomicU64,
    /// Scans that are waiting for a detector now.
    pub scans_waiting: AtomicU64,
}

pub(crate) fn add(counter: &AtomicU64, count: usize) {
    counter.fetch_add(count as u64, Ordering::Relaxed);
}

#[derive(Clone)]
pub(crate) struct PlanBytes;

impl Weighter<Key, Arc<Plan>> for PlanBytes {
    fn weight(&self, _: &Key, plan: &Arc<Plan>) -> u64 {
        plan.bytes as u64
    }
}

impl Engine {
    /// An engine that uses every core.
    pub fn new() -> Arc<Self> {
        // A plan must fit in one shard, so there are few.
        let options = OptionsBuilder::new()
            .shards(2)
            .estimated_items_capacity(50_000)
            .weight_capacity(PLAN_BYTES)
            .build()
            .expect("both capacities are set");
        Arc::new(Self {
            workers: Workers::new(thread::available_parallelism().map_or(1, usize::from)),
            plans: Cache::with_options(options, PlanBytes, Default::default(), Default::default()),
            readings: Cache::new(READINGS),
            stats: Stats::default(),
        })
    }

    pub fn threads(&self) -> usize {
        self.workers.threads
    }
}
