//! Logs on standard error.

use std::{env, io};

use anyhow::{Context, Result};
use tracing::level_filters::LevelFilter;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

/// Lines that may wait for a slow reader. Further ones are dropped, so that no request waits.
const QUEUE: usize = 8192;

/// Logs until the guard is dropped. Only our own crates are heard: libraries may log headers.
pub fn start(as_json: bool) -> Result<WorkerGuard> {
    let level = env::var("DOORWARD_LOG")
        .map_or(Ok(LevelFilter::INFO), |level| level.parse())
        .context("DOORWARD_LOG")?;
    let (writer, guard) =
        NonBlockingBuilder::default().buffered_lines_limit(QUEUE).finish(io::stderr());
    let lines = fmt::layer().with_writer(writer).with_target(false);
    let lines = if as_json { lines.json().flatten_event(true).boxed() } else { lines.boxed() };
    tracing_subscriber::registry()
        .with(lines)
        .with(Targets::new().with_target("doorward", level))
        .init();
    Ok(guard)
}
