//! From rules and evidence to signals.

use doorward_policy::{
    Recipe,
    decision::{Facts, Leaf},
    evidence::Conversation,
    signal::{Predicate, Rule, Signal},
    turn::Part,
};
use doorward_scan::{Passage, Report, passage_id};
use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::time::Instant;

use crate::{Guard, Span, redact::blank, view::in_original};

/// How often a scan is repeated without the passages that the operator has allowed.
const ALLOW_ROUNDS: usize = 8;

/// One request or answer under one recipe.
pub(crate) struct Case<'a> {
    pub guard: &'a Guard,
    pub recipe: &'a Recipe,
    pub conversation: &'a Conversation,
    /// Every deadline counts from here.
    pub start: Instant,
}

/// One scan, which all rules that ask one deployment about the same text share.
pub(crate) struct Finding {
    pub rules: Vec<usize>,
    /// What was read, with allowed passages blanked out.
    pub parts: Vec<Part>,
    pub report: Report,
}

impl Case<'_> {
    pub fn predicate(&self, leaf: Leaf) -> Predicate {
        leaf.predicate.unwrap_or_else(|| self.guard.predicate(&self.recipe.rules[leaf.rule]))
    }

    pub fn deadline(&self, rule: &Rule) -> Instant {
        self.start + rule.timeout
    }

    /// Evaluates `rules` at once, into `facts` and `spans`. With `exits_early`, a hit that makes a
    /// refusal certain ends all scans.
    pub async fn evaluate(
        &self,
        rules: impl Iterator<Item = usize>,
        parts: &[Part],
        exits_early: bool,
        facts: &mut Facts,
        spans: &mut [Vec<Span>],
    ) -> Vec<Finding> {
        let keywords = facts.keywords.clone();
        let settles = |rules: &[usize], score: f64| {
            let hit = |leaf: Leaf| {
                rules.contains(&leaf.rule) && self.predicate(leaf).is_settled_by(score)
            };
            exits_early && self.recipe.certain_refusal(&keywords, hit).is_some()
        };
        let mut findings = Vec::new();
        if settles(&[], 0.0) {
            return findings;
        }
        let scan = |(rules, parts): (Vec<usize>, Vec<Part>)| async move {
            self.read(rules.clone(), parts, |score| settles(&rules, score)).await
        };
        let mut scans: FuturesUnordered<_> =
            self.groups(rules, parts).into_iter().map(scan).collect();
        while let Some(finding) = scans.next().await {
            for &rule in &finding.rules {
                facts.rules[rule] = Some(self.signal(rule, &finding));
                let lowest =
                    self.predicates(rule).min_by(|a, b| a.threshold.total_cmp(&b.threshold));
                let passages = lowest.map(|predicate| finding.report.passages(&predicate));
                spans[rule] = Span::all(self.conversation, passages.unwrap_or_default());
            }
            let is_settled =
                finding.report.scan.score.is_some_and(|score| settles(&finding.rules, score));
            findings.push(finding);
            if is_settled {
                break;
            }
        }
        findings
    }

    pub fn signal(&self, rule: usize, finding: &Finding) -> Signal {
        Signal {
            predicate: self.guard.predicate(&self.recipe.rules[rule]),
            scan: finding.report.scan,
            has_unread: finding.parts.iter().any(|part| part.text.is_none()),
        }
    }

    fn predicates(&self, rule: usize) -> impl Iterator<Item = Predicate> {
        let rule = &self.recipe.rules[rule];
        rule.leaf_predicates.iter().copied().chain([self.guard.predicate(rule)])
    }

    fn groups(
        &self,
        rules: impl Iterator<Item = usize>,
        parts: &[Part],
    ) -> Vec<(Vec<usize>, Vec<Part>)> {
        let mut groups: Vec<(Vec<usize>, Vec<Part>)> = Vec::new();
        for index in rules {
            let rule = &self.recipe.rules[index];
            let read: Vec<_> =
                parts.iter().filter(|part| rule.input.reads(part)).cloned().collect();
            let same = groups.iter_mut().find(|(rules, parts)| {
                let other = &self.recipe.rules[rules[0]];
                (&other.deployment, other.timeout) == (&rule.deployment, rule.timeout)
                    && parts.iter().map(|part| part.item).eq(read.iter().map(|part| part.item))
            });
            match same {
                Some((rules, _)) => rules.push(index),
                None => groups.push((vec![index], read)),
            }
        }
        groups
    }

    /// Scans `parts` for `rules`. An allowed passage is blanked out and the rest is read again, so
    /// that no attack can shelter in the same window.
    pub async fn read(
        &self,
        rules: Vec<usize>,
        parts: Vec<Part>,
        stop: impl Fn(f64) -> bool,
    ) -> Finding {
        let rule = &self.recipe.rules[rules[0]];
        let (scanner, deadline) = (self.guard.scanner(rule), self.deadline(rule));
        let report = scanner.scan(&parts, deadline, stop).await;
        let mut finding = Finding { rules, parts, report };
        for _ in 0..ALLOW_ROUNDS {
            let allowed = self.allowed(&finding).await;
            if allowed.is_empty() {
                break;
            }
            blank(
                &mut finding.parts,
                allowed.iter().map(|passage| (passage.item, passage.range.clone())),
            );
            finding.report = scanner.scan(&finding.parts, deadline, |_| false).await;
        }
        finding
    }

    async fn allowed(&self, finding: &Finding) -> Vec<Passage> {
        let predicates = finding.rules.iter().flat_map(|&rule| self.predicates(rule));
        let score = finding.report.scan.score;
        let reached: Vec<_> =
            predicates.filter(|p| score.is_some_and(|s| p.is_reached_by(s))).collect();
        let ids = if reached.is_empty() { Default::default() } else { self.guard.allow.ids() };
        if ids.is_empty() {
            return Vec::new();
        }
        let mut candidates = Vec::new();
        for predicate in reached {
            candidates.extend(finding.report.passages(&predicate));
            candidates.extend(self.passages(finding, &predicate).await);
        }
        let mut wholes: Vec<_> = candidates.iter().map(whole).collect();
        wholes.dedup_by_key(|passage| passage.item);
        let candidates =
            candidates.into_iter().chain(wholes).map(|p| in_original(self.conversation, p));
        candidates.filter(|passage| ids.contains(&passage_id(passage.text()))).collect()
    }

    /// The passages to cut. They are counted from the start of their own string, so that they are
    /// the same on every resend; only an attack that no string holds alone is cut where it was seen.
    pub async fn passages(&self, finding: &Finding, predicate: &Predicate) -> Vec<Passage> {
        let rule = &self.recipe.rules[finding.rules[0]];
        let (scanner, seen) = (self.guard.scanner(rule), finding.report.passages(predicate));
        if seen.is_empty() || scanner.reads_parts() || finding.parts.len() == 1 {
            return seen;
        }
        let is_seen =
            |part: &&Part| seen.binary_search_by_key(&part.item, |passage| passage.item).is_ok();
        let suspects: Vec<_> = finding.parts.iter().filter(is_seen).cloned().collect();
        let own = scanner.scan_each(&suspects, self.deadline(rule)).await.passages(predicate);
        if own.is_empty() { seen } else { own }
    }
}

/// The whole string that holds `passage`.
pub(crate) fn whole(passage: &Passage) -> Passage {
    Passage { range: 0..passage.source.len(), ..passage.clone() }
}
