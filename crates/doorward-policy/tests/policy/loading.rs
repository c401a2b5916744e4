//! Faults are named and placed, and defaults are what the reference says.

use std::time::Duration;

use doorward_policy::{config::Stage, deployment::Provider, load};

use crate::policy;

fn errors(yaml: &str) -> Vec<(usize, String)> {
    let faults = load(yaml, "".as_ref()).err().unwrap_or_default();
    faults.into_iter().map(|fault| (fault.at.line, fault.message)).collect()
}

#[test]
fn all_faults_come_in_one_run_each_at_its_line() {
    let yaml = "\
routing: {}
recipes:
  - name: r
    signals:
      domain: []
      jailbreak:
        - name: guard
          threshold: 0.7
          include_history: true
          predicate: {gte: 1.5}
          on_unscaned: match
        - name: guard
    decisions:
      - name: d
        rules: {type: jailbreak, name: gaurd}
        plugins:
          - {configuration: {similarity: 1}, type: semantic-cache}
          - {type: fast_response, configuration: {mesage: hi}}
";
    let expected = [
        (1, "`recipes`"),
        (5, "signal type `domain`"),
        (8, "predicate: {gte"),
        (9, "input: {history: true}"),
        (10, "1.5, out of range"),
        (11, "did you mean `on_unscanned`?"),
        (12, "defined twice"),
        (15, "did you mean `guard`?"),
        (17, "plugin `semantic-cache`"),
        (18, "did you mean `message`?"),
    ];
    let found = errors(yaml);
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    for ((line, message), (expected_line, words)) in found.iter().zip(expected) {
        assert!(*line == expected_line && message.contains(words), "{line}: {message}");
    }
}

#[test]
fn each_kind_of_fault_is_named() {
    let rule =
        |fields| format!("recipes: [{{name: r, signals: {{jailbreak: [{{name: j, {fields}}}]}}}}]");
    let decision = |fields| {
        format!(
            "recipes: [{{name: r, signals: {{jailbreak: [{{name: j}}, {{name: late, stage: response}}]}}, decisions: [{{name: d, {fields}}}]}}]"
        )
    };
    let deployment =
        |fields| format!("global: {{model_catalog: {{deployments: {{x: {{{fields}}}}}}}}}");
    let backend =
        |fields| format!("providers: {{models: [{{name: m, backend_refs: [{{{fields}}}]}}]}}");
    for (yaml, words) in [
        (String::new(), "is empty"),
        ("a: [".into(), "not valid YAML"),
        ("version: v0.5\nversion: v0.5".into(), "duplicate"),
        ("- 1".into(), "must be a mapping"),
        ("recipes: []".into(), "nothing would be guarded"),
        ("recipes: [{name: a}, {name: b}]".into(), "`default: true`"),
        ("recipes: [{}]".into(), "`name` is missing"),
        ("entrypoints: [{model_names: [a], recipe: nope}]".into(), "recipe `nope` is not defined"),
        ("listeners: [{api_keys: [123]}]".into(), "in quotes"),
        ("listeners: [{timeout: soon}]".into(), "`300s`"),
        ("listeners: [{}, {}]".into(), "two listeners"),
        (rule("stage: response, on_unknown: match"), "`response_guard`"),
        (rule("on_unscanned: match, min_coverage: 0.5"), "best_effort"),
        (rule("on_unscanned: Match"), "did you mean `match`?"),
        (rule("predicate: {gte: 0.9, lt: 0.5}"), "no score can pass"),
        (rule("predicate: {lt: 0.5}"), "exactly one of `gte` and `gt`"),
        (rule("predicate: {gte: .nan}"), ""),
        (rule("input: {history: yes}"), "true or false"),
        (rule("input: {request: false, tool_results: false}"), "nothing to read"),
        (rule("deployment: primry"), "did you mean `primary`?"),
        (decision("rules: {type: jailbreak, name: late}"), "response-stage"),
        (decision("rules: {type: pii, name: j}"), "`pii`"),
        (decision("rules: {operator: OR, conditions: []}"), "is empty"),
        (decision("rules: {conditions: [{type: jailbreak, name: j}]}"), "`operator`"),
        (
            decision(
                "rules: {operator: NOT, conditions: [{type: jailbreak, name: j, on_unknown: match}]}",
            ),
            "at the root",
        ),
        (decision("modelRefs: [{model: m}]"), "model `m` is not defined"),
        (decision("plugins: [{type: redact}, {type: redact}]"), "repeated"),
        (
            decision(
                "plugins: [{type: tools, configuration: {policy: {mode: none, allow_tools: [a]}}}]",
            ),
            "`mode: filtered`",
        ),
        (decision("plugins: [{type: response_guard}]"), "at least one"),
        (deployment("provider: systemone, model: m"), "needs `endpoint`"),
        (deployment("provider: builtin, endpoint: 'http://h'"), "does not apply"),
        (
            deployment(
                "provider: classify, endpoint: 'http://h', scan_window: {tokens: 64, overlap: 64}",
            ),
            "less than",
        ),
        (deployment("provider: model_runtime, artifact: a, positive_labels: []"), "is empty"),
        (backend("endpoint: 'ftp://h'"), "http://"),
        (backend("endpoint: 'http://u:p@h'"), "credentials"),
        (backend("endpoint: h, auth: {api_key_env: A, credential: delegated}"), "exactly one"),
        (
            backend("endpoint: h, auth: {api_key_env: A}") + "\nlisteners: [{address: 0.0.0.0}]",
            "`api_keys`",
        ),
        (
            backend("endpoint: h, headers: {Authorization: k}") + "\nlisteners: [{address: '::'}]",
            "`api_keys`",
        ),
    ] {
        let found = errors(&yaml);
        assert!(found.len() == 1 && found[0].1.contains(words), "{yaml}\n{found:?}");
    }
}

