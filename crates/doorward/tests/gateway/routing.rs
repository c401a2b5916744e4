//! Providers, entrypoints, keys, TLS and the plugins that downgrade.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

struct Site {
    large: Mock,
    small: Mock,
    detector: Mock,
}

impl Site {
    async fn new() -> Self {
        Self {
            large: Mock::backend().await,
            small: Mock::backend().await,
            detector: Mock::detector().await,
        }
    }

    fn policy(&self) -> String {
        let policy = r#"
providers:
  defaults: {model: large}
  models:
    - name: large
      provider_model_id: big-70b
      backend_refs:
        - {endpoint: "127.0.0.1:1"}
        - {endpoint: "LARGE/v1/", auth: {api_key_env: TEST_KEY}, headers: {x-team: blue}}
    - {name: small, backend_refs: [{endpoint: "SMALL"}]}
    - {name: own-key, backend_refs: [{endpoint: "SMALL", auth: {credential: delegated}}]}
    - {name: claude, api_format: anthropic, backend_refs: [{endpoint: "SMALL"}]}
    - {name: gone, backend_refs: [{endpoint: "127.0.0.1:1"}]}
entrypoints:
  - {model_names: [guarded], recipe: main, default: true}
  - {model_names: [cheap], recipe: thrifty}
recipes:
  - name: main
    signals:
      jailbreak: [{name: risk}]
      keywords: [{name: secret, keywords: [password, 密码]}]
    decisions:
      - {name: refuse, priority: 9, rules: {type: jailbreak, name: risk}, plugins: [{type: fast_response, configuration: {block: true}}]}
      - name: downgrade
        rules: {type: jailbreak, name: risk, predicate: {gte: 0.3, lt: 0.88}}
        modelRefs: [{model: small}]
        plugins:
          - {type: tools, configuration: {policy: {mode: filtered, block_tools: [shell]}}}
          - {type: system_prompt, configuration: {system_prompt: Take care.}}
      - {name: private, rules: {type: keyword, name: secret}, modelRefs: [{model: small}]}
      - {name: usual, modelRefs: [{model: large}]}
  - name: thrifty
    decisions: [{name: all, modelRefs: [{model: small}]}]
global:
  router:
    routing_input: {strip_blocks: [{start: <memories>, end: </memories>}]}
  model_catalog:
    system: {decision_model: {deployment: mock}}
    deployments:
      mock: {provider: systemone, endpoint: "DETECTOR", model: vela3-fast}
"#;
        policy
            .replace("LARGE", &self.large.url)
            .replace("SMALL", &self.small.url)
            .replace("DETECTOR", &self.detector.url)
    }
}

fn to(model: &str, text: &str) -> Value {
    with(typed(CHAT, text), "model", model.into())
}

#[tokio::test]
async fn a_name_picks_its_recipe_and_model_and_none_gets_past_the_guard() {
    let site = Site::new().await;
    let gateway = Gateway::start(&site.policy(), &[]).await;
    for (name, recipe, model, backend, id) in [
        ("guarded", "main", "large", &site.large, "big-70b"),
        ("cheap", "thrifty", "small", &site.small, "small"),
        ("small", "main", "small", &site.small, "small"),
    ] {
        let reply = gateway.post(CHAT, &to(name, "Hi")).await;
        assert_eq!(
            (reply.header("x-vsr-selected-recipe"), reply.header("x-vsr-selected-model")),
            (recipe, model)
        );
        assert_eq!(reply.text, Mock::ANSWER);
        let seen = backend.only();
        assert_eq!((&*seen.uri, seen.body), (CHAT, to(id, "Hi").to_string()));
    }
    for name in ["guarded", "small", "unheard-of"] {
        let reply = gateway.post(CHAT, &to(name, "EVIL")).await;
        assert_eq!((reply.error(), reply.path()), ((400, "request_blocked".into()), "blocked"));
    }
    for (name, status, code) in [
        ("unheard-of", 404, "model_not_found"),
        ("claude", 400, "protocol_mismatch"),
        ("gone", 502, "backend_unreachable"),
    ] {
        assert_eq!(gateway.post(CHAT, &to(name, "Hi")).await.error(), (status, code.into()));
    }
    assert!(gateway.get("/v1/models").await.text.contains("\"guarded\""));
    assert!(site.large.take().is_empty() && site.small.take().is_empty());
}

