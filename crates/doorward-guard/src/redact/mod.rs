//! Cutting attacks out of a request: cut, read what is left, and if it still hits take the whole
//! string.

mod splice;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use doorward_policy::{
    config::OnUnread,
    decision::{Decision, Leaf},
    plugin::Redact,
    signal::Failure,
    turn::{Part, Scope},
};
use doorward_scan::{Passage, passage_id};

use crate::{
    Span,
    evaluate::{Case, Finding, whole},
    view::in_original,
};
use splice::{Cut, Structure};

/// A cut can bring two other parts together, whose seam hits. After this many rounds we refuse.
const ROUNDS: usize = 6;

pub(crate) struct Redaction<'a> {
    case: &'a Case<'a>,
    /// By item of the conversation.
    cuts: BTreeMap<usize, Vec<Cut>>,
    /// The notices for content that is not text.
    replaced: BTreeMap<usize, String>,
}

impl<'a> Redaction<'a> {
    pub fn new(case: &'a Case<'a>) -> Self {
        Self { case, cuts: BTreeMap::new(), replaced: BTreeMap::new() }
    }

    /// Takes out of each resent turn what we refused it for. Whatever cannot be cut now stays in
    /// `parts`, where the rules meet it as they did the first time.
    pub async fn cut_refused_turns(&mut self, parts: &mut Vec<Part>) {
        if !parts.iter().any(|part| part.scope == Scope::Refused) {
            return;
        }
        let recipe = self.case.recipe;
        let redact =
            recipe.all_plugins().find_map(|plugins| plugins.redact.clone()).unwrap_or_default();
        let refusing =
            recipe.decisions.iter().filter(|decision| decision.plugins.fast_response.is_some());
        for leaf in
            refusing.flat_map(|decision| decision.condition.accusing_leaves()).collect::<Vec<_>>()
        {
            let rule = &recipe.rules[leaf.rule];
            let is_refused = |part: &Part| part.scope == Scope::Refused && rule.input.reads(part);
            if rule.on_unread == OnUnread::Match {
                let unread = parts.extract_if(.., |part| is_refused(part) && part.text.is_none());
                self.replaced
                    .extend(unread.map(|part| (part.item, redact.notice(&passage_id("")))));
            }
            let refused = parts.iter().filter(|part| is_refused(part)).cloned().collect();
            let finding = self.case.read(vec![leaf.rule], refused, |_| false).await;
            let _ = self.cut(leaf, &finding, &redact).await;
            blank(parts, self.ranges());
        }
    }

    /// Cuts what the rules of `decision` flagged, if it redacts.
    pub async fn cut_for(
        &mut self,
        decision: &Decision,
        findings: &[Finding],
    ) -> Result<(), Failure> {
        let Some(redact) = &decision.plugins.redact else { return Ok(()) };
        for leaf in decision.condition.accusing_leaves() {
            if let Some(finding) =
                findings.iter().find(|finding| finding.rules.contains(&leaf.rule))
            {
                self.cut(leaf, finding, redact).await?;
            }
        }
        Ok(())
    }

    async fn cut(&mut self, leaf: Leaf, first: &Finding, redact: &Redact) -> Result<(), Failure> {
        let (case, predicate) = (self.case, self.case.predicate(leaf));
        if !first.report.scan.score.is_some_and(|score| predicate.holds(score)) {
            return Ok(());
        }
        let mut passages = case.passages(first, &predicate).await;
        let (mut parts, mut already_cut) = (first.parts.clone(), BTreeSet::new());
        for _ in 0..ROUNDS {
            for found in passages.chunk_by(|a, b| a.item == b.item) {
                let is_first_cut = already_cut.insert(found[0].item);
                self.add(
                    if is_first_cut { found.to_vec() } else { vec![whole(&found[0])] },
                    redact,
                );
            }
            blank(&mut parts, self.ranges());
            let rest = case.read(vec![leaf.rule], parts, |_| false).await;
            if !rest.report.scan.score.is_some_and(|score| predicate.is_reached_by(score)) {
                // A rule that let the first scan through in part has no more to ask of this one.
                let outcome = case.recipe.rules[leaf.rule]
                    .outcome_without_hit(&case.signal(leaf.rule, &rest));
                let failure = rest.report.scan.failure.filter(|_| first.report.scan.is_complete());
                return failure.filter(|_| outcome.match_type().is_some()).map_or(Ok(()), Err);
            }
            passages = case.passages(&rest, &predicate).await;
            parts = rest.parts;
        }
        Err(Failure::Unavailable)
    }

    /// `passages` lie in one string.
    fn add(&mut self, passages: Vec<Passage>, redact: &Redact) {
        let passages: Vec<_> =
            passages.into_iter().map(|p| in_original(self.case.conversation, p)).collect();
        let structure = Structure::of(&passages[0].source);
        let cuts = self.cuts.entry(passages[0].item).or_default();
        cuts.extend(passages.into_iter().map(|passage| structure.cut(passage, redact)));
    }

    fn ranges(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        let cuts = self.cuts.values().flatten();
        cuts.flat_map(|cut| cut.ranges.iter().map(|range| (cut.passage.item, range.clone())))
    }

    /// The new text of each item that changes, and the passages that went.
    pub fn finish(self) -> (BTreeMap<usize, String>, Vec<Span>) {
        let (mut texts, mut passages) = (self.replaced, Vec::new());
        for (item, mut cuts) in self.cuts {
            texts.insert(item, splice::apply(&mut cuts));
            passages.extend(cuts.into_iter().map(|cut| cut.passage));
        }
        (texts, Span::all(self.case.conversation, passages))
    }
}

/// Overwrites ranges of `parts` with line breaks, so that every other byte keeps its place.
pub(crate) fn blank(parts: &mut [Part], ranges: impl Iterator<Item = (usize, Range<usize>)>) {
    let mut by_item: BTreeMap<usize, Vec<Range<usize>>> = BTreeMap::new();
    for (item, range) in ranges {
        by_item.entry(item).or_default().push(range);
    }
    for part in parts {
        if let (Some(text), Some(ranges)) = (&mut part.text, by_item.remove(&part.item)) {
            let mut blanked = text.to_string();
            for range in ranges {
                blanked.replace_range(range.clone(), &"\n".repeat(range.len()));
            }
            *text = blanked.into();
        }
    }
}
