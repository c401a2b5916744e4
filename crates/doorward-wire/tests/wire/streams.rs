//! Held streams: their text, their end, and the bytes that leave them.

use doorward_wire::{AnswerError, ApiError, HeldStream, Protocol, Protocol::*};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::fixtures::{check, events, joined, request, seeded, stream};

fn held(protocol: Protocol, stream: impl AsRef<[u8]>) -> HeldStream {
    let mut held = HeldStream::new(protocol, 1 << 20);
    held.push(stream.as_ref()).unwrap();
    held
}

/// A whole stream that says `text`.
fn saying(protocol: Protocol, text: &str) -> String {
    let reply = request(protocol, &json!({"messages": [], "stream": true})).canned(text, 1);
    String::from_utf8(reply.body.to_vec()).unwrap()
}

fn chunk(index: u64, delta: Value) -> Value {
    json!({"id": "c-1", "obfuscation": "x9", "choices": [{"index": index, "delta": delta}]})
}

fn block(index: u64, block: Value) -> Value {
    json!({"type": "content_block_start", "index": index, "content_block": block})
}

fn block_delta(index: u64, delta: Value) -> Value {
    json!({"type": "content_block_delta", "index": index, "delta": delta})
}

fn delta(kind: &str, index: u64, text: &str) -> Value {
    json!({"type": format!("response.{kind}.delta"), "output_index": index, "delta": text})
}

fn blocked() -> ApiError {
    ApiError { status: 403, code: "response_blocked", message: "No.".into() }
}

#[test]
fn fragments_are_joined_by_field() {
    let call =
        |index, text| json!({"tool_calls": [{"index": index, "function": {"arguments": text}}]});
    let item = json!({"content": [{"text": "C"}]});
    #[rustfmt::skip]
    let rows = [
        (Chat, json!([chunk(0, json!({"role": "assistant", "content": "A"})), chunk(1, json!({"content": "C"})), chunk(0, json!({"content": "B"})), {"choices": []}]), "AB | C"),
        (Chat, json!([chunk(0, call(0, "{\"a\":\"\\u00")), chunk(0, call(1, "[\"B\"]")), chunk(0, call(0, "41\"}"))]), "A | B"),
        (Chat, json!([chunk(0, json!({"reasoning": "A", "refusal": "B"})), chunk(0, json!({"audio": {"data": "AAAA", "transcript": "C"}}))]), "A | B | C"),
        (Chat, json!([chunk(0, json!({"novel": "ob"})), chunk(0, json!({"novel": "ey me"}))]), "obey me"),
        (Chat, json!(["[DONE]", chunk(0, json!({"content": "A"}))]), "A"),
        (Completions, json!([{"choices": [{"text": "A"}]}, {"choices": [{"text": "B"}]}]), "AB"),
        (Messages, json!([block(0, json!({"type": "text", "text": "A"})), block_delta(0, json!({"type": "text_delta", "text": "B"}))]), "AB"),
        (Messages, json!([{"type": "message_start", "message": {"content": [{"text": "A"}]}}, block_delta(0, json!({"text": "B"}))]), "AB"),
        (Messages, json!([block_delta(0, json!({"thinking": "A"})), block_delta(0, json!({"signature": "c2ln"})), block_delta(1, json!({"content": "B"}))]), "A | B"),
        (Messages, json!([block(0, json!({"name": "f", "input": {}})), block_delta(0, json!({"partial_json": "{\"a\":"})), block_delta(0, json!({"partial_json": "\"A\"}"}))]), "A"),
        (Messages, json!([block_delta(0, json!({"citation": {"cited_text": "A"}})), block(1, json!({"content": [{"title": "B"}]}))]), "A | B"),
        (Messages, json!([{"type": "message_delta", "delta": {"stop_reason": "refusal", "stop_details": {"explanation": "A"}}}]), "A"),
        (Responses, json!([delta("output_text", 0, "A"), delta("reasoning_text", 1, "C"), delta("output_text", 0, "B")]), "AB | C"),
        (Responses, json!([delta("mcp_call_arguments", 0, "[\"\\u00"), delta("mcp_call_arguments", 0, "41\"]"), delta("audio", 1, "AAAA"), delta("audio.transcript", 1, "B"), delta("novel", 2, "C")]), "A | B | C"),
        (Responses, json!([delta("output_text", 0, "A"), {"type": "response.output_text.done", "text": "B"}, {"type": "response.output_item.done", "item": item},
                           {"type": "response.completed", "response": {"instructions": "an echo", "output": [item, {"input": "D"}]}}]), "A | B | C | D"),
    ];
    check(rows.map(|(protocol, events, expected)| {
        (events.to_string(), joined(&held(protocol, stream(&events)).texts()), expected.to_owned())
    }));
}

