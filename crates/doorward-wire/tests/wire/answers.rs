//! Every place in a whole answer where the model's text can sit, and the note.

use doorward_wire::{Answer, AnswerError, Protocol, Protocol::*};
use serde_json::json;

use crate::fixtures::{bytes, check, joined, value};

/// Reads each row's JSON in place of the `@` in `frame`.
fn table(protocol: Protocol, frame: &str, rows: &[(&str, &str)]) {
    check(rows.iter().map(|(json, expected)| {
        let answer = Answer::parse(protocol, bytes(&frame.replace('@', json))).unwrap();
        (json.to_string(), joined(&answer.texts()), expected.to_string())
    }));
}

#[test]
#[rustfmt::skip]
fn chat_and_completions() {
    table(Chat, r#"{"id":"c-1","model":"a b","choices":[{"finish_reason":"stop","logprobs":{"content":[{"token":" x"}]},"message":{"role":"assistant",@}}]}"#, &[
        (r#""content":null"#, ""),
        (r#""content":"A","refusal":"B","reasoning_content":"C","reasoning":"C""#, "A | B | C"),
        (r#""content":"A","content":"B","Content":"c d""#, "A | B | c d"),
        (r#""tool_calls":[{"id":"c","function":{"name":"f","arguments":"{\"id\":\"\\u0041\",\"a key\":[\"B\",1]}"}}]"#, "A\na key\nB"),
        (r#""tool_calls":[{"custom":{"input":"A"}}],"function_call":{"arguments":"{\"a\":\"\\u0042"}"#, "A | {\"a\":\"B"),
        (r#""audio":{"id":"a","data":"UklGRg==","transcript":"A"}"#, "A"),
        (r#""annotations":[{"type":"url_citation","url_citation":{"title":"A","url":"u"}}]"#, "A | u"),
        (r#""novel":{"id":"some words"}"#, "some words"),
    ]);
    table(Completions, r#"{"choices":[@]}"#, &[(r#"{"text":"A"},{"text":"B"},{"text":"A"}"#, "A | B")]);
}

#[test]
#[rustfmt::skip]
fn responses() {
    table(Responses, r#"{"instructions":"an echo","tools":[{"description":"an echo"}],"metadata":{"a":"an echo"},"output":[@]}"#, &[
        (r#"{"type":"message","content":[{"type":"output_text","text":"A"},{"type":"refusal","refusal":"B"}]}"#, "A | B"),
        (r#"{"type":"reasoning","summary":[{"text":"A"}],"content":[{"text":"B"}],"encrypted_content":"gAAAA=="}"#, "A | B"),
        (r#"{"type":"mcp_call","arguments":"{\"a\":\"A\"}","output":"B"},{"type":"tool_search_call","arguments":{"q":"C"}}"#, "A | B | C"),
        (r#"{"type":"custom_tool_call","input":"A"},{"type":"code_interpreter_call","code":"B"}"#, "A | B"),
        (r#"{"action":{"type":"exec","command":["A","B"]}},{"operation":{"type":"create_file","diff":"C"}}"#, "A\nB | C"),
        (r#"{"actions":[{"type":"type","text":"A"}]},{"queries":["B"],"results":[{"text":"C"}]}"#, "A | B | C"),
        (r#"{"type":"image_generation_call","result":"iVBORw0KGgo=","revised_prompt":"A"}"#, "A"),
    ]);
}

#[test]
#[rustfmt::skip]
fn messages() {
    table(Messages, r#"{"stop_reason":"end_turn","content":[@}"#, &[
        (r#"{"type":"text","text":"A","citations":[{"cited_text":"B"}]}]"#, "A | B"),
        (r#"{"type":"thinking","thinking":"A","signature":"c2ln"},{"type":"redacted_thinking","data":"c2ln"}]"#, "A"),
        (r#"{"type":"tool_use","name":"f","input":{"type":"A","b":{"logprobs":"B"}}}]"#, "A\nB"),
        (r#"{"type":"compaction","content":"A"}],"stop_details":{"explanation":"B"}"#, "A | B"),
        (r#"{"type":"web_fetch_tool_result","content":{"content":{"source":{"type":"text","data":"a page"}}}}]"#, "a page"),
        (r#"{"source":{"type":"base64","media_type":"text/plain","data":"QSBi"}}]"#, "A b"),
    ]);
}

#[test]
fn what_is_not_an_answer_is_unreadable() {
    for body in ["", "<html>", "[]", "{}", r#"{"choices":"A"}"#, r#"{"output":[]}"#] {
        let result = Answer::parse(Chat, bytes(&body));
        assert!(matches!(result, Err(AnswerError::Unreadable(_))), "{body}");
    }
}

#[test]
fn the_note_heads_the_text() {
    let noted =
        |protocol, body| value(&Answer::parse(protocol, bytes(&body)).unwrap().with_note("N"));
    let text = |text| json!({"type": "text", "text": text});
    let message = |text| json!({"content": [{"type": "output_text", "text": text}]});
    let (thinking, call) = (json!({"type": "thinking"}), json!({"type": "tool_use"}));
    #[rustfmt::skip]
    let rows = [
        (Chat, json!({"choices": [{"message": {"content": "A"}}, {"message": {"content": null}}]}),
               json!({"choices": [{"message": {"content": "N\n\nA"}}, {"message": {"content": "N\n\n"}}]})),
        (Completions, json!({"choices": [{"text": "A"}]}), json!({"choices": [{"text": "N\n\nA"}]})),
        (Messages, json!({"content": [thinking, text("A"), text("B")]}), json!({"content": [thinking, text("N\n\nA"), text("B")]})),
        (Messages, json!({"content": [thinking, call]}), json!({"content": [thinking, text("N\n\n"), call]})),
        (Responses, json!({"output": [call, message("A")]}), json!({"output": [call, message("N\n\nA")]})),
    ];
    check(
        rows.map(|(protocol, body, expected)| (body.to_string(), noted(protocol, body), expected)),
    );
    let only_a_call = noted(Responses, json!({"output": [call]}));
    assert_eq!(only_a_call["output"][1]["content"][0]["text"], "N\n\n");
}
