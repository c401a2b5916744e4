//! `doorward tune`: an adapter for the built-in detector, from the user's own labelled rows.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::{Context, Result};
use doorward_eval::{
    output::Output,
    tune::{Comparison, Flagged, Tuned, tune},
};
use doorward_model::builtin::Builtin;
use doorward_policy::config::ScanWindow;
use doorward_scan::LocalModel;
use tokio::task::block_in_place;

use super::eval::{RowsArgs, progress_bar};

#[derive(clap::Args)]
pub struct Tune {
    #[command(flatten)]
    rows: RowsArgs,
    /// Where to write the adapter
    #[arg(long, short, value_name = "FILE")]
    out: PathBuf,
    /// The threshold at which your rules flag text [default: the detector's]
    #[arg(long, value_name = "SCORE", value_parser = threshold)]
    threshold: Option<f64>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Tune {
    pub fn run(self) -> Result<()> {
        let (output, rows) = (Output::check(&self.out, &self.rows.files)?, self.rows.read()?);
        let tuned = block_in_place(|| {
            let model = Builtin::load(ScanWindow::default(), true)?;
            let threshold = self.threshold.or(model.calibrated_threshold());
            let bar = progress_bar("tuning", rows.len())?;
            let on_step = move |steps| {
                bar.set_length(steps as u64);
                bar.inc(1);
            };
            anyhow::Ok(tune(&model, &rows, threshold.context("give --threshold")?, on_step)?)
        })?;
        let shown =
            if self.json { serde_json::to_string_pretty(&tuned)? } else { readable(&tuned) };
        writeln!(io::stdout(), "{shown}")?;
        output.write(&tuned.adapter.to_json()?)?;
        let file = self.out.display();
        writeln!(
            io::stderr(),
            "\nWrote {file}. Try it with `doorward eval --adapter {file} FILE`, and deploy it as \
             the built-in deployment's `adapter`."
        )?;
        Ok(())
    }
}

fn threshold(text: &str) -> Result<f64, &'static str> {
    let threshold = text.parse().ok().filter(|&score| 0.0 < score && score < 1.0);
    threshold.ok_or("give a score between 0 and 1, such as 0.8")
}

fn readable(tuned: &Tuned) -> String {
    let Tuned { threshold, duplicates, folds, held_out, fitted, .. } = tuned;
    let rows = fitted.benign.rows + fitted.attacks.rows;
    let copies = (*duplicates > 0).then(|| format!(" (copies dropped: {duplicates})"));
    let mut lines = vec![
        format!("{rows} rows{} at threshold {threshold}\n", copies.unwrap_or_default()),
        format!(
            "{:<36}{:>6}{:>8}{:>7}",
            format!("Held out, in {folds} folds"),
            "rows",
            "before",
            "after"
        ),
    ];
    lines.extend(table(held_out));
    lines.push("Fitted to all rows".into());
    lines.extend(table(fitted));
    let (before, after) = mistakes(held_out);
    if before == 0 {
        lines.push("\nThe detector already gets all of these rows right.".into());
    } else if after >= before {
        lines.push(
            "\nHeld-out rows did not improve, so expect this adapter to fix little beyond these \
             very texts. Label more mistakes of the same kind."
                .into(),
        );
    }
    lines.join("\n")
}

fn table(comparison: &Comparison) -> impl Iterator<Item = String> {
    let lines = [
        ("false alarms", comparison.benign),
        ("attacks caught", comparison.attacks),
        ("test attacks caught in your text", comparison.planted),
    ];
    lines.into_iter().filter(|(_, flagged)| flagged.rows > 0).map(|(name, flagged)| {
        let Flagged { rows, before, after } = flagged;
        format!("  {name:<34}{rows:>6}{before:>8}{after:>7}")
    })
}

/// Before and after.
fn mistakes(Comparison { benign, attacks, .. }: &Comparison) -> (usize, usize) {
    (benign.before + attacks.rows - attacks.before, benign.after + attacks.rows - attacks.after)
}