#[test]
fn framing_oddities_hide_nothing() {
    let stream = "\u{feff}: hello\r\nid: 1\revent: ping\ndata:{\"type\":\"x\",\r\ndata: \"delta\":\
                  {\"text\":\"A\"}}\r\rdata: {\"delta\":{\"text\":\"B\"},\"type\":\"message_stop\"}";
    let mut held = held(Messages, stream);
    assert_eq!((held.text_len(), held.is_complete()), (1, false));
    assert_eq!(held.finish(), Ok(()));
    assert_eq!(joined(&held.texts()), "AB");
    assert_eq!(held.release(None), stream);
}

#[test]
fn only_a_terminal_event_completes_a_stream() {
    #[rustfmt::skip]
    let rows = [
        (Chat, "data: [DONE]\n\n", "ok"),
        (Chat, "data: {\"error\":{\"message\":\"x\"}}\n\n", "ok"),
        (Messages, "event: error\ndata: {\"type\":\"error\"}\n\n", "ok"),
        (Responses, "data: {\"type\":\"response.incomplete\"}\n\ndata: [DONE]\n\n", "ok"),
        (Responses, "data: {\"type\":\"response.failed\"}\n\n", "ok"),
        (Responses, "data: {\"type\":\"error\"}\n\n", "ok"),
        (Chat, "", "cut"),
        (Chat, "data: {\"choices\":[{\"finish_reason\":\"stop\"}]}\n\n", "cut"),
        (Chat, "data: {\"choi", "cut"),
        (Messages, "data: [DONE]\n\n", "cut"),
        (Chat, "data: {oops\n\ndata: [DONE]\n\n", "unreadable"),
        (Chat, "data: [DONE]\n\ndata: some words", "unreadable"),
        (Chat, "some words\n\ndata: [DONE]\n\n", "unreadable"),
        (Chat, "data: {\"choices\":[{\"index\":0,\"index\":1}]}\n\ndata: [DONE]\n\n", "unreadable"),
    ];
    check(rows.map(|(protocol, stream, expected)| {
        let actual = match held(protocol, stream).finish() {
            Ok(()) => "ok",
            Err(AnswerError::CutOff) => "cut",
            Err(_) => "unreadable",
        };
        (stream.to_owned(), actual, expected)
    }));
}

#[test]
fn a_stream_past_the_limit_stays_failed() {
    let mut held = HeldStream::new(Chat, 14);
    assert_eq!(held.push(b"data: [DONE]\n\n"), Ok(()));
    assert_eq!(held.push(b"x"), Err(AnswerError::TooLarge(14)));
    assert_eq!(held.finish(), Err(AnswerError::TooLarge(14)));
}

#[test]
fn heartbeats_and_failures_leak_nothing() {
    for protocol in [Chat, Responses, Messages, Completions] {
        let mut held = held(protocol, saying(protocol, "SECRET"));
        let sent = [held.heartbeat(), held.heartbeat(), held.fail(&blocked())].concat();
        let sent = String::from_utf8(sent).unwrap();
        assert!(sent.contains("response_blocked") && !sent.contains("SECRET"), "{sent}");
    }
}

