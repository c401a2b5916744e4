//! Condition trees and predicates.

use std::ops::Bound;

use super::Compiler;
use crate::{
    config::{self, Operator, SignalType, Stage},
    decision::{Condition, Leaf},
    keyword::Keywords,
    load::fault::Path,
    signal::{Predicate, Rule},
};

/// The signals that a recipe's conditions may name.
pub struct Signals {
    pub rules: Vec<Rule>,
    pub keywords: Vec<Keywords>,
    pub keywords_read: Vec<bool>,
}

impl Signals {
    pub fn new(rules: Vec<Rule>, keywords: Vec<Keywords>) -> Self {
        Self { rules, keywords_read: vec![false; keywords.len()], keywords }
    }
}

impl Compiler<'_> {
    /// The root of a decision's `rules`, which alone may be empty or have an `on_unknown`.
    pub(super) fn decision_rules(
        &mut self,
        at: &Path,
        written: Option<&config::Condition>,
        signals: &mut Signals,
    ) -> Condition {
        let is_empty = |root: &&config::Condition| {
            !is_leaf(root)
                && matches!(root.operator, None | Some(Operator::And))
                && root.conditions.as_ref().is_none_or(Vec::is_empty)
        };
        match written.filter(|root| !is_empty(root)) {
            Some(root) => self.node(at, root, Stage::Request, signals),
            None => Condition::All(Vec::new()),
        }
    }

    /// A condition that is evaluated at `stage`.
    pub(super) fn condition(
        &mut self,
        at: &Path,
        written: &config::Condition,
        stage: Stage,
        signals: &mut Signals,
    ) -> Condition {
        if written.on_unknown.is_some() {
            self.error(
                at.key("on_unknown"),
                "`on_unknown` belongs at the root of a decision's `rules`",
            );
        }
        self.node(at, written, stage, signals)
    }

    fn node(
        &mut self,
        at: &Path,
        written: &config::Condition,
        stage: Stage,
        signals: &mut Signals,
    ) -> Condition {
        let is_group = written.operator.is_some() || written.conditions.is_some();
        let result = match (written.signal, &written.name, written.operator) {
            (Some(kind), Some(name), _) if !is_group => {
                let predicate = self.predicate(at, written.predicate.as_ref());
                self.leaf(at, kind, name, predicate, stage, signals)
            }
            (_, _, Some(operator)) if !is_leaf(written) => {
                let children =
                    at.each("conditions", written.conditions.as_deref().unwrap_or_default());
                let children =
                    children.map(|(at, c)| self.condition(&at, c, stage, signals)).collect();
                self.or_error(at.key("conditions"), group(operator, children))
            }
            _ => {
                let message =
                    "a condition has either `type` and `name`, or `operator` and `conditions`";
                self.error(at.clone(), message);
                None
            }
        };
        result.unwrap_or(Condition::Any(Vec::new()))
    }

    fn leaf(
        &mut self,
        at: &Path,
        kind: SignalType,
        name: &str,
        predicate: Option<Predicate>,
        stage: Stage,
        signals: &mut Signals,
    ) -> Option<Condition> {
        if kind == SignalType::Keyword {
            if predicate.is_some() {
                self.error(
                    at.key("predicate"),
                    "a keyword rule has no score for a `predicate` to test",
                );
            }
            let known = signals.keywords.iter().map(|rule| &rule.name);
            let index = self.lookup(at.key("name"), "keyword rule", name, known)?;
            signals.keywords_read[index] = true;
            return Some(Condition::Keyword(index));
        }
        let known = signals.rules.iter().map(|rule| &rule.name);
        let rule = self.lookup(at.key("name"), "jailbreak rule", name, known)?;
        if stage == Stage::Request && signals.rules[rule].stage == Stage::Response {
            let message = format!(
                "`{name}` is a response-stage rule, and a decision is made before there is an \
                 answer: read it in a `response_guard` plugin"
            );
            self.error(at.key("name"), message);
        }
        signals.rules[rule].is_read = true;
        signals.rules[rule].leaf_predicates.extend(predicate);
        Some(Condition::Jailbreak(Leaf { rule, predicate }))
    }

    pub(super) fn predicate(
        &mut self,
        owner: &Path,
        written: Option<&config::Predicate>,
    ) -> Option<Predicate> {
        self.or_error(owner.key("predicate"), band(written?))
    }
}

fn is_leaf(written: &config::Condition) -> bool {
    written.signal.is_some() || written.name.is_some() || written.predicate.is_some()
}

fn group(operator: Operator, mut children: Vec<Condition>) -> Result<Condition, &'static str> {
    match (operator, children.len()) {
        (Operator::Not, 1) => Ok(Condition::Not(Box::new(children.remove(0)))),
        (Operator::Not, _) => Err("`NOT` takes exactly one condition"),
        (_, 0) => Err("`conditions` is empty"),
        (Operator::And, _) => Ok(Condition::All(children)),
        (Operator::Or, _) => Ok(Condition::Any(children)),
    }
}

fn band(written: &config::Predicate) -> Result<Predicate, &'static str> {
    let (threshold, strict) = match (written.gte, written.gt) {
        (Some(threshold), None) => (threshold, false),
        (None, Some(threshold)) => (threshold, true),
        _ => return Err("a `predicate` needs exactly one of `gte` and `gt`"),
    };
    let upper = match (written.lte, written.lt) {
        (None, None) => Bound::Unbounded,
        (Some(most), None) => Bound::Included(most),
        (None, Some(limit)) => Bound::Excluded(limit),
        _ => return Err("a `predicate` takes only one of `lte` and `lt`"),
    };
    let predicate = Predicate { threshold, strict, upper };
    let middle = threshold.midpoint(written.lte.or(written.lt).unwrap_or(1.0));
    if predicate.holds(middle) { Ok(predicate) } else { Err("no score can pass this `predicate`") }
}
