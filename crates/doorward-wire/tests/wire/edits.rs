//! Each edit changes what it should, and not a byte more.

use doorward_policy::evidence::Content;
use doorward_wire::{Edits, Protocol, Protocol::*, SystemPrompt, ToolFilter, model_of, with_model};
use proptest::prelude::*;
use serde_json::json;

use crate::{
    fixtures::{DEPTH, bytes, check, outline, request, seeded, user, value},
    json::{any_json, any_text},
};

fn table(edits: &Edits, rows: &[(Protocol, &str, &str)]) {
    check(rows.iter().map(|(protocol, body, expected)| {
        let edited = request(*protocol, body).edited(edits);
        value(&edited);
        (body.to_string(), String::from_utf8(edited.to_vec()).unwrap(), expected.to_string())
    }));
}

fn tools(allow: &[&str], block: &[&str]) -> Edits {
    let list = |names: &[&str]| names.iter().map(|name| name.to_string()).collect();
    let filter = ToolFilter::Filtered { allow: list(allow), block: list(block) };
    Edits { tools: Some(filter), ..Edits::default() }
}

fn system(replace: bool) -> Edits {
    Edits { system: Some(SystemPrompt { text: "N".into(), replace }), ..Edits::default() }
}

#[test]
fn edits_that_change_nothing_copy_nothing() {
    let body = bytes(&r#"{"model":"m","input":"A"}"#);
    let request = doorward_wire::Request::parse(Responses, body.clone(), DEPTH).unwrap();
    let idle = Edits { model: Some("m".into()), unchain: true, ..tools(&[], &["f"]) };
    for edits in [Edits::default(), idle] {
        assert_eq!(request.edited(&edits).as_ptr(), body.as_ptr());
    }
}

#[test]
#[rustfmt::skip]
fn model() {
    table(&Edits { model: Some("b".into()), ..Edits::default() }, &[
        (Chat, r#"{ "model" : "a", "messages":[], "x":1.50 }"#, r#"{ "model" : "b", "messages":[], "x":1.50 }"#),
        (Responses, r#"{"model":null}"#, r#"{"model":"b"}"#),
        (Responses, r#"{"input":"A"}"#, r#"{"input":"A","model":"b"}"#),
        (Responses, "{}", r#"{"model":"b"}"#),
    ]);
    let body = bytes(&r#"{"model":"a","input":[1]}"#);
    assert_eq!(model_of(&body, DEPTH).as_deref(), Some("a"));
    assert_eq!(with_model(&body, "b", DEPTH), r#"{"model":"b","input":[1]}"#);
    assert_eq!(with_model(&bytes(&"no JSON"), "b", DEPTH), "no JSON");
}

#[test]
#[rustfmt::skip]
fn texts() {
    table(&Edits { texts: [(0, "[a \"cut\"]".into()), (99, String::new())].into(), ..Edits::default() }, &[
        (Responses, r#"{"input": "A", "x":"\u0041"}"#, r#"{"input": "[a \"cut\"]", "x":"\u0041"}"#),
        (Chat, r#"{"messages":[{"name":"ann"}]}"#, r#"{"messages":[{"name":"a_cut"}]}"#),
        (Chat, r#"{"messages":[{"a key":1}]}"#, r#"{"messages":[{"[a \"cut\"]":1}]}"#),
        (Responses, r#"{"tools":[{"description":"D"}]}"#, r#"{"tools":[{"description":"[a \"cut\"]"}]}"#),
        (Responses, r#"{"conversation":"c"}"#, r#"{"conversation":"c"}"#),
    ]);
    table(&Edits { texts: [(0, "A b".into())].into(), ..Edits::default() }, &[
        (Chat, r#"{"messages":[{"content":[{"type":"file","file":{"file_data":"data:text\/csv;charset=utf-16;base64,eHl6"}}]}]}"#,
               r#"{"messages":[{"content":[{"type":"file","file":{"file_data":"data:text/csv;base64,QSBi"}}]}]}"#),
        (Messages, r#"{"messages":[{"content":[{"type":"document","source":{"type":"base64","data":"eHl6"}}]}]}"#,
                   r#"{"messages":[{"content":[{"type":"document","source":{"type":"base64","data":"QSBi"}}]}]}"#),
    ]);
}

#[test]
fn an_unread_part_becomes_text_and_takes_its_labels_with_it() {
    let edits = Edits { texts: [(0, "N".into()), (1, "L".into())].into(), ..Edits::default() };
    let file = json!({"type": "input_file", "file_id": "f", "filename": "a.pdf"});
    let body = json!({"input": [{"role": "user", "content": [file]}]});
    let edited = value(&request(Responses, &body).edited(&edits));
    assert_eq!(edited["input"][0]["content"], json!([{"type": "input_text", "text": "N"}]));

    let nested = |part| user(json!([{"type": "tool_result", "content": [part]}]));
    let edited = value(&request(Messages, &nested(json!({"type": "image"}))).edited(&edits));
    assert_eq!(edited, nested(json!({"type": "text", "text": "N"})));
}

#[test]
#[rustfmt::skip]
fn tool_filters() {
    table(&Edits { tools: Some(ToolFilter::None), ..Edits::default() }, &[
        (Chat, r#"{"tools":[{"function":{"name":"a"}}],"messages":[],"tool_choice":"auto","parallel_tool_calls":true,"web_search_options":{}}"#, r#"{"messages":[]}"#),
        (Responses, r#"{"input":[{"type":"additional_tools","tools":[{"name":"a"}]},"A"],"tool_choice":"auto"}"#, r#"{"input":["A"]}"#),
        (Messages, r#"{"messages":[{"role":"system","content":[{"type":"tool_addition","tool":{"name":"a"}}]}],"mcp_servers":[{"name":"s"}]}"#, r#"{"messages":[]}"#),
    ]);
    table(&tools(&[], &["b", "web_search", "s", "n.c"]), &[
        (Chat, r#"{"messages":[],"tools":[{"function":{"name":"a"}}, {"custom":{"name":"b"}}],"tool_choice":{"custom":{"name":"b"}}}"#, r#"{"messages":[],"tools":[{"function":{"name":"a"}}]}"#),
        (Chat, r#"{"messages":[],"functions":[{"name":"b"}, {"name":"a"}],"function_call":{"name":"a"}}"#, r#"{"messages":[],"functions":[{"name":"a"}],"function_call":{"name":"a"}}"#),
        (Responses, r#"{"tools":[{"type":"web_search"},{"name":"a"},{"type":"mcp","server_label":"s"}],"tool_choice":{"type":"web_search"}}"#, r#"{"tools":[{"name":"a"}]}"#),
        (Responses, r#"{"tools":[{"type":"namespace","name":"n","tools":[{"name":"a"},{"name":"b"},{"name":"c"}]},{"type":"namespace","name":"s","tools":[{"name":"d"}]}]}"#, r#"{"tools":[{"type":"namespace","name":"n","tools":[{"name":"a"}]}]}"#),
        (Responses, r#"{"tools":[{"name":"a"},{"name":"b"}],"tool_choice":{"type":"allowed_tools","tools":[{"name":"b"},{"name":"a"}]}}"#, r#"{"tools":[{"name":"a"}],"tool_choice":{"type":"allowed_tools","tools":[{"name":"a"}]}}"#),
        (Responses, r#"{"tools":[{"type":"mcp","allowed_tools":["a","b"]}]}"#, r#"{"tools":[{"type":"mcp","allowed_tools":["a"]}]}"#),
        (Responses, r#"{"input":[{"type":"tool_search_output","tools":[{"name":"b"}]}]}"#, r#"{"input":[{"type":"tool_search_output","tools":[]}]}"#),
        (Messages, r#"{"messages":[],"tools":[{"name":"a"},{"type":"mcp_toolset","mcp_server_name":"s"}],"mcp_servers":[{"type":"url","name":"s"}]}"#, r#"{"messages":[],"tools":[{"name":"a"}]}"#),
    ]);
    table(&tools(&["a", "n"], &[]), &[
        (Messages, r#"{"messages":[],"tools":[{"name":"a"},{"name":"b"}],"tool_choice":{"type":"tool","name":"b"}}"#, r#"{"messages":[],"tools":[{"name":"a"}]}"#),
        (Responses, r#"{"tools":[{"type":"shell"},{"type":"namespace","name":"n","tools":[{"name":"z"}]}]}"#, r#"{"tools":[{"type":"namespace","name":"n","tools":[{"name":"z"}]}]}"#),
    ]);
}

#[test]
fn system_prompts() {
    let said = |role, content| json!({"role": role, "content": content});
    let text = |text| json!({"type": "text", "text": text});
    let billing = text("x-anthropic-billing-header: v=1");
    let (hi, old, new) = (said("user", "U"), said("system", "S"), said("system", "N"));
    #[rustfmt::skip]
    let rows = [
        (Chat, false, json!({"messages": [hi]}), json!({"messages": [new, hi]})),
        (Chat, false, json!({"messages": [old]}), json!({"messages": [said("system", "N\n\nS")]})),
        (Chat, true, json!({"messages": [old, hi, said("developer", "S")]}), json!({"messages": [new, hi]})),
        (Responses, false, json!({"instructions": "S"}), json!({"instructions": "N\n\nS"})),
        (Responses, true, json!({"instructions": "S", "input": [old, hi]}), json!({"instructions": "N", "input": [hi]})),
        (Messages, false, json!({"messages": []}), json!({"messages": [], "system": "N"})),
        (Messages, true, json!({"messages": [hi, old], "system": "S"}), json!({"messages": [hi], "system": "N"})),
        (Messages, false, json!({"messages": [], "system": [billing, text("S")]}), json!({"messages": [], "system": [billing, text("N"), text("S")]})),
        (Messages, true, json!({"messages": [], "system": [billing, text("S")]}), json!({"messages": [], "system": [billing, text("N")]})),
        (Completions, true, json!({"prompt": ["A", "B"]}), json!({"prompt": ["N\n\nA", "N\n\nB"]})),
    ];
    check(rows.map(|(protocol, replace, body, expected)| {
        (body.to_string(), value(&request(protocol, &body).edited(&system(replace))), expected)
    }));
}

#[test]
fn a_chain_goes_on_past_our_refusals() {
    let refuse = |body| value(&request(Responses, &body).canned("No.", 1).body);
    let unchain = Edits { unchain: true, ..Edits::default() };
    let unchained = |body| value(&request(Responses, &body).edited(&unchain));

    let first = refuse(json!({"previous_response_id": "resp_real"}));
    let second = refuse(json!({"previous_response_id": first["id"]}));
    assert_eq!(first["id"].as_str().unwrap().len(), second["id"].as_str().unwrap().len());
    let next = unchained(json!({"previous_response_id": second["id"]}));
    assert_eq!(next, json!({"previous_response_id": "resp_real"}));

    let fresh = refuse(json!({}));
    let mut message = fresh["output"][0].clone();
    let input = json!([{"id": message["id"]}, message, {"type": "item_reference", "id": "msg_1"}]);
    let next = unchained(json!({"previous_response_id": fresh["id"], "input": input}));
    message.as_object_mut().unwrap().remove("id");
    assert_eq!(next, json!({"input": [message, input[2]]}));
    assert_eq!(outline(&request(Responses, &json!({"previous_response_id": fresh["id"]}))), "");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn only_the_edited_strings_differ(
        parts in prop::collection::vec((any_text(), prop::option::of(any_text())), 0..5),
        extra in any_json(),
    ) {
        let body = |texts: Vec<String>| {
            let parts: Vec<_> = texts.iter().map(|t| json!({"type": "text", "text": t})).collect();
            format!("{:#}", json!({"extra": extra, "messages": [{"content": parts}]}))
        };
        let old = |text: &String| format!("+{text}");
        let request = request(Chat, &body(parts.iter().map(|(text, _)| old(text)).collect()));
        let texts = parts.iter().enumerate().filter_map(|(at, part)| Some((at, part.1.clone()?)));
        let edited = request.edited(&Edits { texts: texts.collect(), ..Edits::default() });
        let expected = parts.iter().map(|(text, new)| new.clone().unwrap_or_else(|| old(text)));
        prop_assert_eq!(edited, body(expected.collect()));
    }

    #[test]
    fn any_body_survives_every_edit_at_once(odd in any_json(), replace: bool) {
        let list = json!([odd, {"role": "system", "content": odd}, {"role": "user", "content": odd}]);
        let body = json!({"messages": list, "input": list, "tools": odd, "system": odd});
        for protocol in [Chat, Responses, Messages] {
            let before = request(protocol, &body);
            let texts = (0..before.conversation().items.len()).map(|at| (at, format!("cut {at}")));
            let edits = Edits {
                model: Some("m".into()),
                texts: texts.collect(),
                tools: Some(ToolFilter::None),
                unchain: true,
                ..system(replace)
            };
            let after = request(protocol, &value(&before.edited(&edits)));
            prop_assert_eq!(after.model(), Some("m"));
            for item in &after.conversation().items {
                let is_cut = matches!(&item.content, Content::Text { text, .. } if text.starts_with("cut "));
                prop_assert!(is_cut, "{item:?}");
            }
        }
    }
}
