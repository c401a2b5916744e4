//! What all listeners share for the life of the process.

use std::{sync::Arc, time::Duration};

use arc_swap::ArcSwap;
use doorward_guard::{
    Mode, Verdict,
    audit::{AuditLog, Record},
};
use doorward_scan::Engine;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::{
    Snapshot,
    admin::{Metrics, Recent},
    budget::Budget,
};

/// Called with every finished verdict.
pub type Observer = Box<dyn Fn(&Verdict) + Send + Sync>;

#[derive(Default)]
pub struct Settings {
    /// Record verdicts, and act on none.
    pub monitor: bool,
    pub audit: Option<AuditLog>,
    /// Put prompt text in the audit log.
    pub excerpts: bool,
    pub observer: Option<Observer>,
}

pub struct Gateway {
    snapshot: ArcSwap<Snapshot>,
    pub(crate) settings: Settings,
    pub(crate) engine: Arc<Engine>,
    pub(crate) metrics: Metrics,
    pub(crate) recent: Recent,
    pub(crate) budget: Arc<Budget>,
    pub(crate) stopping: CancellationToken,
    /// Each piece of work that a shutdown waits for holds a receiver.
    busy: watch::Sender<()>,
}

impl Gateway {
    pub fn new(snapshot: Snapshot, engine: Arc<Engine>, settings: Settings) -> Arc<Self> {
        Arc::new(Self {
            snapshot: ArcSwap::from_pointee(snapshot),
            settings,
            engine,
            metrics: Metrics::new(),
            recent: Recent::default(),
            budget: Budget::new(),
            stopping: CancellationToken::new(),
            busy: watch::Sender::new(()),
        })
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.snapshot.load_full()
    }

    /// Requests in flight keep the snapshot that they started with.
    pub fn reload(&self, snapshot: Snapshot) {
        self.snapshot.store(Arc::new(snapshot));
    }

    /// Stops accepting, and waits until every request in flight is answered and recorded.
    pub async fn shut_down(&self) {
        self.stopping.cancel();
        self.busy.closed().await;
        if let Some(audit) = &self.settings.audit {
            tokio::task::block_in_place(|| audit.flush());
        }
    }

    /// Delays a shutdown for as long as it lives.
    pub(crate) fn work(&self) -> watch::Receiver<()> {
        self.busy.subscribe()
    }

    pub(crate) fn mode(&self, enforcing: Mode) -> Mode {
        if self.settings.monitor { Mode::Monitor } else { enforcing }
    }

    pub(crate) fn record(&self, verdict: &Verdict, request_id: &str, took: Duration) {
        self.metrics.record(verdict, took);
        self.recent.record(verdict, request_id, took);
        if let Some(audit) = &self.settings.audit {
            audit.write(&Record::new(verdict, request_id, took, self.settings.excerpts));
        }
        if let Some(observer) = &self.settings.observer {
            observer(verdict);
        }
        let action = verdict.action_name();
        if action != "forward" {
            let (recipe, decision) = (&verdict.recipe.name, verdict.decision().map(|d| &d.name));
            let passages: Vec<_> = verdict.redacted.iter().take(8).map(|span| &span.id).collect();
            tracing::info!(
                request_id,
                recipe,
                decision,
                enforced = verdict.is_enforced,
                ?passages,
                "{action}"
            );
        }
    }
}
