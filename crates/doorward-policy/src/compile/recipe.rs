//! A recipe's signals and decisions.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{Compiler, condition::Signals};
use crate::{
    Recipe,
    config::{self, OnUnknown, OnUnread, OnUnscanned, Stage},
    decision::Decision,
    deployment::Deployment,
    keyword::{Keywords, Pattern},
    load::fault::Path,
    plugin::Plugins,
    signal::Rule,
};

impl<'a> Compiler<'a> {
    pub(super) fn recipe(
        &mut self,
        at: &Path,
        written: &'a config::Recipe,
        deployments: &BTreeMap<String, Deployment>,
    ) -> Recipe {
        let rules = || at.key("signals").each("jailbreak", &written.signals.jailbreak);
        let keywords = || at.key("signals").each("keywords", &written.signals.keywords);
        let decisions = || at.each("decisions", &written.decisions);
        self.unique("jailbreak rule", rules().map(|(at, rule)| (at, &rule.name)));
        self.unique("keyword rule", keywords().map(|(at, rule)| (at, &rule.name)));
        self.unique("decision", decisions().map(|(at, decision)| (at, &decision.name)));
        let binding = written.model_bindings.jailbreak.as_ref();
        self.known_binding(at.key("model_bindings").key("jailbreak"), binding, deployments);

        let bound = self.bound_deployment(Some(written));
        let mut signals = Signals::new(
            rules().map(|(at, rule)| self.rule(&at, rule, bound, deployments)).collect(),
            keywords().map(|(at, rule)| self.keywords(&at, rule)).collect(),
        );
        let global = (Path::of(&["global"]), &self.config.global.plugins[..]);
        let layers = [global, (at.clone(), &written.plugins[..])];
        let plugins = self.plugins(&layers, Plugins::default(), &mut signals);
        let mut decisions: Vec<_> =
            decisions().map(|(at, d)| self.decision(&at, d, &plugins, &mut signals)).collect();
        decisions.sort_by_key(|d| (d.is_catch_all(), Reverse(d.priority), d.name.clone()));

        let rules_read = rules().zip(&signals.rules).map(|((at, r), c)| (at, &r.name, c.is_read));
        let keywords_read =
            keywords().zip(&signals.keywords_read).map(|((at, k), r)| (at, &k.name, *r));
        for (at, name, _) in rules_read.chain(keywords_read).filter(|(_, _, is_read)| !is_read) {
            let message =
                format!("no decision or response guard reads `{name}`, so it is never evaluated");
            self.warn(at.key("name"), message);
        }
        let Signals { rules, keywords, .. } = signals;
        Recipe { name: written.name.clone(), rules, keywords, decisions, plugins }
    }

    fn rule(
        &mut self,
        at: &Path,
        written: &config::JailbreakRule,
        bound: &str,
        deployments: &BTreeMap<String, Deployment>,
    ) -> Rule {
        if written.stage == Stage::Response {
            for (field, is_set, why) in [
                (
                    "on_unknown",
                    written.on_unknown.is_some(),
                    "set it on the `response_guard` plugin",
                ),
                ("input", written.input.is_some(), "such a rule reads the answer"),
                ("on_unread", written.on_unread.is_some(), "such a rule reads the answer's text"),
            ] {
                if is_set {
                    let message = format!("`{field}` does not apply at the response stage: {why}");
                    self.error(at.key(field), message);
                }
            }
        }
        if written.min_coverage.is_some() && written.on_unscanned != OnUnscanned::BestEffort {
            self.error(at.key("min_coverage"), "`min_coverage` needs `on_unscanned: best_effort`");
        }
        let input = written.input.unwrap_or_default();
        if !(input.request || input.tool_results || input.tool_definitions) {
            self.error(at.key("input"), "this `input` leaves the rule nothing to read");
        }
        if let Some(name) = &written.deployment {
            self.lookup(at.key("deployment"), "deployment", name, deployments.keys());
        }
        let deployment = written.deployment.as_deref().unwrap_or(bound);
        let timeout = match (written.timeout_ms, deployments.get(deployment)) {
            (None, Some(deployment)) => deployment.timeout,
            (own, _) => self.capped(own),
        };
        Rule {
            name: written.name.clone(),
            stage: written.stage,
            predicate: self.predicate(at, written.predicate.as_ref()),
            leaf_predicates: Vec::new(),
            input,
            on_unread: written.on_unread.unwrap_or(OnUnread::Pass),
            on_unscanned: written.on_unscanned,
            min_coverage: written.min_coverage.unwrap_or(0.0),
            on_unknown: written.on_unknown.unwrap_or(OnUnknown::Match),
            deployment: deployment.into(),
            timeout,
            is_read: false,
        }
    }

    fn keywords(&mut self, at: &Path, written: &config::KeywordRule) -> Keywords {
        if written.keywords.is_empty() || written.keywords.iter().any(String::is_empty) {
            self.error(at.key("keywords"), "`keywords` needs at least one entry, and no empty one");
        }
        let patterns = at.each("keywords", &written.keywords).filter_map(|(at, keyword)| {
            self.or_error(at, Pattern::new(keyword, written.method, written.case_sensitive))
        });
        Keywords {
            patterns: patterns.collect(),
            name: written.name.clone(),
            operator: written.operator,
        }
    }

    fn decision(
        &mut self,
        at: &Path,
        written: &config::Decision,
        inherited: &Plugins,
        signals: &mut Signals,
    ) -> Decision {
        for (index, (at, reference)) in at.each("modelRefs", &written.model_refs).enumerate() {
            self.known_model(at.key("model"), &reference.model);
            if index == 1 {
                self.warn(at, "only the first of `modelRefs` gets requests");
            }
        }
        let decision = Decision {
            name: written.name.clone(),
            priority: written.priority,
            condition: self.decision_rules(&at.key("rules"), written.rules.as_ref(), signals),
            on_unknown: written.rules.as_ref().and_then(|rules| rules.on_unknown),
            model: written.model_refs.first().map(|reference| reference.model.clone()),
            plugins: self.plugins(&[(at.clone(), &written.plugins)], inherited.clone(), signals),
        };
        let redacts = written.plugins.iter().any(|p| matches!(p, config::Plugin::Redact { .. }));
        if redacts
            && decision.plugins.redact.is_some()
            && decision.condition.accusing_leaves().is_empty()
        {
            self.warn(
                at.key("plugins"),
                "`redact` cuts nothing here: `rules` names no jailbreak rule",
            );
        }
        decision
    }
}
