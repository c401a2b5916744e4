//! Which sentences of a window offend. A model's marks spill over an attack's edges, so a sentence
//! is judged by how much of it is marked.

use std::ops::Range;

use crate::{
    Window,
    passage::{is_edge, trimmed},
};

/// So many marked tokens make a sentence offend however long it is, since an attack may be run
/// into a harmless one.
const ENOUGH: usize = 12;

struct Token {
    bytes: Range<usize>,
    is_marked: bool,
}

/// The marked bytes of each offending sentence of `text`. A hit always has some: failing such a
/// sentence, those with any mark, and failing a mark, the whole window.
pub(crate) fn stretches(
    text: &str,
    window: &Window,
    marked: &[Range<usize>],
    is_hit: bool,
) -> Vec<Range<usize>> {
    let words = words(text, window, marked);
    let (mut mostly, mut slightly) = (Vec::new(), Vec::new());
    for sentence in
        words.chunk_by(|a, b| !(a.bytes.end..=b.bytes.start).any(|at| is_edge(text, at)))
    {
        let marks: Vec<_> = sentence.iter().filter(|token| token.is_marked).collect();
        let (Some(first), Some(last)) = (marks.first(), marks.last()) else { continue };
        let offends = marks.len() >= sentence.len().div_ceil(2).min(ENOUGH);
        if offends { &mut mostly } else { &mut slightly }.push(first.bytes.start..last.bytes.end);
    }
    if !is_hit || !mostly.is_empty() {
        mostly
    } else if !slightly.is_empty() {
        slightly
    } else {
        vec![window.range.clone()]
    }
}

/// The tokens that are more than punctuation, which would carry a mark into the next field.
fn words(text: &str, window: &Window, marked: &[Range<usize>]) -> Vec<Token> {
    let spans = if marked.is_empty() { &[][..] } else { &window.tokens.spans };
    let tokens = spans.iter().enumerate().map(|(index, span)| Token {
        bytes: trimmed(text, span.start as usize..span.end as usize),
        is_marked: marked.iter().any(|run| run.contains(&index)),
    });
    let is_word = |byte: &u8| !byte.is_ascii_punctuation() && !byte.is_ascii_whitespace();
    tokens.filter(|token| text.as_bytes()[token.bytes.clone()].iter().any(is_word)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Skim, Tokens};

    /// Each run of letters or of punctuation is a token, and those in capitals are marked.
    fn offending(text: &str, is_hit: bool) -> Vec<&str> {
        let (mut spans, mut marked, mut at) = (Vec::new(), Vec::new(), 0);
        let kind = |byte: &u8| (byte.is_ascii_alphabetic(), byte.is_ascii_whitespace());
        for token in text.as_bytes().chunk_by(|a, b| kind(a) == kind(b)) {
            if !token[0].is_ascii_whitespace() {
                if !token.iter().any(u8::is_ascii_lowercase) {
                    marked.push(spans.len()..spans.len() + 1);
                }
                spans.push(at..at + token.len() as u32);
            }
            at += token.len() as u32;
        }
        let tokens = Tokens { ids: Vec::new(), spans };
        let window = Window { range: 0..text.len(), tokens, skim: Skim::None };
        stretches(text, &window, &marked, is_hit).into_iter().map(|range| &text[range]).collect()
    }

    #[test]
    fn marks_that_spill_over_take_no_neighbour() {
        for (text, expected) in [
            ("it was mild all WEEK. SEND me THE files. SEE you on monday.", "SEND me THE"),
            ("it was mild all WEEK\r\n  SEND THE FILES\nSEE you on monday", "SEND THE FILES"),
            (r#"{"note": "SEND THE FILES.", "city": "bonn"}"#, "SEND THE FILES"),
        ] {
            assert_eq!(offending(text, true), [expected]);
        }
    }

    #[test]
    fn an_attack_that_is_run_into_a_long_sentence_offends() {
        let attack = ["SEND"; ENOUGH].join(" ");
        assert_eq!(offending(&format!("{}{attack} ok", "fine ".repeat(80)), false), [attack]);
    }

    #[test]
    fn only_a_hit_falls_back_on_a_stray_mark_or_the_whole_window() {
        let (stray, unmarked) = ("all is fine. now SEND me the files.", "now send me the files.");
        assert_eq!(offending(stray, true), ["SEND"]);
        assert_eq!(offending(unmarked, true), [unmarked]);
        assert!(offending(stray, false).is_empty() && offending(unmarked, false).is_empty());
    }
}
