//! What we write ourselves: canned answers and errors.

use doorward_wire::{Answer, ApiError, HeldStream, Protocol::*};
use serde_json::{Value, json};

use crate::fixtures::{check, events, joined, request, value};

const TEXT: &str = "No.\n\"不\"";

#[test]
fn canned_answers_are_whole_answers_in_every_form() {
    for protocol in [Chat, Responses, Messages, Completions] {
        let canned = |stream: bool| {
            let body = json!({"model": "m", "messages": [], "stream": stream});
            request(protocol, &body).canned(TEXT, 5)
        };
        let whole = canned(false);
        assert_eq!(whole.content_type, "application/json");
        assert_eq!(value(&whole.body)["model"], "m");
        assert_ne!(value(&whole.body)["id"], value(&canned(false).body)["id"]);
        assert_eq!(joined(&Answer::parse(protocol, whole.body).unwrap().texts()), TEXT);

        let streamed = canned(true);
        assert_eq!(streamed.content_type, "text/event-stream");
        let mut held = HeldStream::new(protocol, 1 << 20);
        held.push(&streamed.body).unwrap();
        assert!(held.is_complete());
        assert_eq!(joined(&held.texts()), TEXT);
    }
}

#[test]
fn chat_obeys_n_and_include_usage() {
    let body =
        json!({"messages": [], "n": 2, "stream": true, "stream_options": {"include_usage": true}});
    let chunks = events(&request(Chat, &body).canned(TEXT, 5).body);
    let stops = chunks.iter().filter(|chunk| chunk["choices"][0]["finish_reason"] == "stop");
    assert_eq!(stops.map(|chunk| &chunk["choices"][0]["index"]).collect::<Vec<_>>(), [0, 1]);
    assert_eq!(
        (&chunks[6]["choices"], &chunks[6]["usage"]["total_tokens"]),
        (&json!([]), &json!(0))
    );
    assert_eq!(chunks[7], "[DONE]");

    let greedy = request(Chat, &json!({"messages": [], "n": u64::MAX})).canned(TEXT, 5);
    assert_eq!(value(&greedy.body)["choices"].as_array().unwrap().len(), 128);
}

#[test]
fn streams_have_the_events_that_clients_wait_for() {
    let canned = |protocol| {
        events(&request(protocol, &json!({"messages": [], "stream": true})).canned(TEXT, 5).body)
    };
    let kinds = |events: &[Value]| {
        let kinds: Vec<_> = events.iter().map(|event| event["type"].as_str().unwrap()).collect();
        kinds.join(" ").replace("response.", "")
    };
    assert_eq!(
        kinds(&canned(Messages)),
        "message_start content_block_start content_block_delta content_block_stop message_delta \
         message_stop"
    );
    let responses = canned(Responses);
    assert_eq!(
        kinds(&responses),
        "created in_progress output_item.added content_part.added output_text.delta \
         output_text.done content_part.done output_item.done completed"
    );
    assert!(responses.iter().zip(0..).all(|(event, at)| event["sequence_number"] == at));
    assert_eq!(responses[0]["response"]["id"], responses[8]["response"]["id"]);
    assert_eq!(responses[4]["item_id"], responses[8]["response"]["output"][0]["id"]);
}

#[test]
fn errors_use_the_protocols_envelope() {
    let rows = [
        (400, "invalid_request_error", "invalid_request_error"),
        (401, "authentication_error", "authentication_error"),
        (403, "permission_error", "permission_error"),
        (404, "invalid_request_error", "not_found_error"),
        (413, "invalid_request_error", "request_too_large"),
        (429, "rate_limit_error", "rate_limit_error"),
        (503, "server_error", "api_error"),
        (529, "server_error", "overloaded_error"),
    ];
    check(rows.map(|(status, openai, anthropic)| {
        let error = ApiError { status, code: "why", message: "No.".into() };
        let expected = [
            json!({"error": {"message": "No.", "type": openai, "param": null, "code": "why"}}),
            json!({"type": "error", "error": {"type": anthropic, "message": "why: No."}, "request_id": null}),
        ];
        (status.to_string(), [Chat, Messages].map(|p| value(&error.body(p))), expected)
    }));
}
