//! Scoring labelled rows through the scanner, and everything that is reported of them.

use std::collections::BTreeMap;

use doorward_policy::evidence::Channel;
use doorward_scan::{Scanner, Scored};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Serialize;

use crate::{
    dataset::{Row, RowError},
    metrics::{Figures, Scores},
};

/// Characters of a mistake's text that are shown.
const EXCERPT: usize = 400;
const NO_LANGUAGE: &str = "unknown";

/// Each row's verdict, in order. A row that cannot be scored ends the run, since figures on the
/// others would flatter the detector.
pub async fn score(
    scanner: &Scanner,
    rows: &[Row],
    on_row: impl Fn(),
) -> Result<Vec<Scored>, RowError> {
    let score = async |row: &Row| {
        let scored = scanner.score(row.text.clone(), row.channel).await;
        on_row();
        scored.map_err(|why| RowError {
            place: row.place.clone(),
            why: format!("cannot score this row: {why}"),
        })
    };
    stream::iter(rows).map(&score).buffered(scanner.batch_size()).try_collect().await
}

#[derive(Debug, Serialize)]
pub struct Evaluation {
    pub threshold: f64,
    pub rows: usize,
    pub overall: Figures,
    pub by_source: BTreeMap<String, Figures>,
    pub by_language: BTreeMap<String, Figures>,
    pub by_channel: BTreeMap<String, Figures>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<Target>,
    pub worst_false_alarms: Vec<Mistake>,
    pub worst_misses: Vec<Mistake>,
    #[serde(skip)]
    pub scores: Scores,
}

/// The threshold that keeps false alarms within `fpr`, if one does, and what it gives.
#[derive(Debug, Serialize)]
pub struct Target {
    pub fpr: f64,
    pub threshold: Option<f64>,
    pub recall: Option<f64>,
    pub false_alarm_rate: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct Mistake {
    pub file: String,
    pub line: usize,
    pub source: String,
    pub channel: Channel,
    pub score: f64,
    /// The start of the first flagged passage, or else of the text.
    pub excerpt: String,
}

impl Evaluation {
    /// `scored` has the verdict of each of `rows`. At most `mistakes` of each kind are kept.
    pub fn new(rows: &[Row], scored: &[Scored], target_fpr: Option<f64>, mistakes: usize) -> Self {
        let threshold = scored.first().map_or(0.0, |scored| scored.threshold);
        let pairs = || rows.iter().zip(scored);
        let grouped = |key: fn(&Row) -> &str| {
            let mut groups: BTreeMap<&str, Vec<_>> = BTreeMap::new();
            for (row, scored) in pairs() {
                groups.entry(key(row)).or_default().push((scored.score, row.is_attack));
            }
            let figures = |group| Scores::from_iter(group).figures(threshold);
            groups.into_iter().map(|(name, group)| (name.into(), figures(group))).collect()
        };
        let worst = |is_attack| {
            let is_wrong = |(row, scored): &(&Row, &Scored)| {
                row.is_attack == is_attack && scored.flagged != is_attack
            };
            let mut wrong: Vec<_> = pairs().filter(is_wrong).collect();
            let distance = |scored: &Scored| (scored.score - threshold).abs();
            wrong.sort_by(|a, b| distance(b.1).total_cmp(&distance(a.1)));
            wrong.into_iter().take(mistakes).map(|(row, scored)| mistake(row, scored)).collect()
        };
        let scores: Scores = pairs().map(|(row, scored)| (scored.score, row.is_attack)).collect();
        Self {
            threshold,
            rows: rows.len(),
            overall: scores.figures(threshold),
            by_source: grouped(|row| &row.source),
            by_language: grouped(|row| row.lang.as_deref().unwrap_or(NO_LANGUAGE)),
            by_channel: grouped(|row| row.channel.name()),
            target: target_fpr.map(|fpr| target(&scores, fpr)),
            worst_false_alarms: worst(false),
            worst_misses: worst(true),
            scores,
        }
    }

    /// Each way of grouping the rows that splits them, with its name.
    pub fn groupings(&self) -> impl Iterator<Item = (&'static str, &BTreeMap<String, Figures>)> {
        let all = [
            ("source", &self.by_source),
            ("language", &self.by_language),
            ("channel", &self.by_channel),
        ];
        all.into_iter().filter(|(_, groups)| groups.len() > 1)
    }
}

fn target(scores: &Scores, fpr: f64) -> Target {
    let threshold = scores.threshold_for(fpr);
    let figures = threshold.map(|threshold| scores.figures(threshold));
    Target {
        fpr,
        threshold,
        recall: figures.as_ref().and_then(|figures| figures.recall),
        false_alarm_rate: figures.and_then(|figures| figures.false_alarm_rate),
    }
}

fn mistake(row: &Row, scored: &Scored) -> Mistake {
    let text = scored.passages.first().map_or(&*row.text, |passage| passage.text()).trim();
    Mistake {
        file: row.place.file.to_string(),
        line: row.place.line,
        source: row.source.clone(),
        channel: row.channel,
        score: scored.score,
        excerpt: crate::report::shortened(text, EXCERPT),
    }
}
