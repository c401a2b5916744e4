//! The one pipeline that every surface calls: a request to a [`Verdict`], an answer to a ruling.
//!
//! Start at [`Guard::judge`].

mod allow;
mod answer;
pub mod audit;
mod evaluate;
mod pipeline;
mod redact;
mod verdict;
mod view;

use std::collections::BTreeMap;

use doorward_policy::{
    Policy,
    signal::{Predicate, Rule},
};
use doorward_scan::Scanner;

pub use allow::AllowList;
pub use pipeline::Mode;
pub use verdict::{Action, Verdict};
pub use view::{DecisionView, SignalView, Span};

/// A policy with its detectors. A request keeps one from start to end.
pub struct Guard {
    pub policy: Policy,
    scanners: BTreeMap<String, Scanner>,
    allow: AllowList,
}

impl Guard {
    /// `scanners` has one for each of [`Policy::used_deployments`].
    pub fn new(policy: Policy, scanners: BTreeMap<String, Scanner>, allow: AllowList) -> Self {
        assert!(policy.used_deployments().keys().all(|name| scanners.contains_key(*name)));
        Self { policy, scanners, allow }
    }

    /// The detector that answers where no rule names one.
    pub fn default_scanner(&self) -> &Scanner {
        &self.scanners[&self.policy.default_deployment]
    }

    fn scanner(&self, rule: &Rule) -> &Scanner {
        &self.scanners[&rule.deployment]
    }

    fn predicate(&self, rule: &Rule) -> Predicate {
        rule.predicate
            .unwrap_or_else(|| Predicate::at_least(self.scanner(rule).threshold(rule.stage)))
    }
}
