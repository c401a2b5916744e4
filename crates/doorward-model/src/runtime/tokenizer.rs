//! Text to token ids, without the truncation or padding that `tokenizer.json` may ask for.

use std::{borrow::Cow, path::Path};

use tokenizers::{EncodeOptions, Token, pipeline::Model};

pub struct Tokenizer {
    inner: tokenizers::Tokenizer,
    options: EncodeOptions,
    /// The special tokens before and after a text.
    frame: [Vec<u32>; 2],
    /// In characters. WordPiece makes one unknown token of a longer word.
    longest_word: Option<usize>,
}

impl Tokenizer {
    pub fn read(path: &Path) -> Result<Self, String> {
        let inner = tokenizers::from_file(path)
            .map_err(|error| format!("cannot be loaded as a tokenizer: {error}"))?;
        let template = inner.get_post_processor().single();
        let frame = [&template.prefix, &template.suffix]
            .map(|side| side.iter().map(|(token, _)| token.id()).collect());
        let longest_word = match inner.get_model() {
            Model::WordPiece(model) => model.max_input_chars_per_word(),
            _ => None,
        };
        let options = EncodeOptions::no_specials().without_padding().without_truncation();
        Ok(Self { inner, options, frame, longest_word })
    }

    /// How many tokens [`Self::framed`] adds.
    pub fn specials(&self) -> usize {
        self.frame.iter().map(Vec::len).sum()
    }

    pub fn highest_id(&self) -> u32 {
        self.inner.get_vocab(true).map(|(_, id)| id).max().unwrap_or(0)
    }

    pub fn encode(&self, text: &str) -> Result<Vec<u32>, String> {
        let text = self.longest_word.map_or(Cow::Borrowed(text), |most| break_words(text, most));
        let mut tokens = Vec::new();
        // The library's message may quote the text.
        self.inner
            .encode_into(&text, &self.options, &mut tokens)
            .map_err(|_| "the tokenizer failed")?;
        Ok(tokens.into_iter().map(Token::id).collect())
    }

    pub fn framed(&self, ids: &[u32]) -> Vec<u32> {
        [&self.frame[0], ids, &self.frame[1]].concat()
    }
}

/// Puts spaces into words of more than `most` characters. Otherwise text of any length would go
/// unread, as one unknown token, merely by having no spaces.
fn break_words(text: &str, most: usize) -> Cow<'_, str> {
    let (mut broken, mut copied, mut length) = (String::new(), 0, 0);
    for (at, c) in text.char_indices() {
        let is_han = matches!(c, '\u{3400}'..='\u{4DBF}' | '\u{4E00}'..='\u{9FFF}');
        // BERT deletes control characters, even those that are whitespace, before it finds words.
        if c.is_control() && !matches!(c, '\t' | '\n' | '\r') {
            continue;
        }
        length =
            if c.is_whitespace() || c.is_ascii_punctuation() || is_han { 0 } else { length + 1 };
        if length > most {
            broken.extend([&text[copied..at], " "]);
            (copied, length) = (at, 1);
        }
    }
    if broken.is_empty() { Cow::Borrowed(text) } else { Cow::Owned(broken + &text[copied..]) }
}