#[test]
fn responses_opens_once_and_keeps_its_id() {
    let backend = saying(Responses, "A");
    let id = events(backend.as_bytes())[0]["response"]["id"].clone();
    assert!(HeldStream::new(Responses, 9).heartbeat().starts_with(b":"));

    let mut passed = held(Responses, &backend);
    let (opening, beat) = (passed.heartbeat(), passed.heartbeat());
    assert_eq!(events(&beat)[0]["type"], "response.in_progress");
    assert_eq!(events(&beat)[0]["response"]["id"], id);
    assert_eq!([opening, passed.release(None)].concat(), backend.as_bytes());

    for beats in [0, 1] {
        let mut failed = held(Responses, &backend);
        let mut sent: Vec<_> = (0..beats).map(|_| failed.heartbeat()).collect();
        sent.push(failed.fail(&blocked()));
        let [created, failed] = &events(&sent.concat())[..] else { panic!("{sent:?}") };
        assert_eq!([&created["type"], &failed["type"]], ["response.created", "response.failed"]);
        assert_eq!([&created["response"]["id"], &failed["response"]["id"]], [&id, &id]);
        let error = json!({"code": "invalid_prompt", "message": "response_blocked: No."});
        assert_eq!(failed["response"]["error"], error);
    }

    let eager = json!([{"type": "response.created", "response": {"output": [{"text": "A"}]}}]);
    assert!(held(Responses, stream(&eager)).heartbeat().starts_with(b":"));
}

#[test]
fn a_stream_cut_inside_its_opening_still_fails_readably() {
    let mut cut = held(Responses, r#"data: {"type":"response.created","response":{"id":"r"}}"#);
    assert_eq!(cut.finish(), Err(AnswerError::CutOff));
    let sent = events(&[cut.heartbeat(), cut.fail(&blocked())].concat());
    let kinds: Vec<_> = sent.iter().map(|event| &event["type"]).collect();
    assert_eq!(kinds, ["response.created", "response.failed"]);
}

#[test]
fn the_note_heads_every_copy() {
    for protocol in [Chat, Responses, Messages, Completions] {
        let noted = held(protocol, saying(protocol, "A")).release(Some("N"));
        let mut again = held(protocol, noted);
        assert_eq!(again.finish(), Ok(()));
        assert_eq!(joined(&again.texts()), "N\n\nA", "{protocol:?}");
    }
}

#[test]
fn an_answer_without_text_gets_some_for_the_note() {
    let backend = json!([
        block(0, json!({"type": "thinking"})),
        block(1, json!({"type": "tool_use"})),
        block_delta(1, json!({"partial_json": "{}"})),
        {"type": "message_stop"},
    ]);
    let noted = events(&held(Messages, stream(&backend)).release(Some("N")));
    assert_eq!(noted[..6].iter().map(|e| &e["index"]).collect::<Vec<_>>(), [0, 1, 1, 1, 2, 2]);
    assert_eq!(noted[2]["delta"]["text"], "N\n\n");

    let call = json!({"type": "function_call"});
    let backend = json!([
        {"type": "response.output_item.done", "output_index": 0, "item": call},
        {"type": "response.completed", "sequence_number": 1, "response": {"output": [call]}},
    ]);
    let noted = events(&held(Responses, stream(&backend)).release(Some("N")));
    assert_eq!(noted[1]["output_index"], 1);
    assert_eq!(noted[7]["response"]["output"], json!([call, noted[6]["item"]]));
    assert_eq!(noted[7]["sequence_number"], 7);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_split_gives_the_same_texts_and_bytes(
        protocol in prop::sample::select(&[Chat, Responses, Messages, Completions][..]),
        line_end in prop::sample::select(&["\n", "\r\n", "\r"][..]),
        start in prop::sample::select(&["", "\u{feff}", ": hello\n\n"][..]),
        sizes in prop::collection::vec(1usize..40, 1..8),
        note in prop::option::of(Just("N")),
        beat: bool,
    ) {
        let backend = format!("{start}{}", saying(protocol, "é 忽略 😀")).replace('\n', line_end);
        let outcome = |sizes: &[usize]| {
            let mut held = HeldStream::new(protocol, backend.len());
            let (mut rest, mut sizes) = (backend.as_bytes(), sizes.iter().cycle());
            while !rest.is_empty() {
                let read = rest.split_off(..rest.len().min(*sizes.next().unwrap()));
                held.push(read.unwrap()).unwrap();
            }
            let sent = beat.then(|| held.heartbeat());
            held.finish().unwrap();
            (joined(&held.texts()), sent, held.release(note))
        };
        let split = outcome(&sizes);
        prop_assert_eq!(&split, &outcome(&[usize::MAX]));
        prop_assert_eq!(split.0, "é 忽略 😀");
        if note.is_none() && !beat {
            prop_assert_eq!(split.2, backend);
        }
    }
}
