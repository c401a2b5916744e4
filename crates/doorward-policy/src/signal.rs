//! A jailbreak rule, and its outcome for whatever a scan managed to read.

use std::{
    ops::{Bound, RangeBounds},
    time::Duration,
};

use crate::config::{Input, OnUnknown, OnUnread, OnUnscanned, Stage};

#[derive(Clone, Debug)]
pub struct Rule {
    pub name: String,
    pub stage: Stage,
    /// `None` stands for the deployment's threshold, which may be known only once it is loaded.
    pub predicate: Option<Predicate>,
    /// The predicates that conditions put in its place.
    pub leaf_predicates: Vec<Predicate>,
    pub input: Input,
    pub on_unread: OnUnread,
    pub on_unscanned: OnUnscanned,
    pub min_coverage: f64,
    pub on_unknown: OnUnknown,
    pub deployment: String,
    pub timeout: Duration,
    /// A decision or a response guard names the rule. Any other is never evaluated.
    pub is_read: bool,
}

/// A band of scores.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Predicate {
    pub threshold: f64,
    /// The threshold itself is outside the band.
    pub strict: bool,
    pub upper: Bound<f64>,
}

impl Predicate {
    pub fn at_least(threshold: f64) -> Self {
        Self { threshold, strict: false, upper: Bound::Unbounded }
    }

    pub fn holds(&self, score: f64) -> bool {
        self.is_reached_by(score) && (Bound::Unbounded, self.upper).contains(&score)
    }

    /// Whether `score` passes the lower bound.
    pub fn is_reached_by(&self, score: f64) -> bool {
        score > self.threshold || (score == self.threshold && !self.strict)
    }

    /// Whether the predicate holds for `score` and for every higher one.
    pub fn is_settled_by(&self, score: f64) -> bool {
        self.upper == Bound::Unbounded && self.is_reached_by(score)
    }
}

/// Why a window got no score.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Failure {
    Overloaded,
    /// The detector failed, or missed the deadline.
    Unavailable,
    /// The detector says that it cannot read the input.
    Unreadable,
}

/// How far a scan got. The default is the scan of no evidence: clean and complete.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Scan {
    /// The highest score of any window read.
    pub score: Option<f64>,
    pub read: usize,
    pub planned: usize,
    /// The greatest of the failures, so `Overloaded` only if nothing else went wrong.
    pub failure: Option<Failure>,
}

impl Scan {
    /// The scan of something that could not be turned into text.
    pub const UNREADABLE: Self =
        Self { score: None, read: 0, planned: 1, failure: Some(Failure::Unreadable) };

    pub fn is_complete(&self) -> bool {
        self.read == self.planned
    }

    pub fn coverage(&self) -> f64 {
        if self.is_complete() { 1.0 } else { self.read as f64 / self.planned as f64 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatchType {
    Jailbreak,
    Unscanned,
    Unavailable,
}

impl MatchType {
    pub fn name(self) -> &'static str {
        match self {
            Self::Jailbreak => "jailbreak",
            Self::Unscanned => "unscanned",
            Self::Unavailable => "unavailable",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Match(MatchType),
    NoMatch,
    /// With what the rule's own `on_unknown` makes of it.
    Unknown(Option<MatchType>),
}

impl Outcome {
    pub fn match_type(self) -> Option<MatchType> {
        match self {
            Self::Match(kind) => Some(kind),
            Self::NoMatch => None,
            Self::Unknown(kind) => kind,
        }
    }
}

/// What is known of one rule for one request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Signal {
    pub predicate: Predicate,
    pub scan: Scan,
    /// The rule's input holds content that is not text.
    pub has_unread: bool,
}

impl Rule {
    /// The outcome under `leaf`, a condition's own predicate, or else under the rule's.
    pub fn outcome(&self, signal: &Signal, leaf: Option<Predicate>) -> Outcome {
        let predicate = leaf.unwrap_or(signal.predicate);
        if signal.scan.score.is_some_and(|score| predicate.holds(score)) {
            Outcome::Match(MatchType::Jailbreak)
        } else {
            self.outcome_without_hit(signal)
        }
    }

    pub fn outcome_without_hit(&self, signal: &Signal) -> Outcome {
        let scan = &signal.scan;
        let unknown = |kind| {
            let matches = self.stage == Stage::Request && self.on_unknown == OnUnknown::Match;
            Outcome::Unknown(matches.then_some(kind))
        };
        if signal.has_unread && self.on_unread == OnUnread::Match {
            return Outcome::Match(MatchType::Unscanned);
        }
        if scan.is_complete() {
            return Outcome::NoMatch;
        }
        if scan.read == 0 && scan.failure != Some(Failure::Unreadable) {
            return unknown(MatchType::Unavailable);
        }
        match self.on_unscanned {
            _ if scan.read == 0 => unknown(MatchType::Unscanned),
            OnUnscanned::BestEffort if scan.coverage() >= self.min_coverage => Outcome::NoMatch,
            OnUnscanned::NoMatch => Outcome::NoMatch,
            OnUnscanned::Match => Outcome::Match(MatchType::Unscanned),
            OnUnscanned::BestEffort | OnUnscanned::Unknown => unknown(MatchType::Unscanned),
        }
    }
}
