//! The built-in detector gives the token ids and scores that training's Python code gives.

use doorward_model::builtin::Builtin;
use doorward_policy::{config::ScanWindow, evidence::Channel};
use doorward_scan::{LocalModel, Pace};
use serde::Deserialize;

/// The two runtimes round their int8 activations differently.
const LOGIT_TOLERANCE: f64 = 0.35;

#[derive(Deserialize)]
struct Case {
    text: String,
    channel: Channel,
    ids: Vec<u32>,
    score: f64,
}

#[test]
fn ids_and_scores_equal_pythons() {
    let model = Builtin::load(ScanWindow::default(), false).unwrap();
    let cases: Vec<Case> = serde_json::from_str(include_str!("parity.json")).unwrap();
    assert!(cases.len() >= 20);
    let logit = |score: f64| (score / (1.0 - score)).ln();
    for Case { text, channel, ids, score } in cases {
        assert_eq!(model.token_ids(&text).unwrap(), ids, "{text}");
        let windows = model.plan(&text, channel, &Pace::unhurried()).unwrap();
        let scores =
            windows.iter().map(|window| model.read(&window.tokens.ids, channel).unwrap().score);
        let ours = scores.fold(0.0, f64::max);
        assert!(
            (logit(ours) - logit(score)).abs() < LOGIT_TOLERANCE,
            "{ours} against {score}: {text}"
        );
    }
}
