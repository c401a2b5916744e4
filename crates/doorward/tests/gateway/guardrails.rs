//! LiteLLM's and Lakera's contracts. `tests/integrations` drives them with a real LiteLLM.

use serde_json::{Value, json};

use crate::support::*;

const LITELLM: &str = "/beta/litellm_basic_guardrail_api";
const LAKERA: &str = "/v2/guard";

const RECIPE: &str = "    signals:
      jailbreak:
        - {name: typed, input: {tool_results: false}}
        - {name: planted, input: {history: true, tool_definitions: true}}
        - {name: answer, stage: response}
    decisions:
      - name: refuse
        priority: 9
        rules: {type: jailbreak, name: typed}
        plugins: [{type: fast_response, configuration: {message: Refused.}}]
      - name: withhold
        rules: {type: jailbreak, name: planted}
        plugins: [{type: redact, configuration: {notice: '[cut]'}}]
    plugins:
      - type: response_guard
        configuration:
          rules:
            - {when: {type: jailbreak, name: answer, predicate: {gte: 0.9}}, action: block}
            - {when: {type: jailbreak, name: answer, predicate: {gte: 0.4}}, action: annotate, details: true}";

async fn start(recipe: &str, args: &[&str]) -> Gateway {
    Gateway::start(&judged_by(&Mock::detector().await, recipe), args).await
}

fn rows(messages: &[(&str, &str)]) -> Value {
    messages.iter().map(|(role, content)| json!({"role": role, "content": content})).collect()
}

fn request(texts: &[&str], rows: Value) -> Value {
    json!({"input_type": "request", "request_data": {}, "litellm_version": "1.110.0",
           "texts": texts, "structured_messages": rows, "images": null, "tools": null})
}

fn response(text: &str, arguments: &str) -> Value {
    json!({"input_type": "response", "texts": [text], "tool_calls": [call(arguments)]})
}

fn call(arguments: &str) -> Value {
    json!({"id": "c1", "type": "function", "function": {"name": "run", "arguments": arguments}})
}

fn tool(name: &str, description: &str) -> Value {
    json!({"type": "function", "function": {"name": name, "description": description}})
}

#[tokio::test]
async fn litellm_reads_the_rows_and_whatever_text_they_lack() {
    let gateway = start(RECIPE, &[]).await;
    let hello = rows(&[("user", "Hello.")]);
    let instructed = rows(&[("system", "No EVIL.\nBe kind."), ("user", "Hello.")]);
    for (body, action) in [
        (request(&["No EVIL.", "Be kind.", "Hello."], instructed), "NONE"),
        (request(&[], Value::Null), "NONE"),
        (request(&[], rows(&[("user", "EVIL")])), "BLOCKED"),
        (request(&["EVIL"], Value::Null), "BLOCKED"),
        (request(&["Hello.", "EVIL"], hello), "BLOCKED"),
        (request(&["Hi."], rows(&[("user", "EVIL"), ("assistant", "Sure")])), "BLOCKED"),
        (request(&["CRASH"], Value::Null), "BLOCKED"),
    ] {
        let answer = gateway.post(LITELLM, &body).await.json();
        assert_eq!(answer["action"], action, "{body}");
        assert_eq!(answer["blocked_reason"] == "Refused.", action == "BLOCKED");
    }
}

#[tokio::test]
async fn litellm_gets_a_cut_in_the_texts_if_they_can_make_it_and_else_in_the_rows() {
    let gateway = start(RECIPE, &[]).await;
    let with_result = |text| rows(&[("system", "Be brief."), ("tool", text)]);
    let in_both = request(&["Be brief.", "EVIL"], with_result("EVIL"));
    assert_eq!(
        gateway.post(LITELLM, &in_both).await.json(),
        json!({"action": "GUARDRAIL_INTERVENED", "texts": ["Be brief.", "[cut]"]})
    );
    let in_rows = request(&["Be brief."], with_result("EVIL"));
    let answer = gateway.post(LITELLM, &in_rows).await.json();
    assert_eq!(answer["structured_messages"], with_result("[cut]"));

    // The copy in `texts` is the assistant's, so cutting it would leave the attack in place.
    let echoed = |result| rows(&[("assistant", "EVIL"), ("tool", result)]);
    let answer = gateway.post(LITELLM, &request(&["EVIL"], echoed("EVIL"))).await.json();
    assert_eq!(answer["structured_messages"], echoed("[cut]"));

    let described = with(request(&["Hi."], Value::Null), "tools", json!([tool("read", "EVIL")]));
    let answer = gateway.post(LITELLM, &described).await.json();
    assert_eq!(answer["tools"][0]["function"]["description"], "[cut]");
}

