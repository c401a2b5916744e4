//! A verdict as the guard API, the console and the audit log show it.

use doorward_policy::{
    config::Stage,
    decision::{Condition, Decision, Leaf, Truth},
    evidence::{Channel, Conversation},
    signal::{MatchType, Outcome},
};
use doorward_scan::{Passage, char_ranges};
use serde::Serialize;

use crate::Verdict;

/// A flagged passage. `start` and `end` count Unicode characters of the string that holds it.
#[derive(Clone, Debug, Serialize)]
pub struct Span {
    pub message: usize,
    pub part: usize,
    pub start: usize,
    pub end: usize,
    pub channel: Channel,
    /// For `doorward allow`.
    pub id: String,
    #[serde(skip)]
    pub passage: Passage,
}

impl Span {
    /// `passages` may come from copies of the conversation's texts with parts blanked out.
    pub(crate) fn all(conversation: &Conversation, passages: Vec<Passage>) -> Vec<Self> {
        let passages: Vec<_> = passages.into_iter().map(|p| in_original(conversation, p)).collect();
        let span = |(chars, passage): (std::ops::Range<usize>, Passage)| {
            let item = &conversation.items[passage.item];
            let (start, end, channel) = (chars.start, chars.end, item.content.channel());
            Self {
                message: item.message,
                part: item.part,
                start,
                end,
                channel,
                id: passage.id(),
                passage,
            }
        };
        char_ranges(&passages).into_iter().zip(passages).map(span).collect()
    }
}

pub(crate) fn in_original(conversation: &Conversation, passage: Passage) -> Passage {
    let Some(source) = conversation.items[passage.item].content.text() else { return passage };
    let range = source.floor_char_boundary(passage.range.start)
        ..source.ceil_char_boundary(passage.range.end);
    Passage { source: source.clone(), range, ..passage }
}

#[derive(Debug, Serialize)]
pub struct SignalView<'a> {
    pub name: &'a str,
    pub stage: &'static str,
    pub matched: bool,
    pub match_type: Option<&'static str>,
    pub unknown: bool,
    pub score: Option<f64>,
    pub threshold: f64,
    pub coverage: f64,
    pub spans: &'a [Span],
}

#[derive(Debug, Serialize)]
pub struct DecisionView<'a> {
    pub name: &'a str,
    pub priority: i64,
    pub won: bool,
    /// Its condition with each leaf's value, and why that made it win or lose.
    pub why: String,
}

impl Verdict {
    /// The jailbreak rules that were evaluated.
    pub fn signals(&self) -> Vec<SignalView<'_>> {
        let rules = self.recipe.rules.iter().zip(&self.facts.rules).zip(&self.spans);
        let views = rules.filter_map(|((rule, signal), spans)| {
            let signal = signal.as_ref()?;
            let outcome = rule.outcome(signal, None);
            Some(SignalView {
                name: &rule.name,
                stage: if rule.stage == Stage::Request { "request" } else { "response" },
                matched: outcome.match_type().is_some(),
                match_type: outcome.match_type().map(MatchType::name),
                unknown: matches!(outcome, Outcome::Unknown(_)),
                score: signal.scan.score,
                threshold: signal.predicate.threshold,
                coverage: signal.scan.coverage(),
                spans,
            })
        });
        views.collect()
    }

    /// Every decision, in order of precedence.
    pub fn decisions(&self) -> Vec<DecisionView<'_>> {
        let view = |(index, decision): (usize, &'_ Decision)| {
            let won = self.decision == Some(index);
            let result = match (self.recipe.truth_of(decision, &self.facts), self.decision()) {
                (Truth::True, Some(winner)) if !won => {
                    format!("true, but `{}` outranks it", winner.name)
                }
                (Truth::True, _) => "true".into(),
                (Truth::False, _) => "false".into(),
                (Truth::Unknown, _) => "unknown, so its `on_unknown` decides".into(),
            };
            (won, format!("{}: {result}", self.describe(&decision.condition)))
        };
        let decisions = self.recipe.decisions.iter();
        let views = decisions.clone().enumerate().map(view).zip(decisions);
        views
            .map(|((won, why), d)| DecisionView { name: &d.name, priority: d.priority, won, why })
            .collect()
    }

    fn describe(&self, condition: &Condition) -> String {
        let join = |group: &[Condition], word| {
            let each: Vec<_> = group.iter().map(|inner| self.describe(inner)).collect();
            if each.len() == 1 { each.concat() } else { format!("({})", each.join(word)) }
        };
        match condition {
            Condition::Jailbreak(leaf) => self.describe_leaf(*leaf),
            Condition::Keyword(index) => {
                let verb = if self.facts.keywords[*index] { "matched" } else { "did not match" };
                format!("keyword `{}` {verb}", self.recipe.keywords[*index].name)
            }
            Condition::All(all) if all.is_empty() => "a catch-all".into(),
            Condition::All(all) => join(all, " AND "),
            Condition::Any(any) => join(any, " OR "),
            Condition::Not(inner) => format!("NOT {}", self.describe(inner)),
        }
    }

    fn describe_leaf(&self, leaf: Leaf) -> String {
        let name = &self.recipe.rules[leaf.rule].name;
        let Some(signal) = &self.facts.rules[leaf.rule] else {
            return format!("`{name}` was not evaluated");
        };
        let threshold = leaf.predicate.unwrap_or(signal.predicate).threshold;
        let score =
            signal.scan.score.map_or("no score".into(), |s| format!("{s:.3} against {threshold}"));
        match self.recipe.outcome(leaf, &self.facts).and_then(Outcome::match_type) {
            Some(kind) => format!("`{name}` matched as {} ({score})", kind.name()),
            None => format!("`{name}` did not match ({score})"),
        }
    }
}
