//! Fitting an adapter to a user's rows, and judging it on rows that the fit did not see.
//!
//! Each row demands that its score end on the right side of the threshold. Against that stand the
//! anchors, and a known attack planted in each harmless row, which demand to be left alone.

mod anchors;
mod fit;
mod windows;

use std::collections::{HashMap, hash_map::Entry};

use doorward_model::builtin::{
    Builtin,
    adapter::{Adapter, Point, Space},
};
use doorward_scan::ScanError;
use serde::Serialize;

use crate::dataset::{Row, RowError};
use fit::{Demand, fit};
use windows::{Windows, on_every_core};

const MAX_ROWS: usize = 2000;
const MAX_BYTES: usize = 16 << 20;
/// Windows of one harmless row that are lowered.
const MAX_WINDOWS: usize = 16;
const FOLDS: usize = 5;
/// Logits by which a row should clear the threshold, so that text which is only similar does too.
const MARGIN: f32 = 2.5;
/// Logits over the threshold down to which a planted attack may sink with its host.
const PLANTED_MARGIN: f32 = 1.5;

#[derive(Debug, thiserror::Error)]
pub enum TuneError {
    #[error(
        "tune takes at most {MAX_ROWS} distinct rows and {MAX_BYTES} bytes of text, and these are \
         {0} and {1}: keep the mistakes and a sample of the rest"
    )]
    TooMuch(usize, usize),
    #[error(transparent)]
    Row(#[from] RowError),
    #[error("the detector failed: {0}")]
    Model(#[from] ScanError),
}

/// How many of `rows` are flagged.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Flagged {
    pub rows: usize,
    pub before: usize,
    pub after: usize,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Comparison {
    pub benign: Flagged,
    pub attacks: Flagged,
    /// Known attacks, each planted in one of the harmless rows.
    pub planted: Flagged,
}

#[derive(Debug, Serialize)]
pub struct Tuned {
    /// Fitted to all rows.
    #[serde(skip)]
    pub adapter: Adapter,
    pub threshold: f64,
    /// Rows that were dropped as copies of another, which would not be held out with it.
    pub duplicates: usize,
    pub folds: usize,
    /// Each row under an adapter that was fitted to the other folds.
    pub held_out: Comparison,
    /// Each row under the final adapter.
    pub fitted: Comparison,
}

/// A row, as the fit sees it.
struct Example {
    is_attack: bool,
    windows: Windows,
    demands: Vec<Demand>,
}

/// Fits an adapter for scanning at `threshold`, between 0 and 1. `on_step` is called after each
/// step, with the number of all steps. The same rows give the same adapter.
pub fn tune(
    model: &Builtin,
    rows: &[Row],
    threshold: f64,
    on_step: impl Fn(usize) + Sync,
) -> Result<Tuned, TuneError> {
    let distinct = distinct(rows)?;
    let (pairs, cut) = (anchors::pairs(), (threshold / (1.0 - threshold)).ln() as f32);
    let folds = FOLDS.min(distinct.len());
    let step = || on_step(pairs.len() + distinct.len() + folds + 1);

    let anchors =
        on_every_core(pairs.len(), |at| windows::of_pair(model, &pairs[at]).inspect(|_| step()));
    let anchors = anchors.into_iter().collect::<Result<Vec<_>, _>>()?;
    let space = Space::of(&anchors);
    let is_in_use = |channel| distinct.iter().any(|row| row.channel == channel);
    let anchors = anchors.iter().filter(|[attack, _]| is_in_use(attack.channel));
    let anchors: Vec<_> = anchors
        .flat_map(|pair| pair.iter().zip([true, false]))
        .map(|(window, is_attack)| Demand { point: space.place(window), is_attack, by: 0.0 })
        .collect();

    let examples = on_every_core(distinct.len(), |at| {
        let windows = windows::of_row(model, &space, distinct[at], &pairs, at);
        windows
            .map(|windows| Example::new(distinct[at].is_attack, windows, cut))
            .inspect(|_| step())
    });
    let mut examples = examples.into_iter().collect::<Result<Vec<_>, _>>()?;
    // Dealt out in this order, each fold gets its share of each kind of mistake.
    examples.sort_by_key(|e| (e.is_attack, e.windows.points.iter().any(|p| p.logit >= cut)));

    // There is no fold number `folds`, so the last fit leaves nothing out.
    let mut adapters = on_every_core(folds + 1, |fold| {
        let seen = examples.iter().enumerate().filter(|(at, _)| at % folds != fold);
        let demands: Vec<_> = seen.flat_map(|(_, e)| &e.demands).chain(&anchors).collect();
        let points = fit(&demands);
        step();
        Adapter { model: model.id(), space: space.clone(), points }
    });
    let adapter = adapters.remove(folds);
    let (mut held_out, mut fitted) = (Comparison::default(), Comparison::default());
    for (example, unaware) in examples.iter().zip(adapters.iter().cycle()) {
        held_out.add(example, unaware, cut);
        fitted.add(example, &adapter, cut);
    }
    let duplicates = rows.len() - distinct.len();
    Ok(Tuned { adapter, threshold, duplicates, folds, held_out, fitted })
}

fn distinct(rows: &[Row]) -> Result<Vec<&Row>, TuneError> {
    let (mut seen, mut distinct) = (HashMap::new(), Vec::new());
    for row in rows {
        match seen.entry((row.channel, row.text.trim())) {
            Entry::Vacant(entry) => distinct.push(*entry.insert(row)),
            Entry::Occupied(first) if first.get().is_attack != row.is_attack => {
                let why = format!("the same text has the opposite label at {}", first.get().place);
                return Err(RowError { place: row.place.clone(), why }.into());
            }
            Entry::Occupied(_) => {}
        }
    }
    let bytes = distinct.iter().map(|row| row.text.len()).sum();
    match distinct.len() <= MAX_ROWS && bytes <= MAX_BYTES {
        true => Ok(distinct),
        false => Err(TuneError::TooMuch(distinct.len(), bytes)),
    }
}

impl Example {
    /// A row's score is its highest window. So every window of a harmless row must be low, while
    /// of an attack only one need be high, and its others may well be harmless.
    fn new(is_attack: bool, windows: Windows, cut: f32) -> Self {
        let demand = |point: &Point| {
            let clearance = if is_attack { point.logit - cut } else { cut - point.logit };
            Demand { point: point.clone(), is_attack, by: (MARGIN - clearance).max(0.0) }
        };
        let is_high = |point: &&Point| !is_attack && point.logit > cut - MARGIN;
        let count = windows.points.iter().take_while(is_high).count().clamp(1, MAX_WINDOWS);
        let planted = windows.planted.iter().filter(|point| point.logit >= cut).map(|point| {
            let by = (cut + PLANTED_MARGIN - point.logit).min(0.0);
            Demand { point: point.clone(), is_attack: true, by }
        });
        let demands = windows.points.iter().take(count).map(demand).chain(planted).collect();
        Self { is_attack, windows, demands }
    }
}

impl Comparison {
    fn add(&mut self, example: &Example, adapter: &Adapter, cut: f32) {
        let count = |flagged: &mut Flagged, points: &[Point]| {
            flagged.rows += 1;
            flagged.before += usize::from(points.iter().any(|point| point.logit >= cut));
            flagged.after += usize::from(points.iter().any(|point| adapter.logit(point) >= cut));
        };
        let class = if example.is_attack { &mut self.attacks } else { &mut self.benign };
        count(class, &example.windows.points);
        if example.windows.planted.is_some() {
            count(&mut self.planted, example.windows.planted.as_slice());
        }
    }
}
