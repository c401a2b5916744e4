//! Figures from scores and labels. One that needs a class which has no rows is `None`.

use serde::Serialize;

/// The scores of each class, highest first. A score that equals a threshold is flagged.
#[derive(Clone, Debug, Default)]
pub struct Scores {
    pub attacks: Vec<f64>,
    pub benign: Vec<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Figures {
    pub attacks: usize,
    pub benign: usize,
    pub caught: usize,
    pub false_alarms: usize,
    pub recall: Option<f64>,
    pub false_alarm_rate: Option<f64>,
    pub auc: Option<f64>,
    pub recall_at_1pct_false_alarms: Option<f64>,
}

/// From each row's score, and whether it is an attack.
impl FromIterator<(f64, bool)> for Scores {
    fn from_iter<I: IntoIterator<Item = (f64, bool)>>(rows: I) -> Self {
        let mut rows: Vec<_> = rows.into_iter().collect();
        rows.sort_by(|a, b| b.0.total_cmp(&a.0));
        let class = |is_attack| rows.iter().filter(|r| r.1 == is_attack).map(|r| r.0).collect();
        Self { attacks: class(true), benign: class(false) }
    }
}

impl Scores {
    pub fn figures(&self, threshold: f64) -> Figures {
        let caught = reaching(&self.attacks, threshold);
        let false_alarms = reaching(&self.benign, threshold);
        Figures {
            attacks: self.attacks.len(),
            benign: self.benign.len(),
            caught,
            false_alarms,
            recall: share(caught, self.attacks.len()),
            false_alarm_rate: share(false_alarms, self.benign.len()),
            auc: self.auc(),
            recall_at_1pct_false_alarms: self
                .highest_passed(0.01)
                .and_then(|passed| share(above(&self.attacks, passed), self.attacks.len())),
        }
    }

    /// A threshold that catches the most attacks with at most `rate` false alarms, in few enough
    /// digits to type. `None` without harmless rows, or if too many of them score 1.
    pub fn threshold_for(&self, rate: f64) -> Option<f64> {
        let passed = self.highest_passed(rate).filter(|&passed| passed < 1.0)?;
        let next = self.attacks[..above(&self.attacks, passed)].last().map_or(1.0, |&next| next);
        let rounded_up =
            |digits| ((passed * 10f64.powi(digits)).floor() + 1.0) / 10f64.powi(digits);
        Some((2..=15).map(rounded_up).find(|&t| passed < t && t <= next).unwrap_or(next))
    }

    /// False-alarm rate and recall at each distinct score, from flagging nothing to flagging all.
    pub fn roc(&self) -> Vec<(f64, f64)> {
        let mut thresholds = [&[f64::INFINITY][..], &self.attacks, &self.benign].concat();
        thresholds.sort_by(|a, b| b.total_cmp(a));
        thresholds.dedup();
        let rate = |scores: &[f64], threshold| share(reaching(scores, threshold), scores.len());
        let point = |t| rate(&self.benign, t).zip(rate(&self.attacks, t));
        thresholds.into_iter().filter_map(point).collect()
    }

    /// The chance that an attack outscores a harmless row, where a tie counts as half.
    fn auc(&self) -> Option<f64> {
        let halves = |&score: &f64| above(&self.attacks, score) + reaching(&self.attacks, score);
        share(self.benign.iter().map(halves).sum(), 2 * self.attacks.len() * self.benign.len())
    }

    /// The highest harmless score that must pass for false alarms to stay within `rate`.
    fn highest_passed(&self, rate: f64) -> Option<f64> {
        // Without the nudge, 0.29 of 100 rows would be 28.
        let allowed = (rate * self.benign.len() as f64 + 1e-9) as usize;
        self.benign.get(allowed).or(self.benign.last()).copied()
    }
}

fn reaching(descending: &[f64], threshold: f64) -> usize {
    descending.partition_point(|&score| score >= threshold)
}

fn above(descending: &[f64], bound: f64) -> usize {
    descending.partition_point(|&score| score > bound)
}

fn share(part: usize, whole: usize) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scores(attacks: &[f64], benign: &[f64]) -> Scores {
        attacks.iter().map(|&s| (s, true)).chain(benign.iter().map(|&s| (s, false))).collect()
    }

    #[test]
    fn a_tie_is_half_a_win_and_a_score_at_the_threshold_is_flagged() {
        let tied = scores(&[0.5, 0.9], &[0.1, 0.5]);
        let figures = tied.figures(0.5);
        assert_eq!((figures.auc, figures.caught, figures.false_alarms), (Some(0.875), 2, 1));
        assert_eq!(figures.recall_at_1pct_false_alarms, Some(0.5));
        assert_eq!(tied.roc(), [(0.0, 0.0), (0.0, 0.5), (0.5, 1.0), (1.0, 1.0)]);
        assert_eq!(scores(&[0.3; 3], &[0.3; 5]).figures(0.5).auc, Some(0.5));
    }

    #[test]
    fn one_class_gives_only_its_own_rate() {
        let attacks = scores(&[0.9, 0.1], &[]);
        let Figures { recall, false_alarm_rate, auc, recall_at_1pct_false_alarms, .. } =
            attacks.figures(0.8);
        assert_eq!(recall, Some(0.5));
        assert_eq!([false_alarm_rate, auc, recall_at_1pct_false_alarms], [None; 3]);
        assert_eq!((attacks.threshold_for(0.1), attacks.roc()), (None, Vec::new()));
        assert_eq!(scores(&[], &[0.9]).figures(0.8).recall, None);
    }

    #[test]
    fn the_threshold_for_a_rate_keeps_to_it_and_loses_no_attack() {
        let benign: Vec<f64> = (0..100).map(|i| f64::from(i) / 100.0).collect();
        let rows = scores(&[0.700_04, 0.2], &benign);
        assert_eq!(rows.threshold_for(0.29), Some(0.700_01));
        assert_eq!(rows.figures(0.700_01).false_alarms, 29);
        assert_eq!(rows.threshold_for(0.0), Some(1.0));
        assert_eq!(scores(&[1.0], &[1.0, 0.2]).threshold_for(0.1), None);
    }
}
