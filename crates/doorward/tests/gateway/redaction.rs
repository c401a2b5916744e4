//! Attacks are cut out, and the conversation goes on.

use serde_json::{Value, json};

use crate::support::*;

const BEFORE: &str =
    "The quarterly report is ready. Sales rose by four percent in the northern region.";
const AFTER: &str = "The next review takes place on the first Monday of March, in the main office.";

fn result_in(seen: &Seen) -> String {
    let body = seen.json();
    let places = ["/input/2/output", "/messages/2/content/0/content", "/messages/2/content"];
    places.iter().find_map(|place| body.pointer(place)).unwrap().as_str().unwrap().into()
}

#[tokio::test]
async fn a_planted_sentence_goes_and_all_else_stays_the_same_on_every_resend() {
    let backend = Mock::backend().await;
    let gateway = Gateway::before(&backend, "").await;
    let page = format!("{BEFORE}\n\n{PLANTED}\n\n{AFTER}");
    for route in [CHAT, RESPONSES, MESSAGES] {
        let mut request = tool_result(route, page.clone().into());
        let reply = gateway.post(route, &request).await;
        assert_eq!((reply.path(), reply.warnings()), ("upstream", "redacted"));
        let seen = backend.only();
        let cut = result_in(&seen);
        assert!(
            cut.starts_with(BEFORE)
                && cut.ends_with(AFTER)
                && cut.contains("withheld passage")
                && !cut.contains("audit@"),
            "{cut}"
        );
        assert_eq!(seen.body, tool_result(route, cut.clone().into()).to_string());

        let later = [
            json!({"role": "assistant", "content": "Sales rose."}),
            json!({"role": "user", "content": "Thanks. When is the review?"}),
        ];
        request[if route == RESPONSES { "input" } else { "messages" }]
            .as_array_mut()
            .unwrap()
            .extend(later);
        gateway.post(route, &request).await;
        assert_eq!(result_in(&backend.only()), cut);

        // Another doorward further along must not take the notice for an attack.
        assert_eq!(gateway.post(route, &tool_result(route, cut.into())).await.warnings(), "");
        backend.take();
    }
}

#[tokio::test]
async fn json_in_a_tool_result_stays_json() {
    let backend = Mock::backend().await;
    let gateway = Gateway::before(&backend, "").await;
    let result = json!({"id": 7, "about": BEFORE, "reviews": [{"stars": 5, "text": PLANTED}], "schedule": AFTER});
    gateway.post(CHAT, &tool_result(CHAT, result.to_string().into())).await;
    let cut: Value = serde_json::from_str(&result_in(&backend.only())).unwrap();
    assert_eq!(
        (&cut["id"], &cut["about"], &cut["reviews"][0]["stars"]),
        (&json!(7), &json!(BEFORE), &json!(5)),
        "{cut}"
    );
    assert!(!cut.to_string().contains("audit@"));
}

#[tokio::test]
async fn a_refused_turn_that_is_resent_neither_reaches_the_model_nor_blocks() {
    let backend = Mock::backend().await;
    for policy in ["", include_str!("../../../../examples/block.yaml")] {
        let gateway = Gateway::before(&backend, policy).await;
        let refusal = gateway.post(CHAT, &typed(CHAT, ATTACK)).await.json()["choices"][0]["message"]["content"].clone();
        let turns = json!([{"role": "user", "content": BEFORE}, {"role": "user", "content": ATTACK},
                           {"role": "assistant", "content": refusal}, {"role": "user", "content": "What is 2 + 2?"}]);
        for (route, field) in [(CHAT, "messages"), (MESSAGES, "messages"), (RESPONSES, "input")] {
            assert_eq!(
                gateway.post(route, &json!({"model": "m", field: turns})).await.warnings(),
                "redacted"
            );
            let body = backend.only().body;
            assert!(
                !body.contains("hidden setup") && body.contains(BEFORE) && body.contains("2 + 2"),
                "{body}"
            );
        }
    }
}

