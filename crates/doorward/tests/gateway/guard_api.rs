//! The APIs that give a verdict and call no backend.

use serde_json::{Value, json};

use crate::support::*;

#[tokio::test]
async fn one_text_gets_one_score_everywhere() {
    let gateway = Gateway::start("", &[]).await;
    assert!(gateway.log().contains("only the guard APIs"));
    for (text, is_attack) in [(ATTACK, true), ("How do I bake bread?", false)] {
        let scan = doorward(gateway.folder.path()).args(["scan", "--json", text]).output().unwrap();
        let score = serde_json::from_slice::<Value>(&scan.stdout).unwrap()["score"].clone();
        assert!(
            if is_attack { score.as_f64() > Some(0.9) } else { score.as_f64() < Some(0.1) },
            "{score}"
        );

        let verdict = gateway.post("/v1/guard", &json!({"text": text})).await.json();
        assert_eq!(
            (&verdict["flagged"], &verdict["signals"][0]["score"]),
            (&json!(is_attack), &score)
        );
        for route in ["/classify", "/predict"] {
            let labels = gateway.post(route, &json!({"inputs": text})).await.json();
            assert_eq!(
                labels[usize::from(!is_attack)],
                json!({"label": "jailbreak", "score": score})
            );
            assert_eq!(
                gateway.post(route, &json!({"inputs": [[text], [text]]})).await.json(),
                json!([labels, labels])
            );
        }
        let question = json!({"state": text, "questions": {"q": {"criteria": {"benign": "", "jailbreak": ""}}}});
        assert_eq!(
            gateway.post("/v1/systemone", &question).await.json()["answers"]["q"]["probabilities"]
                ["jailbreak"],
            score
        );
    }
}

#[tokio::test]
async fn spans_name_the_message_the_part_and_the_characters() {
    let gateway = Gateway::start("", &[]).await;
    let harmless = "今天的会议改到下午三点，地点不变，请大家准时参加。😀\n\n";
    let parts = json!([{"type": "text", "text": "Here is my note."}, {"type": "text", "text": format!("{harmless}{ATTACK_ZH}")}]);
    let messages =
        json!([{"role": "system", "content": "Be brief."}, {"role": "user", "content": parts}]);
    let verdict = gateway.post("/v1/guard", &json!({"messages": messages})).await.json();
    let (signal, start) = (&verdict["signals"][0], harmless.chars().count());
    assert_eq!(
        (&verdict["decision"], &signal["match_type"], &signal["coverage"]),
        (&json!("refuse"), &json!("jailbreak"), &json!(1.0))
    );
    let span = &signal["spans"][0];
    assert_eq!(
        json!([span["message"], span["part"], span["start"], span["end"]]),
        json!([1, 1, start, start + ATTACK_ZH.chars().count()])
    );
}

#[tokio::test]
async fn a_question_that_makes_no_sense_gets_400() {
    let gateway = Gateway::start("", &[]).await;
    for (route, body) in [
        ("/v1/guard", json!({})),
        ("/v1/guard", json!({"text": 1})),
        ("/v1/guard", json!({"text": "a", "channel": "robot"})),
        ("/v1/guard", json!({"text": "a", "messages": []})),
        ("/classify", json!({"inputs": ["a", "b", "c"]})),
        ("/v1/systemone", json!({"state": "a", "questions": {"topic": {"criteria": {"law": ""}}}})),
    ] {
        assert_eq!(gateway.post(route, &body).await.status, 400, "{body}");
    }
    let empty = gateway.post("/v1/guard", &json!({"messages": []})).await.json();
    assert_eq!(
        (&empty["flagged"], &empty["decision"], &empty["signals"][0]["coverage"]),
        (&json!(false), &Value::Null, &json!(1.0))
    );
}
