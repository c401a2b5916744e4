//! Which items a rule reads.

use doorward_policy::{
    config::Input,
    evidence::{Channel, Content, Conversation, Item},
    turn,
};

/// Each word is an item: `u…` user text, `t…` tool text, `d…` a definition, `A` a reply, `NO` our refusal.
fn read(words: &str, input: Input) -> String {
    let item = |(message, word): (usize, &str)| {
        let content = match &word[..1] {
            "u" => Content::Text { channel: Channel::User, text: word.into() },
            "t" => Content::Text { channel: Channel::Tool, text: word.into() },
            "d" => Content::Definition { text: word.into() },
            _ => Content::Reply { text: word.into() },
        };
        Item { message, part: 0, content }
    };
    let conversation = Conversation { items: words.split(' ').enumerate().map(item).collect() };
    let parts = turn::parts(&conversation, |reply| reply == "NO");
    parts
        .iter()
        .filter(|part| input.reads(part))
        .filter_map(|part| part.text.as_deref())
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn a_rule_reads_the_turn_and_what_its_input_adds() {
    let usual = Input::default();
    for (words, input, expected) in [
        ("d1 u1 A t1 t2 u2", usual, "t1 t2 u2"),
        ("u1 A u2 A A", usual, "u2"),
        ("u1 A u2 NO", usual, "u2"),
        ("u1 A u2 t1 NO u3", usual, "u2 t1 u3"),
        ("u1 NO u2 A u3 NO u4", usual, "u1 u3 u4"),
        ("A", usual, ""),
        ("d1 u1 A t1 u2", Input { history: true, ..usual }, "u1 t1 u2"),
        ("u1 A t1 u2", Input { request: false, ..usual }, "t1"),
        ("t1 NO t2 u1", Input { tool_results: false, ..usual }, "u1"),
        ("u1 A u2 d1", Input { tool_definitions: true, ..usual }, "d1 u2"),
    ] {
        assert_eq!(read(words, input), expected, "{words}");
    }
}
