//! `doorward scan --jsonl`: one line out for each row in, in order, on every core.

use std::{
    io::{self, BufRead, Read, Write},
    path::Path,
    process::ExitCode,
    thread,
};

use anyhow::{Context, Result, anyhow, ensure};
use doorward_policy::evidence::Channel;
use doorward_scan::Scanner;
use doorward_wire::json;
use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;

use super::scan::summary;
use crate::input::{self, MAX_TEXT};

const MAX_DEPTH: usize = 128;

pub async fn run(scanner: &Scanner, file: &Path, usual: Channel) -> Result<ExitCode> {
    let (mut reader, name) = (input::open(file)?, file.display().to_string());
    let at_once = scanner.batch_size();
    let (sender, mut lines) = mpsc::channel(at_once);
    let reading = thread::spawn(move || {
        for number in 1usize.. {
            let mut line = Vec::new();
            let count = reader.by_ref().take(MAX_TEXT as u64 + 1).read_until(b'\n', &mut line)?;
            ensure!(count <= MAX_TEXT, "line {number} is longer than {MAX_TEXT} bytes");
            if count == 0
                || (!line.trim_ascii().is_empty() && sender.blocking_send((number, line)).is_err())
            {
                break;
            }
        }
        Ok(())
    });

    let score = |(number, line): (usize, Vec<u8>)| async move {
        let scored = async {
            let (text, channel) = row(&line)?;
            anyhow::Ok(scanner.score(text.into(), channel.unwrap_or(usual)).await?)
        };
        (number, scored.await)
    };
    let mut results =
        stream::poll_fn(move |context| lines.poll_recv(context)).map(score).buffered(at_once);
    let mut status = ExitCode::SUCCESS;
    while let Some((number, result)) = results.next().await {
        // A row that fails keeps its line, so that the output still lines up with the input.
        let line = result.map(|scored| summary(&scored)).unwrap_or_else(|error| {
            let _ = writeln!(io::stderr(), "doorward: {name}: line {number}: {error:#}");
            status = 2.into();
            serde_json::json!({"error": format!("line {number}: {error:#}")})
        });
        writeln!(io::stdout(), "{line}")?;
    }
    reading
        .join()
        .map_err(|_| anyhow!("the reader crashed"))?
        .with_context(|| format!("cannot read {name}"))?;
    Ok(status)
}

fn row(line: &[u8]) -> Result<(String, Option<Channel>)> {
    let document = json::parse(line, MAX_DEPTH)?;
    let text = document
        .root()
        .get("text")?
        .and_then(json::Value::as_str)
        .context("a row needs a string `text`")?;
    let channel = document
        .root()
        .get("channel")?
        .map(|name| name.as_str().unwrap_or(name.raw().into()).parse());
    Ok((text.into(), channel.transpose().map_err(|why: String| anyhow!(why))?))
}