#[test]
fn the_nearest_binding_answers() {
    let layers = [
        ("deployment: a, ", "a"),
        ("model_bindings: {jailbreak: b}, ", "b"),
        ("bindings: {jailbreak: {deployment: c}}, ", "c"),
        ("system: {decision_model: {deployment: d}}, ", "d"),
    ];
    let [rule, recipe, global, system] = layers.map(|(yaml, _)| yaml);
    let deployments = layers.map(|(_, name)| format!("{name}: {{provider: builtin}}")).join(", ");
    let mut yaml = format!(
        "recipes: [{{{recipe}name: r, signals: {{jailbreak: [{{{rule}name: j}}]}}}}]\n\
         global: {{model_catalog: {{{global}{system}deployments: {{{deployments}}}}}}}"
    );
    for (layer, name) in layers.into_iter().chain([("", "primary")]) {
        assert_eq!(policy(&yaml).recipes[0].rules[0].deployment, name);
        yaml = yaml.replace(layer, "");
    }
}

#[test]
fn deadlines_thresholds_and_paths_get_their_defaults() {
    let yaml = "
recipes:
  - name: r
    signals: {jailbreak: [{name: a}, {name: b, deployment: vela}, {name: c, deployment: vela, timeout_ms: 50000}]}
global:
  model_catalog:
    deployments:
      vela: &remote {provider: systemone, endpoint: 'http://h', model: vllm-sr/vela3-fast, timeout_ms: 700}
      set: {<<: *remote, threshold: 0.3}
      other: {<<: *remote, model: d3}
      tuned: {provider: builtin, adapter: ours.json}
";
    let loaded = load(yaml, "/etc/doorward".as_ref()).unwrap();
    let deadlines: Vec<_> =
        loaded.policy.recipes[0].rules.iter().map(|rule| rule.timeout).collect();
    assert_eq!(deadlines, [45_000, 700, 45_000].map(Duration::from_millis));
    let deployments = &loaded.policy.deployments;
    let thresholds = |name: &str| {
        [Stage::Request, Stage::Response]
            .map(|stage| deployments[name].default_threshold(stage, None))
    };
    assert_eq!(["vela", "set", "other"].map(thresholds), [[0.88, 0.5], [0.3, 0.3], [0.5, 0.5]]);
    assert_eq!(
        deployments["tuned"].provider,
        Provider::Builtin { adapter: Some("/etc/doorward/ours.json".into()), skim: true }
    );
    assert_eq!(
        loaded.warnings.iter().map(|warning| warning.at.line).collect::<Vec<_>>(),
        [4, 4, 4, 10]
    );
}
