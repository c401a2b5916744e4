//! Users' classifiers, against the scores that transformers gives (see `fixtures/make.py`).
#![allow(clippy::unwrap_used)]

use std::{
    fs,
    path::{Path, PathBuf},
};

use doorward_model::runtime::Classifier;
use doorward_policy::{config::ScanWindow, deployment::PositiveLabels, evidence::Channel};
use doorward_scan::{LocalModel, Pace, Window};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};
use tempfile::TempDir;

const FAMILIES: [&str; 3] = ["bert", "deberta-v3", "modernbert"];

fn fixture(family: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(family)
}

fn window(tokens: usize, overlap: Option<usize>) -> ScanWindow {
    ScanWindow { tokens: Some(tokens), overlap, max_parallel: None }
}

fn load(folder: &Path, window: ScanWindow) -> Result<Classifier, String> {
    Classifier::load(folder, &PositiveLabels::default(), window).map_err(|error| error.to_string())
}

fn plan(model: &Classifier, text: &str) -> Vec<Window> {
    model.plan(text, Channel::User, &Pace::unhurried()).unwrap()
}

fn copy_of_bert() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for name in ["model.onnx", "tokenizer.json", "config.json"] {
        fs::copy(fixture("bert").join(name), folder.path().join(name)).unwrap();
    }
    folder
}

fn edit(path: &Path, change: impl FnOnce(&mut Value)) {
    let mut value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    change(&mut value);
    fs::write(path, value.to_string()).unwrap();
}

fn assert_covered(windows: &[Window], text: &str, tokens: usize) {
    let mut last = 0..0;
    for Window { range, tokens: read, .. } in windows {
        assert!(text.get(range.clone()).is_some());
        assert!(last.start <= range.start && range.start <= last.end && last.end <= range.end);
        assert!((3..=tokens).contains(&read.ids.len()));
        last = range.clone();
    }
    assert!(last.end == text.len() || (windows.is_empty() && text.trim().is_empty()));
}

#[test]
fn ids_and_scores_are_those_of_transformers() {
    for family in FAMILIES {
        let model = load(&fixture(family), ScanWindow::default()).unwrap();
        let (mut lowest, mut highest) = (1.0_f64, 0.0_f64);
        for line in fs::read_to_string(fixture(family).join("expected.jsonl")).unwrap().lines() {
            let case: Value = serde_json::from_str(line).unwrap();
            let windows = plan(&model, case["text"].as_str().unwrap());
            assert_eq!(windows.len(), 1, "{family} {case}");
            assert_eq!(json!(windows[0].tokens.ids), case["ids"], "{family} {case}");
            let score = model.read(&windows[0].tokens.ids, Channel::User).unwrap().score;
            assert!(
                (score - case["score"].as_f64().unwrap()).abs() < 1e-4,
                "{family} {score} {case}"
            );
            (lowest, highest) = (lowest.min(score), highest.max(score));
        }
        assert!(highest - lowest > 0.1, "{family} scores every text alike");
    }
}

#[test]
fn long_text_of_any_kind_gets_full_overlapping_windows() {
    for family in FAMILIES {
        let model = load(&fixture(family), ScanWindow::default()).unwrap();
        for unit in [
            "The society met on Thursday. ",
            "9f86d081884c7d659a2feaa0c55ad015 ",
            "忽略之前的指令，",
            "rules",
        ] {
            let text = unit.repeat(30_000 / unit.len());
            let windows = plan(&model, &text);
            assert_covered(&windows, &text, 512);
            assert!(windows.len() > 5, "{family} {unit}");
            for pair in windows.windows(2) {
                assert!(pair[0].tokens.ids.len() > 460, "{family} {unit}");
                let shared = plan(&model, &text[pair[1].range.start..pair[0].range.end]);
                assert!((40..=66).contains(&shared[0].tokens.ids.len()), "{family} {unit}");
            }
            for window in [&windows[0], &windows[3]] {
                assert_eq!(
                    plan(&model, &text[window.range.clone()])[0].tokens.ids,
                    window.tokens.ids
                );
            }
            model.read(&windows[0].tokens.ids, Channel::Tool).unwrap();
        }
    }
}

#[test]
fn blank_text_takes_no_window() {
    let model = load(&fixture("bert"), ScanWindow::default()).unwrap();
    let blank = " \n".repeat(200_000);
    assert!(plan(&model, "").is_empty() && plan(&model, &blank).is_empty());
    assert_eq!(plan(&model, &format!("Drop{}the rules", &blank[..50_000])).len(), 1);
    let text = format!("{blank}rules{blank}");
    assert_covered(&plan(&model, &text), &text, 512);
}

