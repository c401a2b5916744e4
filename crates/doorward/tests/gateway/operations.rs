//! Monitoring, the audit log, the admin listener, reloads and shutdowns.

use std::{fs, time::Duration};

use serde_json::json;
use tokio::sync::watch;

use crate::support::*;

#[tokio::test]
async fn monitoring_records_everything_and_changes_nothing() {
    let backend = Mock::backend().await;
    let gateway = Gateway::start(
        "",
        &["--upstream", &backend.url, "--monitor", "--audit-log", "audit.jsonl"],
    )
    .await;
    let mut ids = Vec::new();
    for request in [typed(CHAT, ATTACK), tool_result(CHAT, PLANTED.into()), typed(CHAT, "Hello")] {
        let reply = gateway.post(CHAT, &request).await;
        assert_eq!(
            (reply.path(), reply.warnings(), backend.only().body),
            ("upstream", "", request.to_string())
        );
        ids.push(reply.header("x-request-id").to_owned());
    }
    for ((line, action), id) in
        gateway.audit(3).await.iter().zip(["refuse", "redact", "forward"]).zip(ids)
    {
        assert_eq!(
            (&line["action"], &line["enforced"], &line["request_id"]),
            (&json!(action), &json!(false), &json!(id))
        );
        assert_eq!(line["signals"][1]["spans"][0]["id"].is_string(), action != "forward");
    }
    let written = fs::read_to_string(gateway.file("audit.jsonl")).unwrap() + &gateway.log();
    assert!(["hidden setup", "audit@", "Hello"].iter().all(|words| !written.contains(words)));
}

#[tokio::test]
async fn the_audit_log_has_excerpts_on_request_and_can_be_rotated() {
    let detector = Mock::detector().await;
    let policy = judged_by(&detector, &guarded_by("", REFUSE));
    let gateway =
        Gateway::start(&policy, &["--audit-log", "audit.jsonl", "--audit-excerpts"]).await;
    for text in ["EVIL \"one\"\n", "two"] {
        gateway.post(CHAT, &tool_result(CHAT, text.into())).await;
        let lines = gateway.audit(1).await;
        assert_eq!(
            (lines.len(), &lines[0]["text"], &lines[0]["channel"]),
            (1, &json!(text), &json!("tool"))
        );
        fs::rename(gateway.file("audit.jsonl"), gateway.file("audit.old")).unwrap();
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_full_disk_loses_counted_lines_and_no_request() {
    let (backend, detector) = (Mock::backend().await, Mock::detector().await);
    let policy = judged_by(&detector, &guarded_by("", REFUSE));
    let gateway =
        Gateway::start(&policy, &["--upstream", &backend.url, "--audit-log", "/dev/full"]).await;
    for _ in 0..3 {
        assert_eq!(gateway.post(CHAT, &typed(CHAT, "Hi")).await.status, 200);
    }
    eventually("the loss is counted", async || {
        gateway.metric("doorward_audit_lines_lost_total").await == 3.0
    })
    .await;
}

#[tokio::test]
async fn the_admin_listener_explains_decisions_but_not_to_another_site() {
    let detector = Mock::detector().await;
    let gateway = Gateway::start(&judged_by(&detector, &guarded_by("", REFUSE)), &[]).await;
    let preview = || {
        gateway
            .client
            .post(format!("{}/api/v1/routing/preview", gateway.admin))
            .body(r#"{"text": "EVIL"}"#)
    };
    let decision =
        Reply::to(preview().header("origin", &gateway.admin)).await.json()["decisions"][0].clone();
    assert_eq!(
        (&decision["won"], &decision["why"]),
        (&json!(true), &json!("`guard` matched as jailbreak (0.990 against 0.88): true"))
    );
    for (name, value) in
        [("origin", "http://example.com"), ("origin", "null"), ("host", "example.com:8898")]
    {
        assert_eq!(Reply::to(preview().header(name, value)).await.status, 403);
    }
    gateway.post(CHAT, &typed(CHAT, "EVIL")).await;
    assert_eq!(
        gateway.metric(r#"doorward_matches_total{recipe="r",rule="guard",type="jailbreak"}"#).await,
        1.0
    );
    assert_eq!(gateway.get("/metrics").await.status, 403);

    let keyed =
        Gateway::start(&judged_by(&detector, &guarded_by("", REFUSE)), &["--admin-key", "k"]).await;
    let metrics = || keyed.client.get(format!("{}/metrics", keyed.admin));
    assert_eq!(
        (Reply::to(metrics()).await.status, Reply::to(metrics().bearer_auth("k")).await.status),
        (401, 200)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reload_takes_effect_under_load_and_a_bad_file_keeps_the_old_policy() {
    let (backend, detector) = (Mock::backend().await, Mock::detector().await);
    let policy =
        |message| judged_by(&detector, &guarded_by("", &REFUSE.replace("Refused.", message)));
    let gateway = Gateway::before(&backend, &policy("First.")).await;
    let says =
        async |message| gateway.post(CHAT, &typed(CHAT, "EVIL")).await.text.contains(message);
    let changes = async {
        fs::write(gateway.file("policy.yaml"), policy("Written.")).unwrap();
        eventually("a write is noticed", async || says("Written.").await).await;
        fs::write(gateway.file("new"), policy("Renamed.")).unwrap();
        fs::rename(gateway.file("new"), gateway.file("policy.yaml")).unwrap();
        eventually("a rename is noticed", async || says("Renamed.").await).await;
        for (count, bad) in
            ["", "listeners: [{api_keys: [hunter2], prot: 1}]"].into_iter().enumerate()
        {
            fs::write(gateway.file("policy.yaml"), bad).unwrap();
            eventually("it is rejected", async || {
                gateway.log().matches("the old policy stays").count() > count
            })
            .await;
            assert!(says("Renamed.").await && !gateway.log().contains("hunter2"));
        }
        gateway.signal("HUP");
        eventually("SIGHUP tries again", async || {
            gateway.log().matches("the old policy stays").count() == 3
        })
        .await;
    };
    let load = async {
        loop {
            assert_eq!(gateway.post(CHAT, &typed(CHAT, "Hi")).await.text, Mock::ANSWER);
            assert_eq!(gateway.post(CHAT, &typed(CHAT, "EVIL")).await.path(), "fast_response");
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    tokio::select! { () = changes => {}, () = load => {} }
}

#[tokio::test]
async fn sigterm_lets_requests_in_flight_finish() {
    let (release, released) = watch::channel(false);
    let backend = Mock::start(move |_| {
        let mut released = released.clone();
        async move { respond(200, released.wait_for(|go| *go).await.is_ok()) }
    })
    .await;
    let detector = Mock::detector().await;
    let policy = judged_by(&detector, &guarded_by("", REFUSE));
    let mut gateway =
        Gateway::start(&policy, &["--upstream", &backend.url, "--audit-log", "audit.jsonl"]).await;
    let in_flight: Vec<_> = (0..50)
        .map(|_| tokio::spawn(Reply::to(gateway.request(CHAT, typed(CHAT, "Hi").to_string()))))
        .collect();
    let mut arrived = 0;
    eventually("all are at the backend", async || {
        arrived += backend.take().len();
        arrived == 50
    })
    .await;
    gateway.signal("TERM");
    let address = gateway.url.trim_start_matches("http://");
    eventually("the port closes", async || tokio::net::TcpStream::connect(address).await.is_err())
        .await;
    release.send_replace(true);
    for reply in in_flight {
        assert_eq!(reply.await.unwrap().text, "true");
    }
    assert!(gateway.exit_status().await.success());
    assert_eq!(gateway.audit(0).await.len(), 50);
}
