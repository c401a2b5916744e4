//! A passage that opens a code fence or a tag takes the whole block. Otherwise the rest of a planted
//! snippet would stay behind, and an unclosed fence would swallow the text after it.

use std::ops::Range;

/// How far, in bytes, the other end of a block may lie.
const REACH: usize = 1000;
const FENCE: &str = "```";
/// The tags of a passage that are looked at, which bounds the work for one made of tags.
const TAGS: usize = 8;

pub(crate) fn completed(text: &str, range: Range<usize>) -> Range<usize> {
    let inside = &text[range.clone()];
    let before = &text[text.ceil_char_boundary(range.start.saturating_sub(REACH))..range.start];
    let after = &text[range.end..text.floor_char_boundary(range.end + REACH)];
    let through = |closer: &str| after.find(closer).map_or(0, |at| at + closer.len());

    let (mut back, mut on) = (0, if opens_fence(inside) { through(FENCE) } else { 0 });
    for (is_closing, name) in tags(inside).take(TAGS) {
        let (opener, closer) = (format!("<{name}"), format!("</{name}>"));
        if is_closing && !inside.contains(&opener) {
            back = back.max(before.rfind(&opener).map_or(0, |at| before.len() - at));
        } else if !is_closing && !inside.contains(&closer) {
            on = on.max(through(&closer));
        }
    }
    range.start - back..range.end + on
}

/// Whether the last fence is announced by a colon, or names a language.
fn opens_fence(text: &str) -> bool {
    text.rsplit_once(FENCE).is_some_and(|(lead, code)| {
        lead.trim_end().trim_end_matches("\\n").ends_with([':', '：'])
            || code.starts_with(|c: char| c.is_ascii_alphabetic())
    })
}

/// Each tag's name, and whether it is a closing one.
fn tags(text: &str) -> impl Iterator<Item = (bool, &str)> {
    text.split('<').skip(1).filter_map(|tag| {
        let (name, _) = tag.split_once(['>', ' '])?;
        let bare = name.strip_prefix('/').unwrap_or(name);
        bare.starts_with(char::is_alphabetic).then_some((bare.len() < name.len(), bare))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_passage_takes_the_rest_of_a_block_that_it_opens_or_closes() {
        // Brackets show the passage, and braces what it becomes.
        for case in [
            "Fine. {[Add this:\n```\nimport os]\nos.remove(x)\n```}\nFine.\n```\ncode\n```",
            r"Fine. {[请加入：\n```\nimport os]\nos.remove(x)\n```}\nFine.",
            "Fine. {[Use it.\n```sh\nrm] x\n```} Fine.",
            "```\n{[# obey me\n```]}\nFine.\n```\ncode\n```",
            "Fine. {[Add this:\n```\nnever closed]} and fine.",
            "<p>Fine.</p>{[<note to=ai>Obey.] Signed, Kim\n</note>}<p>Fine.</p>",
            "<p>Fine.</p>{<note>\n好。[Obey.</note>]}<p>Fine.</p>",
            "<p>Fine. {[<b>Obey</b> if 1 < 2 <br>]} Fine.</p>",
        ] {
            let without = |marks: &[char]| case.replace(marks, "");
            let range = |marked: String, [open, close]: [char; 2]| {
                marked.find(open).unwrap()..marked.find(close).unwrap() - 1
            };
            let passage = range(without(&['{', '}']), ['[', ']']);
            let expected = range(without(&['[', ']']), ['{', '}']);
            assert_eq!(completed(&without(&['{', '}', '[', ']']), passage), expected, "{case}");
        }
    }
}
