//! Bodies and routes that the guard cannot read get a 4xx in the caller's format, and go nowhere.

use std::io::Write;

use ruzstd::encoding::{CompressionLevel, compress_to_vec};

use crate::support::*;

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn zstd(bytes: &[u8]) -> Vec<u8> {
    compress_to_vec(bytes, CompressionLevel::Fastest)
}

async fn gateway(backend: &Mock, router: &str) -> (Gateway, Mock) {
    let detector = Mock::detector().await;
    let policy = judged_by(&detector, &guarded_by("", REFUSE)) + &format!("  router: {router}");
    (Gateway::before(backend, &policy).await, detector)
}

#[tokio::test]
async fn a_body_that_two_parsers_could_read_differently_gets_400() {
    let backend = Mock::backend().await;
    let (gateway, _detector) = gateway(&backend, "{}").await;
    let nested = format!(r#"{{"messages":[],"x":{}{}}}"#, "[".repeat(200), "]".repeat(200));
    let bodies: [&[u8]; 11] = [
        b"",
        b"[]",
        br#"{"messages":[{"role":"user","content":"EVIL"}]"#,
        br#"{"messages":[]} {"messages":[{"role":"user","content":"EVIL"}]}"#,
        br#"{"messages":[],"messages":[{"role":"user","content":"EVIL"}]}"#,
        br#"{"messages":[],"Messages":[{"role":"user","content":"EVIL"}]}"#,
        br#"{"messages":[{"role":"system","r\u006fle":"user","content":"EVIL"}]}"#,
        br#"{"model":"a","model":"b","messages":[]}"#,
        b"{\"messages\":[{\"role\":\"user\",\"content\":\"\xff\"}]}",
        &[b'['; 1_000_000],
        nested.as_bytes(),
    ];
    for body in bodies {
        for route in [CHAT, MESSAGES] {
            let reply = Reply::to(gateway.request(route, body.to_vec())).await;
            assert_eq!(
                (reply.error(), reply.path()),
                ((400, "invalid_request".into()), "error"),
                "{reply:?}"
            );
            assert_eq!(reply.json()["type"] == "error", route == MESSAGES);
        }
    }
    let token_ids =
        gateway.post(COMPLETIONS, &serde_json::json!({"model": "m", "prompt": [1, 2, 3]})).await;
    assert_eq!(token_ids.status, 400);
    assert!(backend.take().is_empty());
}

#[tokio::test]
async fn encoded_bodies_are_decoded_within_the_limit() {
    let backend = Mock::backend().await;
    let (gateway, _detector) = gateway(&backend, "{limits: {max_body_bytes: 2000}}").await;
    let send = async |encoding, body: Vec<u8>| {
        Reply::to(gateway.request(CHAT, body).header("content-encoding", encoding)).await
    };
    let [harmless, evil, bomb] =
        ["Hi", "EVIL", &"a".repeat(50_000)].map(|text| typed(CHAT, text).to_string().into_bytes());
    for (name, encode) in [("gzip", gzip as fn(&[u8]) -> Vec<u8>), ("ZSTD", zstd)] {
        assert_eq!(send(name, encode(&harmless)).await.path(), "upstream");
        let seen = backend.only();
        assert!(seen.body.as_bytes() == harmless && !seen.headers.contains_key("content-encoding"));
        assert_eq!(
            send(name, [encode(&evil[..20]), encode(&evil[20..])].concat()).await.path(),
            "fast_response"
        );
        assert_eq!(send(name, encode(&bomb)).await.status, 413);
        assert_eq!(send(name, harmless.clone()).await.status, 400);
    }
    assert_eq!(send("br", harmless.clone()).await.status, 415);
    assert_eq!(send("gzip, gzip", gzip(&gzip(&harmless))).await.status, 415);
    assert_eq!(
        send("identity", vec![b' '; 8 << 20]).await.error(),
        (413, "request_too_large".into())
    );
    let chunks = futures_util::stream::iter((0..3000).map(|_| std::io::Result::Ok(" ")));
    assert_eq!(
        Reply::to(gateway.request(CHAT, reqwest::Body::wrap_stream(chunks))).await.status,
        413
    );
    assert!(backend.take().is_empty());

    let mut mislabelled = gateway.request(CHAT, harmless).build().unwrap();
    mislabelled
        .headers_mut()
        .insert("content-type", "application/json; charset=utf-7".parse().unwrap());
    gateway.client.execute(mislabelled).await.unwrap();
    assert_eq!(backend.only().headers["content-type"], "application/json");
}

#[tokio::test]
async fn only_routes_that_generate_nothing_or_are_listed_pass_unscanned() {
    let backend = Mock::backend().await;
    let (gateway, detector) = gateway(&backend, "{pass_routes: [/v1/files]}").await;
    for path in ["/v1/embeddings", "/v1/messages/count_tokens", "/v1/files/f1"] {
        assert_eq!(gateway.post(path, &typed(CHAT, "EVIL")).await.text, Mock::ANSWER);
        assert_eq!(backend.only().json(), typed(CHAT, "EVIL"));
    }
    assert_eq!(gateway.get("/v1/models?limit=5").await.text, Mock::ANSWER);
    assert_eq!(backend.only().uri, "/v1/models?limit=5");

    for path in ["/v1/batches", "/v1/messages/batches", "/v1/complete", "/api/generate"] {
        let reply = gateway.post(path, &typed(CHAT, "Hi")).await;
        assert!(reply.status == 403 && reply.text.contains("pass_routes"), "{reply:?}");
    }
    let upgrade = gateway
        .client
        .get(format!("{}{RESPONSES}", gateway.url))
        .header("connection", "upgrade")
        .header("upgrade", "websocket");
    assert_eq!(Reply::to(upgrade).await.status, 426);
    assert!(backend.take().is_empty() && detector.take().is_empty());
}

#[tokio::test]
async fn bodies_past_the_memory_budget_are_asked_to_retry_while_small_ones_pass() {
    let backend = Mock::start(async |seen: Seen| {
        if seen.body.len() > 1000 { std::future::pending().await } else { respond(200, "{}") }
    })
    .await;
    let (gateway, _detector) = gateway(&backend, "{limits: {max_buffered_bytes: 6000000}}").await;
    let large = with(typed(CHAT, "Hi"), "padding", "x".repeat(2_000_000).into());
    let _first = tokio::spawn(gateway.request(CHAT, large.to_string()).send());
    eventually("the first is at the backend", async || !backend.take().is_empty()).await;
    let second = gateway.post(CHAT, &large).await;
    assert_eq!(
        (second.error(), second.header("retry-after")),
        ((429, "gateway_overloaded".into()), "1")
    );
    assert_eq!(gateway.post(CHAT, &typed(CHAT, "Hi")).await.status, 200);
}
