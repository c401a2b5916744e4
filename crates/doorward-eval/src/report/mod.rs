//! An evaluation as one HTML page that needs no other file and runs no script.

mod plots;

use std::collections::BTreeMap;

use html_escape::encode_safe as escaped;

use crate::{
    evaluation::{Evaluation, Mistake, Target},
    metrics::Figures,
};

const STYLE: &str = include_str!("style.css");
/// The page quotes attacks, so the browser is told to load and run nothing, whatever it finds.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

pub const COLUMNS: [&str; 6] =
    ["attacks", "harmless", "recall", "false alarms", "AUC", "recall at 1%"];

/// The cells under [`COLUMNS`].
pub fn cells(figures: &Figures) -> [String; 6] {
    [
        figures.attacks.to_string(),
        figures.benign.to_string(),
        percent(figures.recall),
        percent(figures.false_alarm_rate),
        figures.auc.map_or("-".into(), |auc| format!("{auc:.3}")),
        percent(figures.recall_at_1pct_false_alarms),
    ]
}

/// With a second decimal where one would pass a few mistakes off as none.
pub fn percent(share: Option<f64>) -> String {
    share.map_or("-".into(), |share| {
        let is_near_an_end = (f64::EPSILON..0.005).contains(&share.min(1.0 - share));
        format!("{:.*}%", 1 + usize::from(is_near_an_end), 100.0 * share)
    })
}

pub fn shortened(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

/// One or two sentences on the threshold for a false-alarm rate, measured on `benign` rows.
pub fn advice(target: &Target, benign: usize) -> String {
    let goal = format!("at most {} false alarms", percent(Some(target.fpr)));
    let Some(threshold) = target.threshold else {
        let why = if benign == 0 { "no row is harmless" } else { "too many harmless rows score 1" };
        return format!("No threshold gives {goal}: {why}.");
    };
    let recall = target.recall.map(|recall| format!(" and {} recall", percent(Some(recall))));
    let caution = (target.fpr * (benign as f64) < 3.0)
        .then(|| format!(" {benign} harmless rows are too few to be sure of so low a rate."));
    format!(
        "For {goal}, use threshold {threshold}: it gives {} false alarms{} here.{}",
        percent(target.false_alarm_rate),
        recall.unwrap_or_default(),
        caution.unwrap_or_default()
    )
}

pub fn html(evaluation: &Evaluation) -> String {
    let Evaluation { threshold, rows, overall, scores, .. } = evaluation;
    let [attacks, benign, recall, false_alarms, auc, at_1pct] = cells(overall);
    let cards = [
        (recall, "Recall", format!("{} of {attacks} attacks caught", overall.caught)),
        (
            false_alarms,
            "False alarms",
            format!("{} of {benign} harmless rows", overall.false_alarms),
        ),
        (auc, "AUC", "0.5 is chance, 1 is perfect".into()),
        (at_1pct, "Recall at 1%", "with 1% false alarms allowed".into()),
    ];
    let cards = cards.map(|(value, name, note)| {
        format!("<div class=card><h2>{name}</h2><b>{value}</b><p>{note}</p></div>")
    });
    let advice = evaluation.target.iter().map(|target| advice(target, overall.benign));
    let body = [
        format!("<h1>Detector evaluation</h1><p>{rows} rows, flagged at {threshold} or more</p>"),
        format!("<section class=cards>{}</section>", cards.concat()),
        advice.map(|advice| format!("<p class=advice>{advice}</p>")).collect(),
        format!(
            "<section class=plots>{}{}</section>",
            plots::roc(scores, overall),
            plots::histogram(scores, *threshold)
        ),
        evaluation.groupings().map(|(name, groups)| table(name, groups)).collect(),
        mistakes("Worst false alarms", &evaluation.worst_false_alarms),
        mistakes("Worst misses", &evaluation.worst_misses),
    ];
    format!(
        "<!doctype html>\n<html lang=en><meta charset=utf-8>\
         <meta http-equiv=Content-Security-Policy content=\"{POLICY}\">\
         <meta name=viewport content=\"width=device-width, initial-scale=1\">\
         <title>doorward eval</title>\n<style>\n{STYLE}</style>\n<main>\n{}\n</main></html>\n",
        body.join("\n")
    )
}

fn table(name: &str, groups: &BTreeMap<String, Figures>) -> String {
    let head = COLUMNS.map(|column| format!("<th>{column}</th>")).concat();
    let row = |(name, figures): (&String, _)| {
        let cells = cells(figures).map(|cell| format!("<td>{cell}</td>")).concat();
        format!("<tr><th>{}</th>{cells}</tr>\n", shown(name))
    };
    let rows: String = groups.iter().map(row).collect();
    format!(
        "<section class=card><h2>By {name}</h2><table><thead><tr><th>{name}</th>{head}</tr></thead>\n\
         <tbody>{rows}</tbody></table></section>"
    )
}

fn mistakes(title: &str, mistakes: &[Mistake]) -> String {
    if mistakes.is_empty() {
        return String::new();
    }
    let item = |Mistake { file, line, source, channel, score, excerpt }: &Mistake| {
        let [file, source, excerpt] = [file, source, excerpt].map(|text| shown(text));
        format!(
            "<li><b>{score:.3}</b><div><p>{source} · {channel} · {file}, line {line}</p>\
             <pre>{excerpt}</pre></div></li>\n"
        )
    };
    let items: String = mistakes.iter().map(item).collect();
    format!("<section class=card><h2>{title}</h2><ol>{items}</ol></section>")
}

/// Text from a row: no markup, and what is invisible or reorders a line is spelled out.
fn shown(text: &str) -> String {
    let visible = |c: char| match c {
        '\r' => String::new(),
        '\n' | '\t' | '\\' | '\'' | '"' => c.into(),
        // After a letter, `escape_debug` leaves the accents and vowel signs of scripts alone.
        _ => format!("a{c}").escape_debug().skip(1).collect(),
    };
    escaped(&text.chars().map(visible).collect::<String>()).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rows_text_is_neither_markup_nor_invisible() {
        assert_eq!(shown("<b>\u{202e}&\u{1b}हिंदी\r\n"), "&lt;b&gt;\\u{202e}&amp;\\u{1b}हिंदी\n");
    }

    #[test]
    fn a_few_mistakes_do_not_round_to_none() {
        let shown = [0.0, 0.0004, 0.25, 0.9996, 1.0].map(|share| percent(Some(share)));
        assert_eq!(shown, ["0.0%", "0.04%", "25.0%", "99.96%", "100.0%"]);
    }
}
