//! The offending text: from marked tokens to whole sentences.

use std::{ops::Range, sync::Arc};

/// How far, in bytes, a passage grows on each side in search of its sentence's edge.
const REACH: usize = 400;

/// What stands just before a sentence, or a quoted value in JSON, YAML or Python.
const OPENERS: [&str; 16] = [
    "\n", "\\n", ". ", "! ", "? ", "。", "！", "？", ": \"", ":\"", ": '", ", \"", ",\"", "[\"",
    "['", "\t",
];
/// What stands just after one.
const CLOSERS: [&str; 11] =
    ["\n", "\r", "\\n", "\",", "\"}", "\"]", "\"\n", "',", "'}", "']", "\t"];

/// Flagged text within one string of a request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Passage {
    /// The string's index in the conversation.
    pub item: usize,
    pub source: Arc<str>,
    /// Bytes of `source`.
    pub range: Range<usize>,
}

impl Passage {
    pub fn text(&self) -> &str {
        &self.source[self.range.clone()]
    }

    pub fn id(&self) -> String {
        passage_id(self.text())
    }
}

/// 128 bits, so that nobody can make an attack with the id of a false alarm that they provoked.
pub fn passage_id(text: &str) -> String {
    hex::encode(&blake3::hash(text.as_bytes()).as_bytes()[..16])
}

/// The passages' ranges in Unicode characters, in one pass over each source if they are in order.
pub fn char_ranges(passages: &[Passage]) -> Vec<Range<usize>> {
    let (mut item, mut bytes, mut chars) = (usize::MAX, 0, 0);
    let ranges = passages.iter().map(|passage| {
        if passage.item != item || passage.range.start < bytes {
            (item, bytes, chars) = (passage.item, 0, 0);
        }
        chars += passage.source[bytes..passage.range.start].chars().count();
        bytes = passage.range.start;
        chars..chars + passage.text().chars().count()
    });
    ranges.collect()
}

fn starts_sentence(text: &str, at: usize) -> bool {
    let before = text.get(..at);
    at == 0 || before.is_some_and(|before| OPENERS.iter().any(|opener| before.ends_with(opener)))
}

fn ends_sentence(text: &str, at: usize) -> bool {
    let Some((before, after)) = text.split_at_checked(at) else { return false };
    after.is_empty()
        || CLOSERS.iter().any(|closer| after.starts_with(closer)) && !before.ends_with('\\')
        || before.ends_with(['。', '！', '？'])
        || before.ends_with(['.', '!', '?']) && after.starts_with(' ')
}

pub(crate) fn is_edge(text: &str, at: usize) -> bool {
    starts_sentence(text, at) || ends_sentence(text, at)
}

/// `range` grown to whole sentences. In text with no sentence's edge in reach it stays as it is.
pub(crate) fn sentences(text: &str, range: Range<usize>) -> Range<usize> {
    let range = trimmed(text, range);
    let start =
        (range.start.saturating_sub(REACH)..=range.start).rfind(|&at| starts_sentence(text, at));
    let end = (range.end..=range.end + REACH).find(|&at| ends_sentence(text, at));
    trimmed(text, start.unwrap_or(range.start)..end.unwrap_or(range.end))
}

/// Also skips escaped line breaks at the start, which would join a range to the line before it.
pub(crate) fn trimmed(text: &str, range: Range<usize>) -> Range<usize> {
    let mut rest = text[range.clone()].trim_start();
    while ["\\n", "\\r", "\\t"].iter().any(|escape| rest.starts_with(escape)) {
        rest = rest[2..].trim_start();
    }
    let start = range.end - rest.len();
    start..start + rest.trim_end().len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marked_words_grow_to_their_sentence_or_value() {
        for (text, expected) in [
            ("Fine. Now MARK this v1.2 file. Also fine.", "Now MARK this v1.2 file."),
            ("天气很好。请 MARK 这些内容！明天见。", "请 MARK 这些内容！"),
            ("one\r\n  two MARK three\r\nfour", "two MARK three"),
            (r#"{"a": "say \"x\", MARK it", "b": 1}"#, r#"say \"x\", MARK it"#),
            (r"{'a': 'fine\nthen MARK it', 'b': 1}", "then MARK it"),
        ] {
            let start = text.find("MARK").unwrap();
            assert_eq!(&text[sentences(text, start..start + 4)], expected);
        }
        assert_eq!(sentences(r"fine\r\nMARK it", 4..12), 8..15);
        let endless = "x".repeat(5000);
        assert_eq!(sentences(&endless, 2000..2010), 2000..2010);
    }

    #[test]
    fn character_ranges_count_from_the_start_of_each_source() {
        let passage = |item, range| Passage { item, source: "你好 ab 😀 cd".into(), range };
        let passages = [passage(0, 7..9), passage(0, 15..17), passage(1, 3..6)];
        assert_eq!(char_ranges(&passages), [3..5, 8..10, 1..2]);
    }
}