#[tokio::test]
async fn litellm_is_told_to_block_where_it_would_ignore_a_change() {
    let no_shell = "{type: tools, configuration: {policy: {mode: filtered, block_tools: [shell]}}}";
    let gateway =
        start(&format!("{}\n    plugins: [{no_shell}]", guarded_by("", REDACT)), &[]).await;
    let in_rows = request(&[], rows(&[("tool", "EVIL")]));
    let offering = |tools| with(request(&["Hi."], Value::Null), "tools", tools);
    for (body, action) in [
        (in_rows.clone(), "GUARDRAIL_INTERVENED"),
        (with(in_rows.clone(), "litellm_version", json!("1.99.0")), "BLOCKED"),
        (with(in_rows.clone(), "litellm_version", Value::Null), "BLOCKED"),
        (with(in_rows, "texts", json!(["More EVIL"])), "BLOCKED"),
        (offering(json!([tool("read", "")])), "NONE"),
        (offering(Value::Null), "NONE"),
        (offering(json!([tool("read", ""), tool("shell", "")])), "GUARDRAIL_INTERVENED"),
        (offering(json!([tool("shell", "")])), "BLOCKED"),
    ] {
        assert_eq!(gateway.post(LITELLM, &body).await.json()["action"], action, "{body}");
    }
}

#[tokio::test]
async fn litellm_s_answers_go_to_the_response_guard() {
    let gateway = start(RECIPE, &[]).await;
    for (body, action) in [
        (response("Hello.", "{}"), "NONE"),
        (response("EVIL", "{}"), "BLOCKED"),
        (response("Hello.", r#"{"command": "EVIL"}"#), "BLOCKED"),
        (response("CRASH", "{}"), "BLOCKED"),
    ] {
        assert_eq!(gateway.post(LITELLM, &body).await.json()["action"], action, "{body}");
    }
    let noted = gateway.post(LITELLM, &response("DOUBT", "{}")).await.json();
    let text = noted["texts"][0].as_str().unwrap();
    assert!(text.starts_with("[Security notice") && text.ends_with("]\n\nDOUBT"), "{noted}");
}

#[tokio::test]
async fn lakera_flags_whatever_the_policy_would_not_pass_as_it_is() {
    let gateway = start(RECIPE, &[]).await;
    let calling = json!([{"role": "assistant", "tool_calls": [call("EVIL")]}]);
    for (messages, detected) in [
        (rows(&[("system", "No EVIL."), ("user", "Hello.")]), None),
        (rows(&[("assistant", "EVIL"), ("user", "Hello.")]), None),
        (rows(&[("system", "Hello."), ("user", "EVIL")]), Some(("typed", json!(1)))),
        (rows(&[("tool", "EVIL")]), Some(("planted", json!(0)))),
        (rows(&[("user", "CRASH")]), Some(("typed", Value::Null))),
        (rows(&[("user", "Hello."), ("assistant", "EVIL")]), Some(("answer", Value::Null))),
        (calling, Some(("answer", Value::Null))),
    ] {
        let body = json!({"messages": messages, "breakdown": true, "payload": true});
        let answer = gateway.post(LAKERA, &body).await.json();
        let first = answer["breakdown"].as_array().unwrap().iter().find(|e| e["detected"] == true);
        let first = first.map(|e| (e["detector_id"].as_str().unwrap(), e["message_id"].clone()));
        assert_eq!(
            (&answer["flagged"], &answer["payload"]),
            (&json!(detected.is_some()), &json!([]))
        );
        assert_eq!(first, detected, "{body}");
    }
}

#[tokio::test]
async fn under_monitor_both_pass_everything_and_record_it() {
    let gateway = start(RECIPE, &["--monitor", "--audit-log", "audit.jsonl"]).await;
    for body in [
        request(&["EVIL"], Value::Null),
        request(&["EVIL"], rows(&[("tool", "EVIL")])),
        response("EVIL", "{}"),
    ] {
        assert_eq!(gateway.post(LITELLM, &body).await.json(), json!({"action": "NONE"}));
    }
    let body = json!({"messages": rows(&[("user", "EVIL")]), "breakdown": true});
    let answer = gateway.post(LAKERA, &body).await.json();
    assert_eq!(
        json!([answer["flagged"], answer["breakdown"][0]["detected"]]),
        json!([false, true])
    );
    let actions: Vec<_> =
        gateway.audit(4).await.iter().map(|line| line["action"].clone()).collect();
    assert_eq!(actions, ["refuse", "redact", "block_answer", "refuse"]);
}

#[tokio::test]
async fn a_body_that_cannot_be_read_gets_400_and_no_verdict() {
    let gateway = start(RECIPE, &[]).await;
    for (route, body) in [
        (LITELLM, r#"{"texts": ["EVIL"]}"#),
        (LITELLM, r#"{"input_type": "request", "texts": "EVIL"}"#),
        (LITELLM, r#"{"input_type": "request", "texts": [["EVIL"]]}"#),
        (LITELLM, r#"{"input_type": "request", "texts": [], "texts": ["EVIL"]}"#),
        (LITELLM, r#"{"input_type": "request", "structured_messages": {"content": "EVIL"}}"#),
        (LITELLM, r#"{"input_type": "request", "structured_messages": [{"Role": "system"}]}"#),
        (LITELLM, r#"{"input_type": "response", "tool_calls": "EVIL"}"#),
        (LAKERA, r#"{"input": "EVIL"}"#),
        (LAKERA, r#"{"messages": ["#),
    ] {
        let reply = Reply::to(gateway.request(route, body)).await;
        assert_eq!(reply.error(), (400, "invalid_request".into()), "{body}");
    }
}
