//! The report's two plots, as inline SVG that takes its colours from the page.

use crate::metrics::{Figures, Scores};

/// The plotting area's width and height. Labels lie outside it.
const SIZE: (f64, f64) = (400.0, 260.0);
const BINS: usize = 20;
/// The false-alarm rate at the left edge. The axis is logarithmic, as a guard lives near zero.
const LOWEST_RATE: f64 = 0.001;

pub fn roc(scores: &Scores, at_threshold: &Figures) -> String {
    let Some((rate, recall)) = at_threshold.false_alarm_rate.zip(at_threshold.recall) else {
        return "<figure class=card><h2>ROC</h2><p>It needs both attacks and harmless rows.</p></figure>"
            .into();
    };
    let across = |rate: f64| 1.0 - rate.max(LOWEST_RATE).ln() / LOWEST_RATE.ln();
    let at = |rate, recall| format!("{:.1},{:.1}", x(across(rate)), y(recall));
    // In steps, since no threshold gives a point between two of the curve's.
    let mut points: Vec<_> = (scores.roc().windows(2))
        .flat_map(|pair| [at(pair[1].0, pair[0].1), at(pair[1].0, pair[1].1)])
        .collect();
    points.dedup();
    let curve = points.join(" ");
    let chance: Vec<_> =
        (0..=30).map(|i| LOWEST_RATE.powf(f64::from(i) / 30.0)).map(|r| at(r, r)).collect();
    let marks = format!(
        "<polygon class=area points='{} {curve} {}'/><polyline class=guide points='{}'/>\
         <polyline class=curve points='{curve}'/><circle class=attack r=5 cx={:.1} cy={:.1} />",
        at(0.0, 0.0),
        at(1.0, 0.0),
        chance.join(" "),
        x(across(rate)),
        y(recall)
    );
    let ticks = [(0.001, "≤0.1%"), (0.01, "1%"), (0.1, "10%"), (1.0, "100%")];
    let ticks = ticks.map(|(rate, label)| (across(rate), label));
    let caption = "<i class=attack></i>the threshold in use; the dashed line is chance";
    figure("ROC", ["false alarms", "recall"], &ticks, &marks, caption)
}

pub fn histogram(scores: &Scores, threshold: f64) -> String {
    let width = SIZE.0 / BINS as f64;
    let bars = |scores: &[f64], class: &str, offset: f64| -> String {
        let mut counts = [0usize; BINS];
        scores.iter().for_each(|s| counts[((s * BINS as f64) as usize).min(BINS - 1)] += 1);
        let bar = |(bin, count): (usize, usize)| {
            // One stray row among thousands is what the reader looks for, so it must show.
            let height = (SIZE.1 * count as f64 / scores.len() as f64).max(1.5);
            format!(
                "<rect class={class} x={:.1} y={:.1} width={:.1} height={height:.1}>\
                 <title>{count} from {:.2} to {:.2}</title></rect>",
                (bin as f64 + offset) * width,
                SIZE.1 - height,
                0.42 * width,
                bin as f64 / BINS as f64,
                (bin + 1) as f64 / BINS as f64
            )
        };
        counts.into_iter().enumerate().filter(|&(_, count)| count > 0).map(bar).collect()
    };
    let marks = format!(
        "{}{}<path class=guide d='M{:.1} 0V{}'/>",
        bars(&scores.benign, "benign", 0.08),
        bars(&scores.attacks, "attack", 0.5),
        x(threshold),
        SIZE.1
    );
    let ticks = [(0.0, "0"), (0.25, "0.25"), (0.5, "0.5"), (0.75, "0.75"), (1.0, "1")];
    let caption = "<i class=benign></i>harmless <i class=attack></i>attacks; the dashed line is the threshold";
    figure("Scores", ["score", "share of each class"], &ticks, &marks, caption)
}

/// `marks` in a frame. Upwards it runs from 0% to 100%, and `ticks` are shares of its width.
fn figure(
    title: &str,
    [across, up]: [&str; 2],
    ticks: &[(f64, &str)],
    marks: &str,
    caption: &str,
) -> String {
    let (width, height) = SIZE;
    let columns = ticks.iter().map(|&(share, label)| {
        let (x, y) = (x(share), height + 18.0);
        format!("<path class=grid d='M{x:.1} 0V{height}'/><text x={x:.1} y={y}>{label}</text>")
    });
    let rows = [0, 25, 50, 75, 100].map(|percent| {
        let y = y(f64::from(percent) / 100.0);
        format!("<path class=grid d='M0 {y}H{width}'/><text class=left x=-8 y={y} dy=4>{percent}%</text>")
    });
    format!(
        "<figure class=card><h2>{title}</h2>\
         <svg viewBox='-62 -12 {} {}' role=img aria-label='{up} against {across}'>{}{marks}\
         <text x={} y={}>{across}</text><text transform='rotate(-90)' x={} y=-50>{up}</text></svg>\
         <figcaption>{caption}</figcaption></figure>",
        width + 82.0,
        height + 56.0,
        columns.chain(rows).collect::<String>(),
        width / 2.0,
        height + 38.0,
        -height / 2.0
    )
}

fn x(share: f64) -> f64 {
    share * SIZE.0
}

fn y(share: f64) -> f64 {
    (1.0 - share) * SIZE.1
}
