//! `doorward eval`: how well a detector does on labelled rows.

use std::{
    io::{self, Read, Write},
    path::PathBuf,
};

use anyhow::{Context, Result, ensure};
use doorward_eval::{
    dataset::{Dataset, Row},
    evaluation::{self, Evaluation, Mistake},
    metrics::Figures,
    output::Output,
    report,
};
use doorward_policy::evidence::Channel;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::scan::printable;
use crate::{
    detectors::DetectorArgs,
    input::{self, MAX_TEXT},
};

/// Characters of a group's name, and of a mistake's text, that the terminal gets.
const SHOWN: (usize, usize) = (40, 160);

#[derive(clap::Args)]
pub struct Eval {
    #[command(flatten)]
    rows: RowsArgs,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Also write an HTML report with ROC and score plots
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Print the threshold that keeps false alarms within this rate, such as 0.01 or 1%
    #[arg(long, value_name = "RATE", value_parser = rate)]
    target_fpr: Option<f64>,
    /// How many of the worst false alarms, and of the worst misses, to list
    #[arg(long, value_name = "COUNT", default_value_t = 10)]
    mistakes: usize,
    #[command(flatten)]
    detector: DetectorArgs,
}

/// The labelled rows that `eval` and `tune` read.
#[derive(clap::Args)]
pub struct RowsArgs {
    /// JSONL or CSV with `text`, `label` and perhaps `channel`, or a labelled audit log (`-` or
    /// `.gz` too)
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// For rows that name none: user, tool or assistant
    #[arg(long, default_value = "user")]
    channel: Channel,
}

impl RowsArgs {
    /// At least one row from each file, but for audit logs, of which some may have no label yet.
    pub fn read(&self) -> Result<Vec<Row>> {
        let mut dataset = Dataset::default();
        for file in &self.files {
            let (name, mut bytes) = (file.display(), Vec::new());
            let read = input::open(file)?.take(MAX_TEXT as u64 + 1).read_to_end(&mut bytes);
            read.with_context(|| format!("cannot read {name}"))?;
            ensure!(bytes.len() <= MAX_TEXT, "{name} is larger than {MAX_TEXT} bytes: split it");
            let seen = dataset.rows.len() + dataset.unlabelled;
            dataset.add(file, &bytes, self.channel)?;
            ensure!(dataset.rows.len() + dataset.unlabelled > seen, "{name} has no rows");
        }
        ensure!(
            !dataset.rows.is_empty(),
            r#"no line of the audit log has a label: add "label": "benign" or "attack" to some"#
        );
        if dataset.unlabelled > 0 {
            writeln!(io::stderr(), "Audit lines skipped for no label: {}", dataset.unlabelled)?;
        }
        let mut blank = dataset.rows.iter().filter(|row| row.text.trim().is_empty());
        if let Some(Row { place, .. }) = blank.next() {
            let count = 1 + blank.count();
            writeln!(io::stderr(), "Rows with no text, which score 0: {count}, first at {place}")?;
        }
        Ok(dataset.rows)
    }
}

/// On standard error, if that is a terminal, until it is dropped.
pub fn progress_bar(verb: &'static str, steps: usize) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{prefix} {wide_bar} {pos}/{len}, {eta} left")?;
    let bar = ProgressBar::new(steps as u64).with_style(style).with_prefix(verb);
    Ok(bar.with_finish(ProgressFinish::AndClear))
}

impl Eval {
    pub async fn run(self) -> Result<()> {
        let page = self.report.as_ref().map(|file| Output::check(file, &self.rows.files));
        let (page, rows) = (page.transpose()?, self.rows.read()?);
        let scanner = self.detector.scanner().await?;
        let bar = progress_bar("scoring", rows.len())?;
        let scored = evaluation::score(&scanner, &rows, move || bar.inc(1)).await?;
        let evaluation = Evaluation::new(&rows, &scored, self.target_fpr, self.mistakes);
        // Before the figures, so that `| head` cannot cost the report.
        let written = page.map(|page| page.write(&report::html(&evaluation))).transpose();
        let shown = match self.json {
            true => serde_json::to_string_pretty(&evaluation)?,
            false => readable(&evaluation),
        };
        writeln!(io::stdout(), "{shown}")?;
        written?;
        Ok(())
    }
}

fn rate(text: &str) -> Result<f64, &'static str> {
    let (number, scale) = text.strip_suffix('%').map_or((text, 1.0), |number| (number, 100.0));
    let rate = number.trim().parse::<f64>().ok().map(|number| number / scale);
    rate.filter(|rate| (0.0..1.0).contains(rate)).ok_or("give a rate under 1, such as 0.01 or 1%")
}

fn readable(evaluation: &Evaluation) -> String {
    let Evaluation { rows, threshold, overall, .. } = evaluation;
    let named = |name: &str, figures: &Figures| {
        (format!("  {}", printable(&report::shortened(name, SHOWN.0))), report::cells(figures))
    };
    let mut table = vec![
        (String::new(), report::COLUMNS.map(String::from)),
        ("all rows".into(), report::cells(overall)),
    ];
    for (name, groups) in evaluation.groupings() {
        table.push((format!("by {name}"), Default::default()));
        table.extend(groups.iter().map(|(name, figures)| named(name, figures)));
    }
    let width = table.iter().map(|(name, _)| name.chars().count()).max().unwrap_or_default();
    let line = |(name, cells): &(String, [String; 6])| {
        let cell = |(cell, column): (_, &str)| format!("  {cell:>0$}", column.len().max(6));
        let cells: String = cells.iter().zip(report::COLUMNS).map(cell).collect();
        format!("{name:width$}{cells}").trim_end().to_owned()
    };
    let mut sections = vec![
        format!("{rows} rows at threshold {threshold}"),
        table.iter().map(line).collect::<Vec<_>>().join("\n"),
    ];
    sections.extend(mistakes("false alarms", overall.false_alarms, &evaluation.worst_false_alarms));
    sections.extend(mistakes("misses", overall.attacks - overall.caught, &evaluation.worst_misses));
    sections.extend(evaluation.target.iter().map(|target| report::advice(target, overall.benign)));
    sections.join("\n\n")
}

fn mistakes(kind: &str, count: usize, worst: &[Mistake]) -> Option<String> {
    let item = |Mistake { file, line, channel, score, excerpt, .. }: &Mistake| {
        let (file, excerpt) = (printable(file), printable(&report::shortened(excerpt, SHOWN.1)));
        format!("\n  {score:.3}  {file}:{line} ({channel})\n  | {excerpt}")
    };
    let items: String = worst.iter().map(item).collect();
    (!worst.is_empty()).then(|| format!("Worst {kind} ({} of {count}){items}", worst.len()))
}
