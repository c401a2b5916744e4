//! Keyword signals, and the routing text that they read.

use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};

use crate::{
    config::{KeywordMethod, KeywordOperator, StripBlock},
    evidence::{Channel, Content, Conversation},
};

#[derive(Debug)]
pub struct Keywords {
    pub name: String,
    pub operator: KeywordOperator,
    pub patterns: Vec<Pattern>,
}

#[derive(Debug)]
pub struct Pattern {
    regex: Regex,
    whole_words: bool,
}

/// Scripts that are written without spaces, where any position may end a word.
static UNSPACED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]").expect("valid"));

impl Pattern {
    pub(crate) fn new(
        keyword: &str,
        method: KeywordMethod,
        case_sensitive: bool,
    ) -> Result<Self, regex::Error> {
        let literal = method == KeywordMethod::Literal;
        let source = if literal { regex::escape(keyword) } else { keyword.into() };
        let regex = RegexBuilder::new(&source).case_insensitive(!case_sensitive).build()?;
        Ok(Self { regex, whole_words: literal && !UNSPACED.is_match(keyword) })
    }

    fn is_in(&self, text: &str) -> bool {
        let mut from = 0;
        while let Some(found) = self.regex.find_at(text, from) {
            if !self.whole_words || (is_edge(text, found.start()) && is_edge(text, found.end())) {
                return true;
            }
            if found.start() == text.len() {
                break;
            }
            from = text.ceil_char_boundary(found.start() + 1);
        }
        false
    }
}

fn is_edge(text: &str, at: usize) -> bool {
    let in_word = |c: char| {
        (c.is_alphanumeric() || c == '_') && !UNSPACED.is_match(c.encode_utf8(&mut [0; 4]))
    };
    !(text[..at].ends_with(in_word) && text[at..].starts_with(in_word))
}

impl Keywords {
    pub fn matches(&self, text: &str) -> bool {
        let mut found = self.patterns.iter().map(|pattern| pattern.is_in(text));
        match self.operator {
            KeywordOperator::And => found.all(|found| found),
            KeywordOperator::Or => found.any(|found| found),
            KeywordOperator::Nor => !found.any(|found| found),
        }
    }
}

#[derive(Debug, Default)]
pub struct RoutingInput {
    pub skip: Vec<Regex>,
    pub strip: Vec<StripBlock>,
}

impl RoutingInput {
    /// The last user message that has anything left once the skipped and stripped text is gone.
    pub fn text(&self, conversation: &Conversation) -> String {
        let messages = conversation.items.chunk_by(|a, b| a.message == b.message).rev();
        let texts = messages.map(|items| {
            let typed = items.iter().filter_map(|item| match &item.content {
                Content::Text { channel: Channel::User, text } => Some(&**text),
                _ => None,
            });
            typed.collect::<Vec<_>>().join("\n")
        });
        texts
            .filter(|text| !self.skip.iter().any(|skip| skip.is_match(text)))
            .map(|text| self.strip.iter().fold(text, |text, block| strip(&text, block)))
            .find(|text| !text.trim().is_empty())
            .unwrap_or_default()
    }
}

fn strip(mut text: &str, block: &StripBlock) -> String {
    let mut kept = String::new();
    while let Some((before, rest)) = text.split_once(&block.start)
        && let Some((_, after)) = rest.split_once(&block.end)
    {
        kept.extend([before, " "]);
        text = after;
    }
    kept + text
}