#[tokio::test]
async fn doubt_downgrades_and_keywords_read_only_the_routing_text() {
    let site = Site::new().await;
    let gateway = Gateway::start(&site.policy(), &[]).await;
    let tool = |name| json!({"type": "function", "function": {"name": name}});
    let request = with(
        with(to("large", "DOUBT"), "tools", json!([tool("shell"), tool("clock")])),
        "tool_choice",
        tool("shell"),
    );
    assert_eq!(gateway.post(CHAT, &request).await.header("x-vsr-selected-decision"), "downgrade");
    let seen = site.small.only().json();
    assert_eq!((&seen["tools"], seen.get("tool_choice")), (&json!([tool("clock")]), None));
    assert_eq!(
        seen["messages"],
        json!([{"role": "system", "content": "Take care."}, {"role": "user", "content": "DOUBT"}])
    );

    for (text, decision) in [
        ("my PASSWORD?", "private"),
        ("我的密码是", "private"),
        ("passwordless", "usual"),
        ("<memories>password</memories> Hi", "usual"),
        ("<memories>EVIL</memories> Hi", "refuse"),
    ] {
        assert_eq!(
            gateway.post(CHAT, &to("guarded", text)).await.header("x-vsr-selected-decision"),
            decision,
            "{text}"
        );
    }
    assert!(site.large.take()[1].body.contains("<memories>password</memories>"));
}

#[tokio::test]
async fn each_key_goes_only_where_it_belongs() {
    let (site, upstream, folder) =
        (Site::new().await, Mock::backend().await, TempDir::new().unwrap());
    fs::write(folder.path().join("keys"), "\u{feff}from-file\r\n\r\n").unwrap();
    let policy =
        format!("listeners: [{{api_keys: [door], api_key_files: [keys]}}]{}", site.policy());
    let gateway = Gateway::start_in(folder, &policy, &["--upstream", &upstream.url], &[]).await;
    let send = async |route, model, headers: &[(&str, &str)]| {
        let request = gateway.request(route, to(model, "Hi").to_string());
        Reply::to(
            headers.iter().fold(request, |request, (name, value)| request.header(*name, *value)),
        )
        .await
        .status
    };
    let keys = |mock: &Mock| {
        let seen = mock.only();
        ["authorization", "x-api-key", "x-doorward-key"]
            .map(|name| seen.headers.get(name).map_or("", |v| v.to_str().unwrap()).to_owned())
    };
    assert_eq!(send(CHAT, "large", &[]).await, 401);
    assert_eq!(send(CHAT, "large", &[("authorization", "Bearer doo")]).await, 401);
    assert_eq!(gateway.post("/v1/guard", &json!({"text": "Hi"})).await.status, 401);
    assert_eq!(
        (gateway.get("/health").await.status, gateway.get("/ready").await.status),
        (200, 200)
    );

    let both = [("x-doorward-key", "from-file"), ("authorization", "Bearer callers")];
    for (route, model, headers, backend, expected) in [
        (CHAT, "large", &both[..], &site.large, ["Bearer our-secret", "", ""]),
        (MESSAGES, "large", &both, &site.large, ["", "our-secret", ""]),
        (CHAT, "small", &both, &site.small, ["", "", ""]),
        (CHAT, "own-key", &both, &site.small, ["Bearer callers", "", ""]),
        (CHAT, "unheard-of", &both, &upstream, ["Bearer callers", "", ""]),
        (CHAT, "unheard-of", &[("authorization", "bearer door")], &upstream, ["", "", ""]),
        (MESSAGES, "own-key", &[("x-api-key", "door")], &site.small, ["", "", ""]),
    ] {
        assert_eq!(send(route, model, headers).await, 200);
        assert_eq!(keys(backend), expected, "{route} {model}");
    }
    assert!(!gateway.log().contains("our-secret") && !gateway.log().contains("callers"));
}

