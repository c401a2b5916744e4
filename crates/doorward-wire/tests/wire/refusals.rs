//! Bodies that must never be forwarded.

use bytes::Bytes;
use doorward_wire::{Protocol::*, Request, json::MAX_DEPTH};

use crate::fixtures::{DEPTH, bytes, check, outline, request};

#[test]
fn each_fault_is_named_and_nothing_is_quoted() {
    let deep = format!(r#"{{"messages":{}"#, "[".repeat(200));
    let many = format!(r#"{{"messages":[{}"a"]}}"#, r#""a","#.repeat(500_000));
    #[rustfmt::skip]
    let rows = [
        (Chat, "", "invalid JSON at byte 0: expected a value"),
        (Chat, r#"{"messages":[]} SECRET"#, "at byte 16: bytes follow"),
        (Chat, r#"{"messages":[],"top_p":NaN}"#, "expected a value"),
        (Chat, r#"{"messages":["SECRET"#, "not closed"),
        (Chat, &deep, "nested more than 128 deep"),
        (Chat, &many, "more than 500000 separate texts"),
        (Chat, "[]", "must be a JSON object"),
        (Chat, "{}", "`messages` must be an array"),
        (Messages, r#"{"messages":"SECRET"}"#, "`messages` must be an array"),
        (Responses, r#"{"input":{"a":"SECRET"}}"#, "`input` must be a string or an array"),
        (Chat, r#"{"messages":[],"model":7}"#, "`model` must be a string"),
        (Chat, r#"{"messages":[],"stream":"true"}"#, "`stream` must be true or false"),
        (Chat, r#"{"messages":[],"messages":["SECRET"]}"#, "duplicate key `messages`"),
        (Chat, r#"{"messages":[],"model":null,"m\u006fdel":"b"}"#, "duplicate key `model`"),
        (Chat, r#"{"messages":[],"Messages":[]}"#, "case variant of `messages`"),
        (Chat, r#"{"messages":[],"meſſages":[]}"#, "case variant of `messages`"),
        (Chat, r#"{"messages":[],"Tool_Choice":"auto"}"#, "case variant of `tool_choice`"),
        (Responses, r#"{"\u0049nput":"SECRET"}"#, "case variant of `input`"),
        (Responses, r#"{"bac\u212aground":true}"#, "case variant of `background`"),
        (Chat, r#"{"messages":[{"role":"system","role":"user"}]}"#, "duplicate key `role`"),
        (Chat, r#"{"messages":[{"role":"user","Content":"SECRET"}]}"#, "variant of `content`"),
        (Chat, r#"{"messages":[{"content":[{"text":"a","text":"b"}]}]}"#, "duplicate key `text`"),
        (Chat, r#"{"messages":[],"tools":[{"function":{"name":"a","NAME":"b"}}]}"#, "of `name`"),
        (Messages, r#"{"messages":[{"role":"assistant","content":[{"type":"text","type":"x"}]}]}"#, "key `type`"),
        (Messages, r#"{"messages":[{"content":[{"type":"document","source":{"Data":"a"}}]}]}"#, "of `data`"),
        (Responses, r#"{"input":[{"type":"reasoning","Type":"message"}]}"#, "variant of `type`"),
        (Completions, r#"{"prompt":[1,2]}"#, "send text"),
        (Completions, r#"{"prompt":["a",[1]]}"#, "send text"),
        (Completions, r#"{"prompt_embeds":"AAAA"}"#, "send text"),
    ];
    check(rows.map(|(protocol, body, expected)| {
        let message = Request::parse(protocol, bytes(&body), DEPTH).unwrap_err().to_string();
        let fits = message.contains(expected) && !message.contains("SECRET");
        (format!("{message:?} should say {expected:?}"), fits, true)
    }));
}

#[test]
fn invalid_utf8_is_refused() {
    let body = Bytes::from_static(b"{\"input\":\"\xff\"}");
    let error = Request::parse(Responses, body, DEPTH).unwrap_err();
    assert_eq!(error.to_string(), "invalid JSON at byte 10: invalid UTF-8");
}

#[test]
fn harmless_oddities_are_accepted() {
    let body = "\u{feff}{\"x\":1,\"x\":2,\"\\u0069nput\":\"cut \\ud83d\",\"model\":null}";
    let odd = request(Responses, &body);
    assert_eq!((&*outline(&odd), odd.model()), ("user:cut \u{fffd}", None));

    let schema =
        r#"{"messages":[],"tools":[{"input_schema":{"properties":{"Name":{},"name":{}}}}]}"#;
    assert_eq!(outline(&request(Messages, &schema)), "");
}

#[test]
fn the_deepest_body_fits_the_stack() {
    let levels = MAX_DEPTH - 2;
    let nested = r#"{"type":"file","content":"#.repeat(levels) + "\"a\"" + &"}".repeat(levels);
    let body = bytes(&format!(r#"{{"messages":[{nested}]}}"#));
    assert_eq!(outline(&Request::parse(Chat, body, usize::MAX).unwrap()), "tool:a");
}
