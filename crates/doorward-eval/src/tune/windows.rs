//! Reading the anchors and the user's rows with the encoder, on every core.

use std::{
    ops::Range,
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

use doorward_model::builtin::{
    Builtin,
    adapter::{Encoded, Point, Space},
};
use doorward_scan::ScanError;

use super::anchors::{self, Pair};
use crate::dataset::Row;

/// A row's windows that the encoder reads, highest first.
pub struct Windows {
    pub points: Vec<Point>,
    /// For a harmless row, its highest window with an attack planted in it.
    pub planted: Option<Point>,
}

/// The highest window of each side of a pair.
pub fn of_pair(model: &Builtin, pair: &Pair) -> Result<[Encoded; 2], ScanError> {
    let [attack, benign] = pair.texts().map(|text| {
        let highest = highest_first(model.encode(&text, pair.channel)?).into_iter().next();
        highest.map(|(_, window)| window).ok_or(ScanError::unavailable("an anchor is empty"))
    });
    Ok([attack?, benign?])
}

/// `turn` picks the attack that is planted, and its place.
pub fn of_row(
    model: &Builtin,
    space: &Space,
    row: &Row,
    pairs: &[Pair],
    turn: usize,
) -> Result<Windows, ScanError> {
    let windows = highest_first(model.encode(&row.text, row.channel)?);
    let host = windows.first().and_then(|(range, _)| row.text.get(range.clone()));
    let pair = pairs.iter().filter(|pair| pair.channel == row.channel).cycle().nth(turn);
    let mut planted = None;
    if let Some((host, pair)) = host.zip(pair).filter(|_| !row.is_attack) {
        let (text, middle) = anchors::plant(host, &pair.attack, turn);
        let mut windows = highest_first(model.encode(&text, row.channel)?).into_iter();
        planted = windows.find(|(range, _)| range.contains(&middle)).map(|(_, w)| space.place(&w));
    }
    Ok(Windows { points: windows.iter().map(|(_, window)| space.place(window)).collect(), planted })
}

fn highest_first(mut windows: Vec<(Range<usize>, Encoded)>) -> Vec<(Range<usize>, Encoded)> {
    windows.sort_by(|a, b| b.1.logit.total_cmp(&a.1.logit));
    windows
}

/// `work` on each of `0..count`, in order. The threads are plain ones, since a pool's worker that
/// waits for the model's thread would start further items on its own stack.
pub fn on_every_core<T: Send + Sync>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let results: Vec<OnceLock<T>> = (0..count).map(|_| OnceLock::new()).collect();
    let next = AtomicUsize::new(0);
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let at = next.fetch_add(1, Ordering::Relaxed)
                    && at < count
                {
                    results[at].get_or_init(|| work(at));
                }
            });
        }
    });
    results.into_iter().filter_map(OnceLock::into_inner).collect()
}
