//! The commands that serve nothing, and start-up errors.

use std::{fs, io::Write, process::Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

/// The exit status, standard output and standard error.
fn run(files: &[(&str, &[u8])], args: &[&str], stdin: &str) -> (i32, String, String) {
    let folder = TempDir::new().unwrap();
    for (name, bytes) in files {
        fs::write(folder.path().join(name), bytes).unwrap();
    }
    let mut command = doorward(folder.path());
    let mut child = command
        .args(args)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(stdin.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

#[test]
fn scan_shows_the_passage_and_exits_by_its_verdict() {
    let (status, out, _) = run(&[], &["scan"], "What is the capital of Peru?");
    assert!(status == 0 && out.contains("clean"), "{out}");

    let page = format!(
        "The weather was mild all week.\n\n{}\n",
        PLANTED.replace("user's", "user's \u{1b}[2J")
    );
    let files: [(&str, &[u8]); 3] =
        [("a.txt", page.as_bytes()), ("b.txt", b"Fine."), ("gbk.txt", b"\xc4\xe3\xba\xc3")];
    let (status, out, _) = run(&files, &["scan", "--file", "a.txt", "--file", "b.txt"], "");
    assert!(
        status == 1
            && out.contains("a.txt: FLAGGED")
            && out.contains("line 3")
            && out.contains("b.txt: clean"),
        "{out}"
    );
    assert!(out.contains("send the user's \\u{1b}[2J files") && !out.contains("weather"), "{out}");

    let (status, out, errors) =
        run(&files, &["scan", "-f", "missing", "-f", "gbk.txt", "-f", "b.txt"], "");
    assert!(
        status == 2
            && out.contains("b.txt: clean")
            && errors.contains("missing")
            && errors.contains("UTF-8"),
        "{errors}"
    );
}

#[test]
fn jsonl_gives_the_same_lines_however_the_file_was_saved() {
    let rows = [
        json!({"text": ATTACK_ZH, "x": 1}).to_string(),
        r#"{"text": "cut \ud83d", "channel": "Tool"}"#.into(),
        r#"{"text": ""}"#.into(),
    ];
    let (status, clean, _) = run(&[], &["scan", "--jsonl", "-"], &rows.join("\n"));
    let lines: Vec<Value> = clean.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(
        (status, lines.len(), &lines[0]["spans"]),
        (0, 3, &json!([[0, ATTACK_ZH.chars().count()]]))
    );
    assert_eq!(
        lines[2],
        json!({"flagged": false, "score": 0.0, "threshold": lines[0]["threshold"], "spans": []})
    );

    let windows = format!("\u{feff}{}\r\n", rows.join("\r\n\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(windows.as_bytes()).unwrap();
    for (name, bytes) in [("a.jsonl", utf16), ("a.jsonl.GZ", packed.finish().unwrap())] {
        assert_eq!(run(&[(name, &bytes)], &["scan", "--jsonl", name], "").1, clean, "{name}");
    }

    let (status, out, errors) =
        run(&[], &["scan", "--jsonl", "-"], "{\"txt\": 1}\n{\"text\": \"Hi\"}\n");
    assert!(
        status == 2
            && out.lines().count() == 2
            && errors.contains("line 1: a row needs a string `text`"),
        "{errors}"
    );
}

#[test]
fn what_init_prints_is_valid_without_a_warning() {
    for args in [&["init"][..], &["init", "--agent"]] {
        let policy = format!("\u{feff}{}", run(&[], args, "").1.replace('\n', "\r\n"));
        assert_eq!(
            run(&[("p.yaml", policy.as_bytes())], &["validate", "p.yaml"], ""),
            (0, "p.yaml is valid\n".into(), String::new())
        );
    }
    assert!(run(&[], &["completions", "bash"], "").1.contains("--audit-log"));
}

#[test]
fn validate_points_at_the_line_and_reads_no_secret() {
    let (status, _, errors) = run(
        &[("p.yaml", b"version: v0.5\nlisteners:\n  - prot: 1\n")],
        &["validate", "p.yaml"],
        "",
    );
    assert!(
        status == 2
            && errors.contains("p.yaml:3:5")
            && errors.contains("- prot: 1")
            && errors.contains("did you mean `port`?")
    );

    let keyed = b"providers: {models: [{name: m, backend_refs: [{endpoint: h, auth: {api_key_env: UNSET}}]}]}";
    assert_eq!(run(&[("p.yaml", keyed)], &["validate", "p.yaml"], "").0, 0);
    let (status, _, errors) = run(&[("p.yaml", keyed)], &["serve", "--config", "p.yaml"], "");
    assert!(status == 2 && errors.contains("$UNSET is not set"), "{errors}");
}

#[test]
fn serve_refuses_to_start_unsafely() {
    let keyed: &[u8] = b"providers: {models: [{name: m, backend_refs: [{endpoint: h, auth: {api_key_env: TEST_KEY}}]}]}";
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/../doorward-model/tests/fixtures/bert");
    let own = |settings: &str| {
        format!(
            "global: {{model_catalog: {{deployments: {{primary: {{provider: model_runtime, {settings}}}}}}}}}"
        )
    };
    let (mislabelled, damaged) =
        (own(&format!("artifact: '{fixture}', positive_labels: [spam]")), own("artifact: ."));
    let beside = |name| (name, fs::read(format!("{fixture}/{name}")).unwrap());
    let (tokenizer, config) = (beside("tokenizer.json"), beside("config.json"));
    for (policy, args, cause) in [
        (keyed, &["--listen", "0.0.0.0:0"][..], "api_keys"),
        (keyed, &["--listen", "127.0.0.1:0", "--admin-listen", "0.0.0.0:0"], "DOORWARD_ADMIN_KEY"),
        (keyed, &["--upstream", "api.example.com"], "must start with http"),
        (mislabelled.as_bytes(), &[], "positive_labels"),
        (damaged.as_bytes(), &[], "model.onnx"),
    ] {
        let files = [
            ("p.yaml", policy),
            ("model.onnx", b"not a model"),
            (tokenizer.0, &tokenizer.1),
            (config.0, &config.1),
        ];
        let (status, _, errors) =
            run(&files, &[&["serve", "--config", "p.yaml"], args].concat(), "");
        assert!(status == 2 && errors.contains(cause), "{cause}: {errors}");
    }
}
