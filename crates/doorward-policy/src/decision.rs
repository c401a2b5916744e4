//! Conditions over signals, and which decision wins.

use crate::{
    Recipe,
    config::{Stage, Unresolved},
    plugin::Plugins,
    signal::{Outcome, Predicate, Signal},
};

#[derive(Debug)]
pub struct Decision {
    pub name: String,
    pub priority: i64,
    pub condition: Condition,
    pub on_unknown: Option<Unresolved>,
    pub model: Option<String>,
    /// Its own and those that it inherits.
    pub plugins: Plugins,
}

#[derive(Clone, Debug)]
pub enum Condition {
    Jailbreak(Leaf),
    /// An index in the recipe's keyword signals.
    Keyword(usize),
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Not(Box<Condition>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Leaf {
    /// An index in the recipe's rules.
    pub rule: usize,
    pub predicate: Option<Predicate>,
}

/// Ordered so that AND is the minimum and OR the maximum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Truth {
    False,
    Unknown,
    True,
}

impl From<bool> for Truth {
    fn from(value: bool) -> Self {
        if value { Self::True } else { Self::False }
    }
}

/// The value of each of a recipe's signals, by index. A rule that was not evaluated has none.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub rules: Vec<Option<Signal>>,
    pub keywords: Vec<bool>,
}

#[derive(Clone, Copy, Debug)]
pub enum Choice<'a> {
    Winner(&'a Decision),
    NoWinner,
    /// This decision is unknown and says `fail_request`, and none above it is true.
    Unresolved(&'a Decision),
}

impl<'a> Choice<'a> {
    pub fn winner(self) -> Option<&'a Decision> {
        if let Self::Winner(decision) = self { Some(decision) } else { None }
    }
}

impl Condition {
    pub fn truth(&self, keywords: &[bool], leaf: &impl Fn(Leaf) -> Truth) -> Truth {
        let of = |condition: &Condition| condition.truth(keywords, leaf);
        match self {
            Self::Jailbreak(jailbreak) => leaf(*jailbreak),
            Self::Keyword(index) => keywords[*index].into(),
            Self::All(all) => all.iter().map(of).min().unwrap_or(Truth::True),
            Self::Any(any) => any.iter().map(of).max().unwrap_or(Truth::False),
            Self::Not(inner) => match of(inner) {
                Truth::Unknown => Truth::Unknown,
                known => (known == Truth::False).into(),
            },
        }
    }

    /// The jailbreak leaves whose match helps the condition to hold.
    pub fn accusing_leaves(&self) -> Vec<Leaf> {
        self.leaves(true)
    }

    pub fn names(&self, rule: usize) -> bool {
        [true, false].into_iter().flat_map(|sign| self.leaves(sign)).any(|leaf| leaf.rule == rule)
    }

    fn leaves(&self, positive: bool) -> Vec<Leaf> {
        match self {
            Self::Jailbreak(leaf) if positive => vec![*leaf],
            Self::Jailbreak(_) | Self::Keyword(_) => Vec::new(),
            Self::All(group) | Self::Any(group) => {
                group.iter().flat_map(|condition| condition.leaves(positive)).collect()
            }
            Self::Not(inner) => inner.leaves(!positive),
        }
    }
}

impl Decision {
    pub fn is_catch_all(&self) -> bool {
        matches!(&self.condition, Condition::All(all) if all.is_empty())
    }
}

impl Recipe {
    pub fn outcome(&self, leaf: Leaf, facts: &Facts) -> Option<Outcome> {
        let signal = facts.rules[leaf.rule].as_ref()?;
        Some(self.rules[leaf.rule].outcome(signal, leaf.predicate))
    }

    /// With `three_valued`, an unknown request-stage rule stays unknown whatever its `on_unknown`.
    pub fn truth(&self, condition: &Condition, facts: &Facts, three_valued: bool) -> Truth {
        condition.truth(&facts.keywords, &|leaf| {
            let stays_unknown = three_valued || self.rules[leaf.rule].stage == Stage::Response;
            match self.outcome(leaf, facts) {
                None => Truth::Unknown,
                Some(Outcome::Unknown(_)) if stays_unknown => Truth::Unknown,
                Some(outcome) => outcome.match_type().is_some().into(),
            }
        })
    }

    pub fn truth_of(&self, decision: &Decision, facts: &Facts) -> Truth {
        self.truth(&decision.condition, facts, decision.on_unknown.is_some())
    }

    pub fn decide(&self, facts: &Facts) -> Choice<'_> {
        for decision in &self.decisions {
            match (self.truth_of(decision, facts), decision.on_unknown) {
                (Truth::True, _) | (Truth::Unknown, Some(Unresolved::Match)) => {
                    return Choice::Winner(decision);
                }
                (Truth::Unknown, Some(Unresolved::FailRequest)) => {
                    return Choice::Unresolved(decision);
                }
                _ => {}
            }
        }
        Choice::NoWinner
    }

    /// The `fast_response` decision that wins whatever the scans still find, given the leaves
    /// that are already `hit` for good.
    pub fn certain_refusal(
        &self,
        keywords: &[bool],
        hit: impl Fn(Leaf) -> bool,
    ) -> Option<&Decision> {
        let leaf = |leaf| if hit(leaf) { Truth::True } else { Truth::Unknown };
        let mut truths = self.decisions.iter().map(|d| (d, d.condition.truth(keywords, &leaf)));
        let (first, truth) = truths.find(|(_, truth)| *truth != Truth::False)?;
        (truth == Truth::True && first.plugins.fast_response.is_some()).then_some(first)
    }
}
