//! The parser against `serde_json`, and where it differs on purpose.

use doorward_wire::json::{self, Kind};
use proptest::prelude::*;
use serde_json::Value;

use crate::fixtures::{DEPTH, seeded};

pub fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        (-64i32..64).prop_map(|n| Value::from(f64::from(n) / 8.0)),
        any_text().prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 32, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((any_text(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

pub fn any_text() -> impl Strategy<Value = String> {
    prop::collection::vec(any::<char>(), 0..10).prop_map(String::from_iter)
}

fn rebuild(value: json::Value) -> Value {
    match value.kind() {
        Kind::String => value.as_str().unwrap().into(),
        Kind::Array => value.as_array().unwrap().map(rebuild).collect(),
        Kind::Object => value.members().map(|(k, v)| (k.as_str().unwrap(), rebuild(v))).collect(),
        _ => serde_json::from_str(value.raw()).unwrap(),
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn reads_what_serde_json_writes(value in any_json(), pretty: bool) {
        let text = if pretty { format!("{value:#}") } else { value.to_string() };
        let document = json::parse(text.as_bytes(), DEPTH).unwrap();
        prop_assert_eq!(document.root().span(), 0..text.len());
        prop_assert_eq!(rebuild(document.root()), value);
    }

    #[test]
    fn agrees_with_serde_json_on_damaged_text(value in any_json(), at: prop::sample::Index) {
        let text = value.to_string().into_bytes();
        let at = at.index(text.len());
        for patch in b"{}[],:\"\\ 0-.+n\n\x0c\xff".chunks(1).chain([&b""[..]]) {
            for resume in [at, at + 1] {
                let damaged = [&text[..at], patch, &text[resume..]].concat();
                let ours = json::parse(&damaged, DEPTH).ok().map(|doc| rebuild(doc.root()));
                prop_assert_eq!(ours, serde_json::from_slice::<Value>(&damaged).ok());
            }
        }
    }
}

#[test]
fn surrogates_pair_up_or_become_replacement_characters() {
    for (literal, text) in [
        (r#""\ud83d\ude00""#, "😀"),
        (r#""a\ud83d""#, "a\u{fffd}"),
        (r#""\ude00\ud83d\u0041""#, "\u{fffd}\u{fffd}A"),
        (r#""\ud83d\ud83d\ude00é""#, "\u{fffd}😀é"),
    ] {
        let document = json::parse(literal.as_bytes(), DEPTH).unwrap();
        assert_eq!(document.root().as_str().unwrap(), text);
    }
}

#[test]
fn strings_are_listed_with_their_spans() {
    let text = "\u{feff}{\"a\" : [\"b\\\"\", 1], \"\": \"c\"}";
    let document = json::parse(text.as_bytes(), DEPTH).unwrap();
    let strings: Vec<_> = document.strings().map(|(span, is_key)| (&text[span], is_key)).collect();
    assert_eq!(strings, [("a", true), ("b\\\"", false), ("", true), ("c", false)]);
}

#[test]
fn depth_is_bounded_whatever_is_asked_for() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert!(json::parse(nested(3).as_bytes(), 3).is_ok());
    assert!(json::parse(nested(4).as_bytes(), 3).is_err());
    assert!(json::parse(nested(100_000).as_bytes(), usize::MAX).is_err());
}
