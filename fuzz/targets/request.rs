//! Any body is refused or read, as JSON is by `serde_json`, and stays readable whatever is edited.

#![no_main]

use bytes::Bytes;
use doorward_policy::evidence::Content;
use doorward_wire::{
    Answer, Edits, HeldStream, ParseError, Protocol, Request, SystemPrompt, ToolFilter,
    json::{self, Kind},
};
use libfuzzer_sys::fuzz_target;
use serde::de::IgnoredAny;
use serde_json::Value;

const DEPTH: usize = 64;
/// An edit may put an object with a list in it where a string was.
const EDITED_DEPTH: usize = DEPTH + 4;
const NEW_TEXT: &str = "[\"removed\"]\n\\ 已删除";

type Parse = fn(Bytes, usize) -> Result<Request, ParseError>;

const PARSERS: [Parse; 5] = [
    |body, depth| Request::parse(Protocol::Chat, body, depth),
    |body, depth| Request::parse(Protocol::Responses, body, depth),
    |body, depth| Request::parse(Protocol::Messages, body, depth),
    |body, depth| Request::parse(Protocol::Completions, body, depth),
    Request::parse_items,
];

fuzz_target!(|input: &[u8]| {
    if !agrees_with_serde_json(input) {
        return;
    }
    let body = Bytes::copy_from_slice(input);
    for parse in PARSERS {
        let Ok(request) = parse(body.clone(), DEPTH) else { continue };
        assert_eq!(request.edited(&Edits::default()), body);

        // The length picks the edits, so that a seed is a plain body and a space changes them.
        let edits = edits(&request, input.len());
        let edited = request.edited(&edits);
        let shown = String::from_utf8_lossy(&edited);
        assert!(is_json(&edited), "{edits:?} broke the JSON: {shown}");
        if let Err(error) = parse(edited.clone(), EDITED_DEPTH) {
            panic!("{:?}: {edits:?} gave {shown}: {error}", request.protocol());
        }
        canned_answer_is_readable(&request);
    }
});

/// Whether `input` is JSON within the depth limit.
fn agrees_with_serde_json(input: &[u8]) -> bool {
    let document = match json::parse(input, DEPTH) {
        Ok(document) => document,
        Err(ParseError::TooDeep { .. }) => return false,
        Err(error) => {
            assert!(!is_json(input), "only we refuse it: {error}");
            return false;
        }
    };
    assert!(is_json(input), "only we accept it");
    // A `Value` has no room for lone surrogates or huge numbers, which the grammar allows.
    if let Ok(theirs) = serde_json::from_str::<Value>(document.root().raw()) {
        assert_eq!(rebuild(document.root()), theirs);
    }
    true
}

fn is_json(input: &[u8]) -> bool {
    str::from_utf8(input).is_ok_and(|text| {
        serde_json::from_str::<IgnoredAny>(text.strip_prefix('\u{feff}').unwrap_or(text)).is_ok()
    })
}

fn rebuild(value: json::Value) -> Value {
    match value.kind() {
        Kind::String => value.as_str().unwrap().into(),
        Kind::Array => value.elements().map(rebuild).collect(),
        Kind::Object => value.members().map(|(k, v)| (k.as_str().unwrap(), rebuild(v))).collect(),
        _ => serde_json::from_str(value.raw()).unwrap(),
    }
}

fn edits(request: &Request, choice: usize) -> Edits {
    let names = |name: &str| vec![name.to_owned(), "mcp".to_owned()];
    let items = request.conversation().items.iter().enumerate();
    let replaced = items.filter(|(index, item)| {
        !matches!(item.content, Content::Reply { .. })
            && (choice.is_multiple_of(2) || index % 2 == 0)
    });
    Edits {
        model: (choice % 7 > 2).then(|| "other".into()),
        texts: replaced.map(|(index, _)| (index, NEW_TEXT.into())).collect(),
        tools: match choice % 5 {
            0 => None,
            1 => Some(ToolFilter::None),
            2 => Some(ToolFilter::Filtered { allow: names("f"), block: Vec::new() }),
            3 => Some(ToolFilter::Filtered { allow: Vec::new(), block: names("f") }),
            _ => Some(ToolFilter::Filtered { allow: names("n"), block: vec!["n.f".into()] }),
        },
        system: (!choice.is_multiple_of(3))
            .then(|| SystemPrompt { text: NEW_TEXT.into(), replace: choice % 3 == 1 }),
        unchain: true,
    }
}

fn canned_answer_is_readable(request: &Request) {
    let body = request.canned("No.", 1).body;
    let texts = if request.stream() {
        let mut stream = HeldStream::new(request.protocol(), body.len());
        stream.push(&body).unwrap();
        stream.finish().unwrap();
        stream.texts()
    } else {
        Answer::parse(request.protocol(), body).unwrap().texts()
    };
    assert!(texts.iter().any(|text| &**text == "No."), "{texts:?}");
}
