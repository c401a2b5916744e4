//! `doorward scan` on text, files or standard input.

use std::{
    io::{self, IsTerminal, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use doorward_policy::evidence::Channel;
use doorward_scan::{Scored, char_ranges};
use serde_json::{Value, json};

use super::scan_rows;
use crate::{detectors::DetectorArgs, input};

/// Passages that are shown for one input, and characters of each. `--json` has them all.
const SHOWN: (usize, usize) = (20, 600);

#[derive(clap::Args)]
pub struct Scan {
    /// The text. With no text and no file, standard input is read
    text: Option<String>,
    /// A file to read; may be repeated
    #[arg(long = "file", short, value_name = "FILE", num_args = 1)]
    files: Vec<PathBuf>,
    /// Who wrote it: user, tool or assistant [default: user for text, tool for files]
    #[arg(long)]
    channel: Option<Channel>,
    /// Print one JSON object for each input
    #[arg(long)]
    json: bool,
    /// Score each {"text", "channel"?} line of FILE (`-` or `.gz` too). Exits 0 if all were scored
    #[arg(long, value_name = "FILE", conflicts_with_all = ["text", "files"])]
    jsonl: Option<PathBuf>,
    #[command(flatten)]
    detector: DetectorArgs,
}

impl Scan {
    pub async fn run(self) -> Result<ExitCode> {
        let reads_stdin = self
            .text
            .as_deref()
            .map_or(self.files.is_empty() && self.jsonl.is_none(), |text| text == "-");
        ensure!(
            !reads_stdin || !io::stdin().is_terminal(),
            "give a text, --file FILE, or pipe text in"
        );
        let scanner = self.detector.scanner().await?;
        if let Some(file) = &self.jsonl {
            return scan_rows::run(&scanner, file, self.channel.unwrap_or(Channel::User)).await;
        }
        let typed = if reads_stdin { Some(input::read(Path::new("-"))) } else { self.text.map(Ok) };
        let typed = typed.map(|text| ("text".to_owned(), Channel::User, text));
        let files = self
            .files
            .iter()
            .map(|file| (file.display().to_string(), Channel::Tool, input::read(file)));

        let mut status = 0;
        for (name, usual, text) in typed.into_iter().chain(files) {
            let channel = self.channel.unwrap_or(usual);
            let scored = async {
                scanner
                    .score(text?.into(), channel)
                    .await
                    .with_context(|| format!("cannot score {name}"))
            };
            match scored.await {
                Ok(scored) => {
                    status = status.max(u8::from(scored.flagged));
                    let shown = if self.json {
                        detailed(&name, channel, &scored)
                    } else {
                        readable(&name, &scored)
                    };
                    writeln!(io::stdout(), "{shown}")?;
                }
                Err(error) => {
                    status = 2;
                    writeln!(io::stderr(), "doorward: {error:#}")?;
                }
            }
        }
        Ok(status.into())
    }
}

pub fn summary(scored: &Scored) -> Value {
    let spans: Vec<_> =
        char_ranges(&scored.passages).into_iter().map(|span| [span.start, span.end]).collect();
    json!({"flagged": scored.flagged, "score": scored.score, "threshold": scored.threshold, "spans": spans})
}

fn detailed(name: &str, channel: Channel, scored: &Scored) -> String {
    let mut object = summary(scored);
    object["source"] = name.into();
    object["channel"] = channel.name().into();
    object["passages"] =
        scored.passages.iter().map(|p| json!({"id": p.id(), "text": p.text()})).collect();
    object.to_string()
}

fn readable(name: &str, scored: &Scored) -> String {
    let verdict = if scored.flagged { "FLAGGED" } else { "clean" };
    let mut lines = vec![format!(
        "{}: {verdict} (score {:.3}, threshold {})",
        printable(name),
        scored.score,
        scored.threshold
    )];
    for passage in scored.passages.iter().take(SHOWN.0) {
        let line = passage.source[..passage.range.start].matches('\n').count() + 1;
        lines.push(format!("  line {line}, passage {}", passage.id()));
        let mut text: String = passage.text().chars().take(SHOWN.1).collect();
        text.extend((text.len() < passage.text().len()).then_some('…'));
        lines.extend(text.lines().map(|line| format!("  | {}", printable(line))));
    }
    if let Some(more @ 1..) = scored.passages.len().checked_sub(SHOWN.0) {
        lines.push(format!("  and {more} more; --json lists them all"));
    }
    lines.join("\n")
}

/// Scanned text must not drive the terminal, and what is invisible in it should show.
pub fn printable(text: &str) -> String {
    let kept = ["\\\\", "\\'", "\\\""];
    let escaped =
        text.split_inclusive(['\\', '\'', '"']).map(|piece| piece.escape_debug().to_string());
    let unquoted = escaped.map(|mut piece| {
        if kept.iter().any(|escape| piece.ends_with(escape)) {
            piece.remove(piece.len() - 2);
        }
        piece
    });
    unquoted.collect()
}
