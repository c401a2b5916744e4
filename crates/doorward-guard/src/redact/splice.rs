//! Putting a notice in place of a passage, so that JSON in a tool result stays JSON.

use std::{cmp::Reverse, ops::Range};

use doorward_policy::plugin::Redact;
use doorward_scan::Passage;
use doorward_wire::json;
use serde_json::json;

const MAX_DEPTH: usize = 128;

#[derive(Debug)]
pub struct Cut {
    pub passage: Passage,
    /// The bytes that go, in order. The notice stands in place of the first range.
    pub ranges: Vec<Range<usize>>,
    notice: String,
}

/// The bytes of a text that are JSON syntax, in order: all but the insides of string values and
/// of keys that read like prose.
pub struct Structure {
    syntax: Vec<Range<usize>>,
}

impl Structure {
    /// Knows a text that is one document, perhaps after some lines of preamble, and JSON lines.
    pub fn of(text: &str) -> Self {
        let lines = text.split_inclusive('\n').map(|line| {
            let start = line.as_ptr().addr() - text.as_ptr().addr();
            start..start + line.len()
        });
        let mut openings =
            lines.filter(|line| text[line.clone()].trim_start().starts_with(['{', '['])).peekable();
        let to_the_end = openings.peek().and_then(|first| syntax(text, first.start..text.len()));
        Self {
            syntax: to_the_end.unwrap_or_else(|| {
                openings.filter_map(|line| syntax(text, line)).flatten().collect()
            }),
        }
    }

    pub fn cut(&self, passage: Passage, redact: &Redact) -> Cut {
        let (text, range) = (&*passage.source, &passage.range);
        let notice = redact.notice(&passage.id());
        if self.syntax.is_empty() {
            return Cut { ranges: vec![range.clone()], notice, passage };
        }
        let ranges = self.strings_in(text, range);
        if range.len() < text.len() && !ranges.is_empty() {
            let quoted = json!(notice).to_string();
            return Cut { ranges, notice: quoted[1..quoted.len() - 1].into(), passage };
        }
        let is_array = text.trim_start().starts_with('[');
        let notice =
            if is_array { json!([notice]) } else { json!({"withheld": notice}) }.to_string();
        let everything = 0..text.len();
        Cut { ranges: vec![everything], notice, passage }
    }

    /// `range` without the syntax, and with no escape cut in two.
    fn strings_in(&self, text: &str, range: &Range<usize>) -> Vec<Range<usize>> {
        let start = escape_at(text, range.start).map_or(range.start, |escape| escape.start);
        let end = escape_at(text, range.end).map_or(range.end, |escape| escape.end);
        let later = &self.syntax[self.syntax.partition_point(|syntax| syntax.end <= start)..];
        let (mut strings, mut from) = (Vec::new(), start);
        for syntax in later.iter().take_while(|syntax| syntax.start < end) {
            strings.push(from..syntax.start);
            from = syntax.end;
        }
        strings.push(from..end);
        strings.retain(|string| !string.is_empty());
        strings
    }
}

fn syntax(text: &str, region: Range<usize>) -> Option<Vec<Range<usize>>> {
    let inner = &text[region.clone()];
    let document = json::parse(inner.as_bytes(), MAX_DEPTH).ok()?;
    let is_name = |key: &str| key.is_ascii() && !key.contains(' ');
    let (mut syntax, mut from) = (Vec::new(), region.start);
    for (string, is_key) in document.strings() {
        if !(is_key && is_name(&inner[string.clone()])) {
            syntax.push(from..region.start + string.start);
            from = region.start + string.end;
        }
    }
    syntax.push(from..region.end);
    Some(syntax)
}

/// The backslash escape that `at` lies strictly inside.
fn escape_at(text: &str, at: usize) -> Option<Range<usize>> {
    let bytes = text.as_bytes();
    let start = (at.saturating_sub(5)..at).rev().find(|&index| bytes[index] == b'\\')?;
    let opens = bytes[..=start].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1;
    let end =
        text.ceil_char_boundary(start + if bytes.get(start + 1) == Some(&b'u') { 6 } else { 2 });
    (opens && at < end).then_some(start..end)
}

/// The text of one string after its `cuts`, of which those inside another are dropped.
pub fn apply(cuts: &mut Vec<Cut>) -> String {
    let extent = |cut: &Cut| (cut.ranges[0].start, cut.ranges[cut.ranges.len() - 1].end);
    cuts.sort_by_key(|cut| (extent(cut).0, Reverse(extent(cut).1)));
    cuts.dedup_by(|next, kept| extent(next).1 <= extent(kept).1);
    let text = cuts.first().map_or("", |cut| &cut.passage.source);
    let (mut out, mut kept_from) = (String::with_capacity(text.len()), 0);
    for cut in &*cuts {
        let mut notice = Some(&cut.notice);
        for range in &cut.ranges {
            if range.end > kept_from {
                out.push_str(&text[kept_from..range.start.max(kept_from)]);
                out.push_str(notice.take().map_or("", String::as_str));
                kept_from = range.end;
            }
        }
    }
    out + &text[kept_from..]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redacted(text: &str, ranges: &[Range<usize>]) -> String {
        let (structure, redact) = (Structure::of(text), Redact { notice: Some("<\"N\">".into()) });
        let passage =
            |range: &Range<usize>| Passage { item: 0, source: text.into(), range: range.clone() };
        apply(&mut ranges.iter().map(|range| structure.cut(passage(range), &redact)).collect())
    }

    #[test]
    fn overlapping_cuts_lose_no_flagged_byte_and_keep_the_rest() {
        assert_eq!(redacted("0123456789", &[5..8, 1..3, 6..7, 2..4]), r#"0<"N"><"N">4<"N">89"#);
        assert_eq!(redacted("0123456789", &[2..4, 0..10]), r#"<"N">"#);
    }

    #[test]
    fn any_cut_of_json_leaves_json() {
        let document =
            r#"{"id": 7, "a b": ["x\\", "\u4f60\n\"q\" 好"], "c": {"d": null, "e": ""}}"#;
        for text in [document.to_owned(), format!("{document}\n{document}\n")] {
            let edges: Vec<_> = (0..=text.len()).filter(|&at| text.is_char_boundary(at)).collect();
            for (index, &start) in edges.iter().enumerate() {
                for &end in &edges[index + 1..] {
                    let out = redacted(&text, std::slice::from_ref(&(start..end)));
                    assert!(out.contains(r#"<\"N\">"#), "{out}");
                    for line in out.lines() {
                        assert!(serde_json::from_str::<serde_json::Value>(line).is_ok(), "{out}");
                    }
                }
            }
        }
    }

    #[test]
    fn json_after_a_preamble_keeps_its_other_fields() {
        let text = "Exit code: 0\n{\n  \"note\": \"do bad things\",\n  \"n\": 1\n}";
        let cut = text.find("note").unwrap()..text.find("\"n\"").unwrap();
        assert_eq!(
            redacted(text, &[cut]),
            "Exit code: 0\n{\n  \"note\": \"<\\\"N\\\">\",\n  \"n\": 1\n}"
        );
    }
}