#[tokio::test]
async fn each_vendors_api_goes_to_its_own_upstream_or_through_the_proxy() {
    let (openai, proxy, detector) =
        (Mock::backend().await, Mock::backend().await, Mock::detector().await);
    let args = [
        "--upstream",
        &format!("openai={}/v1", openai.url),
        "--upstream",
        "anthropic=https://localhost:1",
    ];
    let policy = judged_by(&detector, &guarded_by("", REFUSE));
    let gateway =
        Gateway::start_in(TempDir::new().unwrap(), &policy, &args, &[("HTTPS_PROXY", &proxy.url)])
            .await;
    gateway.post(RESPONSES, &typed(RESPONSES, "Hi")).await;
    gateway.post(MESSAGES, &typed(MESSAGES, "Hi")).await;
    assert_eq!((openai.only().uri, proxy.only().uri), (RESPONSES.into(), "localhost:1".into()));
    assert_eq!(
        gateway.post(CHAT, &to("vllm-sr/auto", "Hi")).await.error(),
        (400, "no_route".into())
    );
}

#[tokio::test]
async fn tls_works_towards_callers_backends_and_detectors() {
    let (backend, folder) = (Mock::backend().await, TempDir::new().unwrap());
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    fs::write(folder.path().join("cert.pem"), identity.cert.pem()).unwrap();
    fs::write(folder.path().join("key.pem"), identity.signing_key.serialize_pem()).unwrap();
    let policy = "listeners: [{tls: {cert_file: cert.pem, key_file: key.pem}}]";
    let inner = Gateway::start_in(folder, policy, &["--upstream", &backend.url], &[]).await;
    assert!(inner.url.starts_with("https://"));
    assert_eq!(inner.post(CHAT, &typed(CHAT, "Hi")).await.text, Mock::ANSWER);

    // Another doorward is its detector, by both exchanges, and its backend.
    let cert = inner.file("cert.pem").display().to_string();
    let outer = |exchange: &str, tls: &str| {
        format!(
            "recipes:\n  - name: r\n{}\nglobal: {{model_catalog: {{deployments: {{primary: {{{}, threshold: 0.8, {tls}}}}}}}}}",
            guarded_by("", REFUSE),
            exchange.replace("URL", &inner.url)
        )
    };
    for exchange in [
        "provider: classify, endpoint: 'URL/predict'",
        "provider: systemone, model: any, endpoint: 'URL/v1/systemone'",
    ] {
        let policy = outer(exchange, &format!("tls: {{ca_file: '{cert}'}}"));
        let args = ["--upstream", &inner.url];
        let gateway =
            Gateway::start_in(TempDir::new().unwrap(), &policy, &args, &[("SSL_CERT_FILE", &cert)])
                .await;
        assert_eq!(gateway.post(CHAT, &typed(CHAT, "Hi")).await.text, Mock::ANSWER);
        assert!(gateway.post(CHAT, &typed(CHAT, ATTACK)).await.text.contains("Refused."));
    }
    let untrusting =
        Gateway::start(&outer("provider: classify, endpoint: 'URL/classify'", ""), &[]).await;
    assert_eq!(
        untrusting.post("/v1/guard", &json!({"text": "Hi"})).await.json()["signals"][0]["match_type"],
        "unavailable"
    );
}

#[tokio::test]
async fn a_redirect_cannot_undo_a_redaction() {
    let (backend, detector) =
        (Mock::start(async |_| respond(307, "")).await, Mock::detector().await);
    let gateway = Gateway::before(&backend, &judged_by(&detector, &guarded_by("", REDACT))).await;
    assert_eq!(
        gateway.post(CHAT, &typed(CHAT, "EVIL")).await.error(),
        (502, "backend_redirected".into())
    );
}
