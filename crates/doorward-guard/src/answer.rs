//! From a model's answer to the response guard's ruling.

use std::sync::Arc;

use doorward_policy::{
    config::Stage,
    evidence::{Channel, Conversation},
    plugin::{Ruling, Warning},
    signal::{Scan, Signal},
    turn,
};
use tokio::time::Instant;

use crate::{Guard, Verdict, evaluate::Case, pipeline::scan_warning};

impl Guard {
    /// Judges the texts of an answer; `None` is an answer that could not be read. The verdict keeps
    /// the ruling, and what comes back is the part of it that is to be carried out.
    pub async fn judge_answer(
        &self,
        verdict: &mut Verdict,
        texts: Option<Vec<Arc<str>>>,
    ) -> Ruling {
        let (recipe, rules) = (verdict.recipe.clone(), answer_rules(verdict));
        if let Some(texts) = texts {
            let conversation = &Conversation::of_parts(Channel::Assistant, texts);
            let case = Case { guard: self, recipe: &recipe, conversation, start: Instant::now() };
            let parts = turn::parts(conversation, |_| false);
            case.evaluate(
                rules.iter().copied(),
                &parts,
                false,
                &mut verdict.facts,
                &mut verdict.spans,
            )
            .await;
        } else {
            for &rule in &rules {
                let predicate = self.predicate(&recipe.rules[rule]);
                verdict.facts.rules[rule] =
                    Some(Signal { predicate, scan: Scan::UNREADABLE, has_unread: false });
            }
        }
        let ruling = verdict
            .response_guard()
            .map(|guard| guard.rule_on(&recipe, &verdict.facts))
            .unwrap_or_default();
        let scans = rules.iter().filter_map(|&rule| scan_warning(&verdict.facts.rules[rule]?.scan));
        let partial = scans.filter(|warning| *warning == Warning::ScanPartial);
        verdict.warnings.extend(partial.chain(ruling.warnings.iter().copied()));
        verdict.answer = Some(ruling.clone());
        if verdict.is_enforced { ruling } else { Ruling::default() }
    }

    /// Reads what has arrived of an answer, so that little is left to read at its end.
    pub fn read_ahead(
        &self,
        verdict: &Verdict,
        texts: Vec<Arc<str>>,
    ) -> impl Future<Output = ()> + use<'_> {
        let parts = turn::parts(&Conversation::of_parts(Channel::Assistant, texts), |_| false);
        let (recipe, rules) = (verdict.recipe.clone(), answer_rules(verdict));
        async move {
            for index in rules {
                let rule = &recipe.rules[index];
                let _ = tokio::time::timeout(rule.timeout, self.scanner(rule).warm(&parts)).await;
            }
        }
    }
}

/// The response-stage rules that the verdict's response guard names.
fn answer_rules(verdict: &Verdict) -> Vec<usize> {
    let guard_rules = verdict.response_guard().map_or(&[][..], |guard| &guard.rules);
    let is_named = |rule: usize| guard_rules.iter().any(|guard_rule| guard_rule.when.names(rule));
    let rules = &verdict.recipe.rules;
    (0..rules.len())
        .filter(|&rule| rules[rule].stage == Stage::Response && is_named(rule))
        .collect()
}
