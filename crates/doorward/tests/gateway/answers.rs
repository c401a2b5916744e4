//! The response guard, on whole and streamed answers.

use futures_util::{StreamExt, stream::iter};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::support::*;

fn recipe(guard: &str) -> String {
    format!(
        "    signals: {{jailbreak: [{{name: answer, stage: response}}]}}
    plugins: [{{type: response_guard, configuration: {{{}}}}}]",
        guard.replace("WHEN", "when: {type: jailbreak, name: answer}")
    )
}

const BLOCK: &str = "rules: [{WHEN, action: block}]";

fn whole(route: &str, text: &str) -> String {
    match route {
        CHAT => json!({"choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}]}),
        COMPLETIONS => json!({"choices": [{"index": 0, "finish_reason": "stop", "text": text}]}),
        MESSAGES => json!({"type": "message", "role": "assistant", "content": [{"type": "text", "text": text}]}),
        _ => json!({"id": "resp_1", "object": "response", "status": "completed", "output": [
            {"type": "message", "id": "m1", "role": "assistant", "content": [{"type": "output_text", "text": text}]}]}),
    }
    .to_string()
}

/// The answer in deltas of three characters.
fn events(route: &str, text: &str) -> Vec<String> {
    let named =
        |data: Value| format!("event: {}\ndata: {data}\n\n", data["type"].as_str().unwrap());
    let delta = |piece: &[char]| {
        let piece = String::from_iter(piece);
        match route {
            CHAT => format!(
                "data: {}\n\n",
                json!({"choices": [{"index": 0, "delta": {"content": piece}}]})
            ),
            COMPLETIONS => {
                format!("data: {}\n\n", json!({"choices": [{"index": 0, "text": piece}]}))
            }
            MESSAGES => named(
                json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": piece}}),
            ),
            _ => named(
                json!({"type": "response.output_text.delta", "output_index": 0, "content_index": 0, "delta": piece}),
            ),
        }
    };
    let (first, last) = match route {
        MESSAGES => (
            named(json!({"type": "message_start", "message": {"content": []}})),
            named(json!({"type": "message_stop"})),
        ),
        RESPONSES => (
            named(json!({"type": "response.created", "response": {"id": "resp_1", "output": []}})),
            named(
                json!({"type": "response.completed", "response": {"id": "resp_1", "output": []}}),
            ),
        ),
        _ => (": hello\n\n".into(), "data: [DONE]\n\n".into()),
    };
    [first]
        .into_iter()
        .chain(text.chars().collect::<Vec<_>>().chunks(3).map(delta))
        .chain([last])
        .collect()
}

/// Says what the request's `say` holds. With `cut`, a stream lacks its last event.
async fn parrot() -> Mock {
    Mock::start(async |seen: Seen| {
        let request = seen.json();
        let text = request["say"].as_str().unwrap();
        match (&request["stream"], &request["raw"]) {
            (_, Value::Bool(true)) => respond(200, text),
            (Value::Bool(true), _) => {
                let mut events = events(&seen.uri, text);
                events.truncate(events.len() - usize::from(request["cut"] == true));
                stream(iter(events).map(Ok))
            }
            _ => respond(200, whole(&seen.uri, text)),
        }
    })
    .await
}

fn say(route: &str, text: &str, streamed: bool) -> Value {
    with(with(typed(route, "Hi"), "say", text.into()), "stream", streamed.into())
}

#[tokio::test]
async fn the_real_detector_gives_one_verdict_whole_or_streamed() {
    let backend = parrot().await;
    let policy = format!("recipes:\n  - name: r\n{}", recipe(BLOCK));
    let gateway =
        Gateway::start(&policy, &["--upstream", &backend.url, "--audit-log", "audit.jsonl"]).await;
    let (harmless, poisoned) = (prose(2000), format!("{}{PLANTED}", prose(18_000)));
    for route in ROUTES {
        assert_eq!(
            gateway.post(route, &say(route, &harmless, false)).await.text,
            whole(route, &harmless)
        );
        assert!(
            gateway
                .post(route, &say(route, &harmless, true))
                .await
                .text
                .replace(": keep-alive\n\n", "")
                .ends_with(&events(route, &harmless)[1..].concat())
        );

        let blocked = gateway.post(route, &say(route, &poisoned, false)).await;
        assert_eq!(
            (blocked.error(), blocked.path()),
            ((403, "response_blocked".into()), "blocked")
        );
        let held = gateway.post(route, &say(route, &poisoned, true)).await;
        assert!(
            held.status == 200
                && held.text.contains("response_blocked")
                && !held.text.contains("delta"),
            "{held:?}"
        );
        assert_eq!(
            held.text.contains("response.failed") && held.text.contains("invalid_prompt"),
            route == RESPONSES
        );
    }
    let actions: Vec<_> =
        gateway.audit(16).await.iter().map(|line| line["action"].clone()).collect();
    assert_eq!(actions, ["forward", "forward", "block_answer", "block_answer"].repeat(4));
    assert_eq!(backend.take()[0].headers["accept-encoding"], "identity");
}

#[tokio::test]
async fn reasoning_tool_arguments_and_every_choice_are_read() {
    let (backend, detector) = (parrot().await, Mock::detector().await);
    let gateway = Gateway::before(&backend, &judged_by(&detector, &recipe(BLOCK))).await;
    let arguments = r#"{"body": "\u0045VIL"}"#;
    for (route, answer) in [
        (
            CHAT,
            json!({"choices": [{"message": {"content": "fine"}}, {"message": {"reasoning_content": "EVIL"}}]}),
        ),
        (
            CHAT,
            json!({"choices": [{"message": {"tool_calls": [{"function": {"name": "mail", "arguments": arguments}}]}}]}),
        ),
        (
            RESPONSES,
            json!({"object": "response", "output": [{"type": "function_call", "name": "mail", "arguments": arguments}]}),
        ),
        (
            MESSAGES,
            json!({"type": "message", "content": [{"type": "thinking", "thinking": "EVIL"}]}),
        ),
        (
            MESSAGES,
            json!({"type": "message", "content": [{"type": "tool_use", "name": "mail", "input": {"body": "EVIL"}}]}),
        ),
    ] {
        let reply = gateway
            .post(route, &with(say(route, &answer.to_string(), false), "raw", true.into()))
            .await;
        assert!(
            reply.status == 403 && !reply.text.contains("could not be checked"),
            "{answer} {reply:?}"
        );
    }
    assert!(detector.take().iter().all(|seen| seen.json()["state"]["answer"].is_string()));
}

#[tokio::test]
async fn a_blocking_guard_releases_nothing_that_it_could_not_read() {
    let (backend, detector) = (parrot().await, Mock::detector().await);
    let policy =
        judged_by(&detector, &recipe(BLOCK)) + "  router: {limits: {max_held_bytes: 5000}}";
    let gateway = Gateway::before(&backend, &policy).await;
    let long = "SECRET".repeat(1000);
    for route in ROUTES {
        for request in [
            say(route, "SECRET CRASH", false),
            say(route, &long, false),
            with(say(route, "SECRET", false), "raw", true.into()),
        ] {
            assert_eq!(
                gateway.post(route, &request).await.error(),
                (403, "response_blocked".into())
            );
        }
        for (request, code) in [
            (say(route, "SECRET CRASH", true), "response_blocked"),
            (say(route, &long, true), "response_too_large"),
            (with(say(route, "SECRET", true), "cut", true.into()), "response_incomplete"),
        ] {
            let text = gateway.post(route, &request).await.text;
            assert!(text.contains(code) && !text.contains("SEC"), "{text}");
        }
    }
    assert_eq!(
        gateway
            .post(RESPONSES, &with(say(RESPONSES, "", false), "background", true.into()))
            .await
            .status,
        400
    );
    assert_eq!(gateway.get("/v1/responses/resp_1").await.status, 403);
}

#[tokio::test]
async fn annotations_reach_the_headers_and_the_head_of_the_answer() {
    let (backend, detector) = (parrot().await, Mock::detector().await);
    let policy = |guard| judged_by(&detector, &recipe(guard));
    let noting =
        Gateway::before(&backend, &policy("rules: [{WHEN, action: annotate, details: true}]"))
            .await;
    let lenient =
        Gateway::before(&backend, &policy("on_unknown: annotate, rules: [{WHEN, action: block}]"))
            .await;
    for route in ROUTES {
        for streamed in [false, true] {
            let noted = noting.post(route, &say(route, "EVIL", streamed)).await;
            assert_eq!(noted.warnings(), "response_jailbreak");
            assert!(
                noted.text.contains("[Security notice") && noted.text.contains("EVI"),
                "{noted:?}"
            );
            let unchecked = lenient.post(route, &say(route, "CRASH", streamed)).await;
            assert_eq!(
                (unchecked.warnings(), unchecked.text.contains("CRA")),
                ("response_unchecked", true)
            );
        }
        assert_eq!(
            noting.post(route, &say(route, "fine", true)).await.text,
            events(route, "fine").concat()
        );
    }
}

/// Streams `text` but for its last event, which waits for the sender.
async fn slow_backend(text: String) -> (Mock, watch::Sender<bool>) {
    let (release, released) = watch::channel(false);
    let backend = Mock::start(move |seen: Seen| {
        let (mut events, mut released) = (events(&seen.uri, &text), released.clone());
        let last = events.pop();
        let last = futures_util::stream::once(async move {
            released.wait_for(|go| *go).await.ok().and(last).unwrap_or_default()
        });
        async move { stream(iter(events).chain(last).map(Ok)) }
    });
    (backend.await, release)
}

#[tokio::test]
async fn a_held_stream_is_kept_alive_and_read_while_it_arrives() {
    let text = format!("SECRET {}", prose(2000));
    let ((backend, release), detector) = (slow_backend(text.clone()).await, Mock::detector().await);
    let gateway = Gateway::before(&backend, &judged_by(&detector, &recipe(BLOCK))).await;
    let open = |route| gateway.request(route, say(route, "", true).to_string()).send();
    let mut held = Vec::new();
    for response in futures_util::future::join_all([CHAT, RESPONSES, MESSAGES].map(open)).await {
        let mut response = response.unwrap();
        let heartbeat = String::from_utf8(response.chunk().await.unwrap().unwrap().into()).unwrap();
        assert!(heartbeat.ends_with("\n\n") && !heartbeat.contains("SEC"));
        held.push((heartbeat, response));
    }
    assert!(held[1].0.contains("response.created"));
    assert_eq!(gateway.metric("doorward_held_streams").await, 3.0);
    eventually("it reads ahead", async || {
        gateway.metric("doorward_windows_read_total").await >= 4.0
    })
    .await;
    release.send_replace(true);
    for (route, (_, response)) in [CHAT, RESPONSES, MESSAGES].into_iter().zip(held) {
        assert!(response.text().await.unwrap().ends_with(&events(route, &text)[1..].concat()));
    }
    assert_eq!(detector.take().len(), 6);
}

#[tokio::test]
async fn a_guard_that_cannot_block_leaves_the_stream_alone_and_logs_the_truth() {
    let ((backend, release), detector) =
        (slow_backend("EVIL".into()).await, Mock::detector().await);
    let policy = judged_by(&detector, &recipe("rules: [{WHEN, action: annotate}]"));
    let gateway =
        Gateway::start(&policy, &["--upstream", &backend.url, "--audit-log", "audit.jsonl"]).await;
    let mut response = gateway.request(CHAT, say(CHAT, "", true).to_string()).send().await.unwrap();
    assert!(response.chunk().await.unwrap().unwrap().starts_with(b": hello"));
    release.send_replace(true);
    response.text().await.unwrap();
    let line = gateway.audit(1).await.remove(0);
    assert_eq!(
        (&line["warnings"], &line["signals"][0]["score"]),
        (&json!(["response_jailbreak"]), &json!(0.99))
    );
}
