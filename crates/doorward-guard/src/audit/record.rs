//! What is recorded of one request.

use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime},
};

use doorward_policy::evidence::Channel;
use doorward_scan::passage_id;
use serde::Serialize;

use crate::{SignalView, Span, Verdict};

/// Spans that are listed for each rule, and redactions.
const MAX_SPANS: usize = 64;
/// Bytes on each side of a flagged passage, so that an excerpt scores as the passage did.
const CONTEXT: usize = 400;
const MAX_EXCERPT: usize = 8 << 10;

#[derive(Debug, Serialize)]
pub struct Record<'a> {
    pub time: String,
    pub request_id: &'a str,
    pub recipe: &'a str,
    pub decision: Option<&'a str>,
    pub action: &'static str,
    pub enforced: bool,
    pub model: Option<&'a str>,
    pub guard_ms: f64,
    pub warnings: Vec<&'static str>,
    pub signals: Vec<SignalView<'a>>,
    pub redacted: &'a [Span],
    /// The id of each whole string that holds a span, by the span's id.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub string_ids: BTreeMap<&'a str, String>,
    /// With `channel`, what `eval` and `tune` read once a `label` has been added.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub channel: Option<Channel>,
}

impl<'a> Record<'a> {
    /// Holds prompt text only `with_excerpt`.
    pub fn new(
        verdict: &'a Verdict,
        request_id: &'a str,
        took: Duration,
        with_excerpt: bool,
    ) -> Self {
        let listed = |spans: &'a [Span]| &spans[..spans.len().min(MAX_SPANS)];
        let mut signals = verdict.signals();
        signals.iter_mut().for_each(|signal| signal.spans = listed(signal.spans));
        let strings = signals
            .iter()
            .flat_map(|signal| signal.spans.chunk_by(|a, b| a.passage.item == b.passage.item));
        let string_ids =
            strings.map(|spans| (&*spans[0].id, passage_id(&spans[0].passage.source))).collect();
        let flagged = signals.iter().find_map(|signal| signal.spans.last()).map(in_context);
        let last = verdict.last_text.as_ref().map(|(channel, text)| (*channel, &**text));
        let (channel, text) = flagged.or(last).filter(|_| with_excerpt).unzip();
        Self {
            time: humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
            request_id,
            recipe: &verdict.recipe.name,
            decision: verdict.decision().map(|decision| &*decision.name),
            action: verdict.action_name(),
            enforced: verdict.is_enforced,
            model: verdict.model.as_deref().map(|model| &model[..model.floor_char_boundary(256)]),
            guard_ms: took.as_micros() as f64 / 1000.0,
            warnings: verdict.warnings.iter().map(|warning| warning.code()).collect(),
            redacted: listed(&verdict.redacted),
            text: text.map(|text| &text[..text.floor_char_boundary(MAX_EXCERPT)]),
            signals,
            string_ids,
            channel,
        }
    }
}

fn in_context(span: &Span) -> (Channel, &str) {
    let (text, range) = (&span.passage.source, &span.passage.range);
    let start = text.floor_char_boundary(range.start.saturating_sub(CONTEXT));
    (span.channel, &text[start..text.floor_char_boundary(range.end + CONTEXT)])
}
