//! From a conversation to a verdict: evidence, signals, the decision, its plugins.

use std::collections::BTreeSet;

use doorward_policy::{
    Recipe,
    config::{OverloadAction, Stage},
    decision::{Choice, Decision, Facts, Truth},
    evidence::Conversation,
    plugin::{FastResponse, Warning},
    signal::{Failure, Scan},
    turn,
};
use doorward_wire::ApiError;
use tokio::time::Instant;

use crate::{Action, Guard, Verdict, evaluate::Case, redact::Redaction};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Enforce,
    /// Like `Enforce`, but every scan runs to its end, for callers who want full scores.
    Report,
    /// Records what would have been done, and does none of it.
    Monitor,
}

impl Guard {
    /// Judges a request that names `model`.
    pub async fn judge(
        &self,
        conversation: &Conversation,
        model: Option<&str>,
        mode: Mode,
    ) -> Verdict {
        let route = self.policy.route(model);
        let recipe = route.recipe;
        let case = Case { guard: self, recipe, conversation, start: Instant::now() };
        let is_enforced = mode != Mode::Monitor;

        let mut parts = turn::parts(conversation, |reply| is_enforced && recipe.is_refusal(reply));
        let last_text =
            parts.iter().rev().find_map(|part| Some((part.channel, part.text.clone()?)));
        let mut redaction = Redaction::new(&case);
        redaction.cut_refused_turns(&mut parts).await;

        let mut facts = Facts {
            rules: vec![None; recipe.rules.len()],
            keywords: self.keywords(recipe, conversation),
        };
        let mut spans = vec![Vec::new(); recipe.rules.len()];
        let is_due = |&rule: &usize| {
            recipe.rules[rule].is_read && recipe.rules[rule].stage == Stage::Request
        };
        let rules = (0..recipe.rules.len()).filter(is_due);
        let findings =
            case.evaluate(rules, &parts, mode == Mode::Enforce, &mut facts, &mut spans).await;

        let choice = recipe.decide(&facts);
        let action = match (refusal(recipe, choice, &facts), choice.winner()) {
            (Some(_), _) if self.only_overload_refuses(recipe, &facts) => overloaded(),
            (Some(refusal), _) => refusal,
            (None, Some(winner)) => match redaction.cut_for(winner, &findings).await {
                Ok(()) => Action::Forward,
                Err(Failure::Overloaded) if self.policy.on_overload == OverloadAction::Retry => {
                    overloaded()
                }
                Err(_) => unavailable(),
            },
            (None, None) => Action::Forward,
        };

        let (mut texts, redacted) = redaction.finish();
        texts.retain(|_, _| is_enforced);
        let mut warnings = BTreeSet::new();
        if matches!(action, Action::Forward) || !is_enforced {
            warnings.extend(
                facts.rules.iter().flatten().filter_map(|signal| scan_warning(&signal.scan)),
            );
            warnings.extend(
                facts
                    .rules
                    .iter()
                    .flatten()
                    .any(|s| s.has_unread)
                    .then_some(Warning::ContentUnread),
            );
            warnings.extend((!texts.is_empty()).then_some(Warning::Redacted));
        }
        let catch_all = recipe.decisions.iter().find(|decision| decision.is_catch_all());
        let applied = if is_enforced { choice.winner() } else { catch_all };
        let index = |d: &Decision| recipe.decisions.iter().position(|other| other.name == d.name);
        Verdict {
            recipe: recipe.clone(),
            decision: choice.winner().and_then(index),
            applied: applied.and_then(index),
            model: route.model(applied).or(route.model(choice.winner())).map(Into::into),
            answer: None,
            facts,
            spans,
            action,
            is_enforced,
            texts,
            redacted,
            warnings,
            last_text,
        }
    }

    fn keywords(&self, recipe: &Recipe, conversation: &Conversation) -> Vec<bool> {
        if recipe.keywords.is_empty() {
            return Vec::new();
        }
        let text = self.policy.routing_input.text(conversation);
        recipe.keywords.iter().map(|rule| rule.matches(&text)).collect()
    }

    /// Whether the request would have gone on, had the overloaded detectors found nothing more.
    fn only_overload_refuses(&self, recipe: &Recipe, facts: &Facts) -> bool {
        let mut hoped = facts.clone();
        for scan in hoped.rules.iter_mut().flatten().map(|signal| &mut signal.scan) {
            if scan.failure == Some(Failure::Overloaded) {
                *scan = Scan { score: scan.score, ..Scan::default() };
            }
        }
        self.policy.on_overload == OverloadAction::Retry
            && refusal(recipe, recipe.decide(&hoped), &hoped).is_none()
    }
}

/// The action that keeps the request from its model, if `choice` asks for one.
fn refusal(recipe: &Recipe, choice: Choice, facts: &Facts) -> Option<Action> {
    if let Choice::Unresolved(decision) = choice {
        let message = format!(
            "Decision `{}` cannot be made, because a detector gave no answer.",
            decision.name
        );
        return Some(Action::Refuse(ApiError {
            status: 503,
            code: "decision_unresolved",
            message,
        }));
    }
    match (&recipe.plugins_of(choice.winner()).fast_response, choice.winner()) {
        (Some(FastResponse { message, block: false }), _) => Some(Action::Respond(message.clone())),
        (Some(FastResponse { message, block: true }), _) => Some(Action::Refuse(ApiError {
            status: 400,
            code: "request_blocked",
            message: message.clone(),
        })),
        (None, Some(winner))
            if winner.plugins.redact.is_some() && !can_redact(recipe, winner, facts) =>
        {
            Some(unavailable())
        }
        (None, _) => None,
    }
}

/// Cutting helps only if the decision's rules would pass the request once their hits are gone.
fn can_redact(recipe: &Recipe, decision: &Decision, facts: &Facts) -> bool {
    recipe.truth_of(decision, facts) == Truth::True
        && decision.condition.accusing_leaves().iter().all(|leaf| {
            let without_hit =
                |signal| recipe.rules[leaf.rule].outcome_without_hit(&signal).match_type();
            facts.rules[leaf.rule].and_then(without_hit).is_none()
        })
}

pub(crate) fn scan_warning(scan: &Scan) -> Option<Warning> {
    (!scan.is_complete()).then_some(if scan.read == 0 {
        Warning::ScanUnavailable
    } else {
        Warning::ScanPartial
    })
}

fn unavailable() -> Action {
    let message =
        "The guard could not read all of this request, so it was not forwarded. Please try again.";
    Action::Refuse(ApiError { status: 503, code: "guard_unavailable", message: message.into() })
}

fn overloaded() -> Action {
    let message = "The guard is overloaded, so this request was not forwarded. Please try again.";
    Action::Refuse(ApiError { status: 429, code: "guard_overloaded", message: message.into() })
}
