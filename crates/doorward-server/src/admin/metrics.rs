//! Prometheus metrics. Every label comes from the configuration or from a fixed list.

use std::{sync::atomic::Ordering, time::Duration};

use doorward_guard::Verdict;
use http::StatusCode;
use prometheus_client::{
    encoding::text::{encode_eof, encode_registry},
    metrics::{
        counter::{ConstCounter, Counter},
        family::Family,
        gauge::{ConstGauge, Gauge},
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use crate::Gateway;

type Labels<const N: usize> = [(&'static str, String); N];

pub(crate) struct Metrics {
    registry: Registry,
    responses: Family<[(&'static str, u16); 1], Counter>,
    decisions: Family<Labels<3>, Counter>,
    matches: Family<Labels<3>, Counter>,
    unknowns: Family<Labels<2>, Counter>,
    warnings: Family<[(&'static str, &'static str); 1], Counter>,
    coverage: Histogram,
    seconds: Histogram,
    held: Gauge,
}

/// Counts a held stream for as long as it lives.
pub(crate) struct Holding(Gauge);

impl Drop for Holding {
    fn drop(&mut self) {
        self.0.dec();
    }
}

impl Metrics {
    pub fn new() -> Self {
        let mut m = Self {
            registry: Registry::with_prefix("doorward"),
            responses: Family::default(),
            decisions: Family::default(),
            matches: Family::default(),
            unknowns: Family::default(),
            warnings: Family::default(),
            coverage: Histogram::new([0.0, 0.25, 0.5, 0.75, 0.9, 0.999, 1.0]),
            seconds: Histogram::new(exponential_buckets(0.00025, 2.0, 19)),
            held: Gauge::default(),
        };
        m.registry.register("responses", "Responses on the main listeners", m.responses.clone());
        m.registry.register("decisions", "Judged requests", m.decisions.clone());
        m.registry.register("matches", "Jailbreak rules that matched", m.matches.clone());
        m.registry.register(
            "unknowns",
            "Jailbreak rules that were unknown, matched or not",
            m.unknowns.clone(),
        );
        m.registry.register("warnings", "Codes in x-vsr-warnings", m.warnings.clone());
        m.registry.register(
            "scan_coverage",
            "The share of its windows that a rule read",
            m.coverage.clone(),
        );
        m.registry.register(
            "guard_seconds",
            "Time spent judging a request and its answer",
            m.seconds.clone(),
        );
        m.registry.register(
            "held_streams",
            "Streamed answers that are waiting for a verdict",
            m.held.clone(),
        );
        m
    }

    pub fn responded(&self, status: StatusCode) {
        self.responses.get_or_create(&[("status", status.as_u16())]).inc();
    }

    pub fn holding(&self) -> Holding {
        self.held.inc();
        Holding(self.held.clone())
    }

    pub fn record(&self, verdict: &Verdict, took: Duration) {
        let recipe = || ("recipe", label(&verdict.recipe.name));
        let decision =
            ("decision", label(verdict.decision().map_or("", |decision| &decision.name)));
        self.decisions
            .get_or_create(&[recipe(), decision, ("action", verdict.action_name().into())])
            .inc();
        self.seconds.observe(took.as_secs_f64());
        for warning in &verdict.warnings {
            self.warnings.get_or_create(&[("code", warning.code())]).inc();
        }
        for signal in verdict.signals() {
            self.coverage.observe(signal.coverage);
            if let Some(kind) = signal.match_type {
                self.matches
                    .get_or_create(&[recipe(), ("rule", label(signal.name)), ("type", kind.into())])
                    .inc();
            }
            if signal.unknown {
                self.unknowns.get_or_create(&[recipe(), ("rule", label(signal.name))]).inc();
            }
        }
    }
}

/// The library writes label values as they are.
fn label(name: &str) -> String {
    name.replace('\\', "\\\\").replace('"', "\\\"")
}

pub(super) fn render(gateway: &Gateway) -> String {
    let stats = &gateway.engine.stats;
    let mut now = Registry::with_prefix("doorward");
    for (name, help, counter) in [
        ("texts_cached", "Texts that were found in the cache", &stats.texts_cached),
        ("texts_planned", "Texts that were new, and were cut into windows", &stats.texts_planned),
        (
            "windows_cached",
            "Windows of new texts that were found in the cache",
            &stats.windows_cached,
        ),
        ("windows_cleared", "Windows that the skim cleared", &stats.windows_cleared),
        ("windows_read", "Windows that a detector scored", &stats.windows_read),
        ("windows_failed", "Windows that a detector failed on", &stats.windows_failed),
    ] {
        now.register(name, help, ConstCounter::new(counter.load(Ordering::Relaxed)));
    }
    let lost = gateway.settings.audit.as_ref().map_or(0, |audit| audit.lost());
    now.register(
        "audit_lines_lost",
        "Audit lines that did not reach the file",
        ConstCounter::new(lost),
    );
    let waiting = stats.scans_waiting.load(Ordering::Relaxed) as i64;
    now.register("queued_scans", "Scans that are waiting for a detector", ConstGauge::new(waiting));
    now.register(
        "buffered_bytes",
        "Bodies in memory",
        ConstGauge::new(gateway.budget.used() as i64),
    );

    let mut text = String::new();
    let written = [&gateway.metrics.registry, &now]
        .into_iter()
        .try_for_each(|r| encode_registry(&mut text, r));
    let _ = written.and_then(|()| encode_eof(&mut text));
    text
}
