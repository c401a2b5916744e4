//! What the gateway did while the command had the terminal.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use doorward_guard::Verdict;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

use crate::cmd::scan::printable;

const SHOWN_PASSAGES: usize = 50;
/// Further passages are neither counted nor shown.
const COUNTED_PASSAGES: usize = 10_000;
const SHOWN_WARNINGS: usize = 10;
/// Of a passage or a warning.
const SHOWN_CHARACTERS: usize = 300;

#[derive(Default)]
pub struct Summary(Mutex<Tally>);

#[derive(Default)]
struct Tally {
    /// Requests, by the name of their action.
    actions: BTreeMap<&'static str, u64>,
    is_monitored: bool,
    /// Agents resend the whole conversation, so each passage comes many times.
    ids: BTreeSet<String>,
    /// Ids and excerpts, in the order in which they first came.
    passages: Vec<(String, String)>,
    warnings: Vec<String>,
}

impl Summary {
    fn tally(&self) -> MutexGuard<'_, Tally> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes the log's warnings, which would otherwise land in the middle of the command's screen.
    pub fn keep_warnings(self: &Arc<Self>) {
        let lines = fmt::layer().without_time().with_target(false).with_level(false);
        tracing_subscriber::registry()
            .with(lines.with_writer(self.clone()))
            .with(Targets::new().with_target("doorward", LevelFilter::WARN))
            .init();
    }

    pub fn add(&self, verdict: &Verdict) {
        let mut tally = self.tally();
        *tally.actions.entry(verdict.action_name()).or_default() += 1;
        tally.is_monitored = !verdict.is_enforced;
        for span in &verdict.redacted {
            let is_new = tally.ids.len() < COUNTED_PASSAGES && tally.ids.insert(span.id.clone());
            if is_new && tally.passages.len() < SHOWN_PASSAGES {
                tally.passages.push((span.id.clone(), excerpt(span.passage.text())));
            }
        }
    }

    /// `allow_list` is the list's file, unless it is the usual one.
    pub fn report(&self, allow_list: Option<&Path>) -> String {
        let tally = self.tally();
        let mut lines: Vec<_> = tally.warnings.iter().map(|w| format!("doorward: {w}")).collect();
        let requests: u64 = tally.actions.values().sum();
        if requests == 0 {
            lines.push(
                "doorward: no request came through the gateway. If the command called a model, it \
                 was NOT guarded: it has an address of its own, or another API."
                    .into(),
            );
        } else {
            let would = if tally.is_monitored { "would have been " } else { "" };
            let count = |action| tally.actions.get(action).copied().unwrap_or(0);
            let mut parts = vec![format!("{} checked", counted(requests, "request"))];
            for (number, noun, verb) in [
                (tally.ids.len() as u64, "passage", "withheld"),
                (count("refuse"), "request", "refused"),
                (count("unavailable"), "request", "turned away unread"),
                (count("block_answer"), "answer", "blocked"),
            ] {
                parts.extend(
                    (number > 0).then(|| format!("{} {would}{verb}", counted(number, noun))),
                );
            }
            lines.push(format!("doorward: {}", parts.join(", ")));
        }
        lines.extend(tally.passages.iter().map(|(id, text)| format!("  {id}\n  | {text}")));
        if let more @ 1.. = tally.ids.len() - tally.passages.len() {
            lines.push(format!("  and {more} more; --audit-log records them all"));
        }
        if !tally.passages.is_empty() {
            let option = allow_list.map(|file| format!(" --allow-list {file:?}"));
            let option = option.unwrap_or_default();
            lines.push(format!(
                "If one is harmless, let it through with: doorward allow{option} ID"
            ));
        }
        lines.join("\n") + "\n"
    }
}

/// The log writes each event in one call.
impl io::Write for &Summary {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let (warning, mut tally) = (excerpt(&String::from_utf8_lossy(line)), self.tally());
        if tally.warnings.len() < SHOWN_WARNINGS && !tally.warnings.contains(&warning) {
            tally.warnings.push(warning);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn counted(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// One line that is safe to print.
fn excerpt(text: &str) -> String {
    let mut characters = text.trim().chars();
    let start: String = characters.by_ref().take(SHOWN_CHARACTERS).collect();
    printable(&start) + characters.next().map_or("", |_| "…")
}