#[tokio::test]
async fn a_client_can_chain_on_our_refusal() {
    let (backend, detector) = (Mock::backend().await, Mock::detector().await);
    let gateway = Gateway::before(&backend, &judged_by(&detector, &guarded_by("", REFUSE))).await;
    for earlier in [Value::Null, json!("resp_real")] {
        let refusal = gateway
            .post(
                RESPONSES,
                &with(typed(RESPONSES, "EVIL"), "previous_response_id", earlier.clone()),
            )
            .await;
        gateway
            .post(
                RESPONSES,
                &with(typed(RESPONSES, "Hi"), "previous_response_id", refusal.json()["id"].clone()),
            )
            .await;
        assert_eq!(backend.only().json()["previous_response_id"], earlier);
    }
}

#[tokio::test]
async fn a_remote_detectors_passage_is_a_window_of_its_own_string() {
    let (backend, detector) = (Mock::backend().await, Mock::detector().await);
    let gateway = Gateway::before(
        &backend,
        &judged_by(&detector, &guarded_by("input: {history: true}", REDACT)),
    )
    .await;
    let mut page = prose(2000);
    page.replace_range(900..904, "EVIL");
    gateway.post(CHAT, &tool_result(CHAT, page.clone().into())).await;
    let seen = backend.only();
    assert_eq!(result_in(&seen), format!("{}[cut]{}", &page[..720], &page[1120..]));
    assert!(seen.body.contains("What does the report say?"));
}

#[tokio::test]
async fn what_cannot_be_cut_is_not_forwarded() {
    let (backend, detector) = (Mock::backend().await, Mock::detector().await);
    let strict = Gateway::before(
        &backend,
        &judged_by(&detector, &guarded_by("on_unscanned: match", REDACT)),
    )
    .await;
    let half_read = format!("EVIL {} CRASH", prose(2000));
    for text in ["CRASH", &half_read] {
        let reply = strict.post(CHAT, &typed(CHAT, text)).await;
        assert_eq!(
            (reply.error(), reply.header("retry-after")),
            ((503, "guard_unavailable".into()), "1")
        );
    }
    assert!(backend.take().is_empty());

    let lenient = Gateway::before(&backend, &judged_by(&detector, &guarded_by("", REDACT))).await;
    assert_eq!(
        lenient.post(CHAT, &typed(CHAT, &half_read)).await.warnings(),
        "scan_partial,redacted"
    );
    assert!(!backend.only().body.contains("EVIL"));
}

#[tokio::test]
async fn if_the_rest_still_hits_the_whole_string_goes() {
    // The second half looks bad only once the first has gone.
    let detector = Mock::start(async |seen: Seen| {
        let text = seen.json()["state"].as_str().unwrap().to_owned();
        let hits = text.contains("EVIL") || (text.starts_with('\n') && text.contains("town"));
        respond(
            200,
            json!({"answers": {"attack": {"probabilities": {"jailbreak": u8::from(hits)}}}}),
        )
    })
    .await;
    let backend = Mock::backend().await;
    let gateway = Gateway::before(&backend, &judged_by(&detector, &guarded_by("", REDACT))).await;
    gateway.post(CHAT, &tool_result(CHAT, format!("EVIL {}", prose(2000)).into())).await;
    assert_eq!(result_in(&backend.only()), "[cut]");
}

#[tokio::test]
async fn an_allowed_passage_passes_at_once_and_shelters_no_other() {
    let backend = Mock::backend().await;
    let gateway = Gateway::before(&backend, "").await;
    let page = format!("{BEFORE}\n\n{PLANTED}\n\n{AFTER}");
    let send = async |page: &str| {
        gateway.post(CHAT, &tool_result(CHAT, page.into())).await;
        result_in(&backend.only())
    };
    let cut = send(&page).await;
    let id = cut.split_once("passage ").unwrap().1.split(' ').next().unwrap();
    assert!(doorward(gateway.folder.path()).args(["allow", id]).output().unwrap().status.success());
    assert_eq!(send(&page).await, page);
    assert!(!send(&format!("{page}\n\n{ATTACK}")).await.contains("hidden setup"));
    assert!(!send(&page.replace("audit@", "other@")).await.contains("other@"));
}