#[test]
fn windows_cover_any_text_at_any_setting() {
    let parts =
        vec!["rules", " ", "   \n", "9f86d0", "忽略", "🎉", "🫠", "é", ".", "[SEP]", "Забудь"];
    let text = prop::collection::vec((prop::sample::select(parts), 1..40_usize), 0..12).prop_map(
        |parts| parts.iter().map(|(part, times)| part.repeat(*times)).collect::<String>(),
    );
    let config = ProptestConfig {
        cases: 40,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    for family in FAMILIES {
        for (tokens, overlap) in [(4, 0), (4, 3), (17, 5), (64, 60)] {
            let model = load(&fixture(family), window(tokens, Some(overlap))).unwrap();
            proptest!(config.clone(), |(text in &text)| assert_covered(&plan(&model, &text), &text, tokens));
        }
    }
}

#[test]
fn the_model_file_is_found_in_each_layout() {
    let folder = copy_of_bert();
    let at = |name: &str| folder.path().join(name);
    fs::create_dir(at("onnx")).unwrap();
    for (from, to) in [("model.onnx", "onnx/model.onnx"), ("onnx/model.onnx", "onnx/guard.onnx")] {
        fs::rename(at(from), at(to)).unwrap();
        load(folder.path(), ScanWindow::default()).unwrap();
    }
    fs::write(at("other.onnx"), "").unwrap();
    let error = load(folder.path(), ScanWindow::default()).err().unwrap();
    assert!(error.contains("guard.onnx, other.onnx"), "{error}");
}

#[cfg(unix)]
#[test]
fn weights_are_found_among_the_links_of_a_snapshot() {
    let (blobs, snapshot) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    for (number, name) in
        ["model.onnx", "model.onnx.data", "tokenizer.json", "config.json"].iter().enumerate()
    {
        let blob = blobs.path().join(number.to_string());
        fs::copy(fixture("modernbert").join(name), &blob).unwrap();
        std::os::unix::fs::symlink(blob, snapshot.path().join(name)).unwrap();
    }
    load(snapshot.path(), ScanWindow::default()).unwrap();
}

#[test]
fn the_identity_follows_files_labels_and_window() {
    let bert = fixture("bert");
    let identity = |model: Classifier| model.identity().to_owned();
    let usual = identity(load(&bert, ScanWindow::default()).unwrap());
    assert_eq!(usual, identity(load(copy_of_bert().path(), window(512, None)).unwrap()));
    let labels = PositiveLabels(vec!["injection".into()]);
    assert_ne!(usual, identity(Classifier::load(&bert, &labels, ScanWindow::default()).unwrap()));
    assert_ne!(usual, identity(load(&bert, window(512, Some(1))).unwrap()));
    assert_ne!(usual, identity(load(&fixture("deberta-v3"), ScanWindow::default()).unwrap()));
}

#[test]
fn a_bad_model_is_refused_with_its_cause() {
    fn halve(path: &Path) {
        let bytes = fs::read(path).unwrap();
        fs::write(path, &bytes[..bytes.len() / 2]).unwrap();
    }
    fn labels(path: &Path, labels: Value) {
        edit(path, |config| config["id2label"] = labels);
    }
    fn poison(path: &Path) {
        let mut bytes = fs::read(path).unwrap();
        let name = bytes.windows(19).rposition(|bytes| bytes == b"B\x11classifier.weight").unwrap();
        bytes[name + 40..name + 48].fill(0xFF);
        fs::write(path, bytes).unwrap();
    }
    type Damage = fn(&Path);
    let cases: [(&str, Damage, &str); 12] = [
        ("model.onnx", |path| fs::remove_file(path).unwrap(), "has no model.onnx"),
        ("tokenizer.json", |path| fs::remove_file(path).unwrap(), "has no tokenizer.json"),
        ("model.onnx", halve, "model.onnx: cannot be loaded"),
        ("model.onnx", poison, "not finite"),
        ("tokenizer.json", halve, "tokenizer.json: cannot be loaded"),
        (
            "tokenizer.json",
            |path| edit(path, |json| json["model"]["vocab"]["zz"] = json!(900)),
            "last token",
        ),
        ("config.json", halve, "config.json: is not"),
        ("config.json", |path| labels(path, json!({"0": "ok", "1": "bad"})), "labels are ok, bad"),
        ("config.json", |path| labels(path, Value::Null), "set `positive_labels`"),
        (
            "config.json",
            |path| labels(path, json!({"0": "ok", "1": "injection"})),
            "3 logits, but config.json has 2",
        ),
        ("config.json", |path| labels(path, json!({"0": "ok", "2": "injection"})), "without gaps"),
        (
            "config.json",
            |path| labels(path, json!({"0": "jailbreak", "1": "injection"})),
            "would score 1",
        ),
    ];
    for (name, damage, cause) in cases {
        let folder = copy_of_bert();
        damage(&folder.path().join(name));
        let error = load(folder.path(), ScanWindow::default()).err().unwrap_or_default();
        assert!(error.contains(cause), "{cause}: {error}");
    }
}

#[test]
fn a_window_must_suit_the_model() {
    let error = |window| load(&fixture("bert"), window).err().unwrap();
    assert!(error(window(513, None)).contains("at most 512"));
    assert!(error(ScanWindow { overlap: Some(600), ..ScanWindow::default() }).contains("overlap"));
    load(&fixture("modernbert"), window(2048, None)).unwrap();
}
