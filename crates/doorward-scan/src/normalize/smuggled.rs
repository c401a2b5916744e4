//! Bytes hidden in Unicode tag characters and variation selectors.

use std::ops::Range;

use super::{
    characters::is_invisible,
    rewrite::{Rewriter, spans, utf8_spans},
};

const BLACK_FLAG: char = '\u{1F3F4}';
/// The only tag sequences that are drawn. Accepting any would let a row of flags carry a message.
const FLAGS: [&[u8]; 3] = [b"gbeng", b"gbsct", b"gbwls"];
/// Runs shorter than this are crumbs: noise inside a word, or a message strewn among letters.
const MIN_RUN: usize = 3;
/// Crumbs at most this many bytes apart are read together.
const MAX_CRUMB_GAP: usize = 32;

/// Hidden bytes with nothing visible between them.
#[derive(Default)]
struct Run {
    span: Range<usize>,
    bytes: Vec<u8>,
    /// Where each byte's character starts.
    places: Vec<usize>,
}

#[derive(Default)]
struct Crumbs {
    span: Range<usize>,
    bytes: Vec<u8>,
}

fn hidden_byte(c: char) -> Option<u8> {
    match u32::from(c) {
        code @ 0xE0020..=0xE007E => Some((code - 0xE0000) as u8),
        code @ 0xE0110..=0xE01EF => Some((code - 0xE0100 + 16) as u8),
        // Of the control bytes only line breaks and tabs mean anything. The other selectors are the
        // ordinary ones, for emoji and ideographs.
        0xFE09 | 0xFE0A | 0xFE0D => Some(b'\n'),
        _ => None,
    }
}

pub fn decode(text: &str, out: &mut Rewriter) {
    // Every character that carries a visible byte starts with this one in UTF-8.
    if !text.as_bytes().contains(&0xF3) {
        return;
    }
    let (mut run, mut crumbs) = (Run::default(), Crumbs::default());
    for (span, c) in spans(text).chain([(text.len()..text.len(), ' ')]) {
        if let Some(byte) = hidden_byte(c) {
            run.span = run.places.first().copied().unwrap_or(span.start)..span.end;
            run.bytes.push(byte);
            run.places.push(span.start);
        } else if !run.bytes.is_empty() && !is_invisible(c) {
            let run = std::mem::take(&mut run);
            if run.bytes.len() >= MIN_RUN || run.span.start > crumbs.span.end + MAX_CRUMB_GAP {
                std::mem::take(&mut crumbs).reveal(&text[..run.span.start], out);
            }
            if run.bytes.len() < MIN_RUN {
                crumbs.add(run);
            } else if !run.is_flag(text) {
                run.reveal(text, out);
            }
        }
    }
    crumbs.reveal(text, out);
}

impl Run {
    fn is_flag(&self, text: &str) -> bool {
        text[..self.span.start].ends_with(BLACK_FLAG) && FLAGS.contains(&self.bytes.as_slice())
    }

    fn reveal(&self, text: &str, out: &mut Rewriter) {
        out.replace(self.span.start..self.span.start, " ");
        for (bytes, c) in utf8_spans(&self.bytes) {
            let old =
                self.places[bytes.start]..text.ceil_char_boundary(self.places[bytes.end - 1] + 1);
            match c {
                Some(c) => out.put(old, c),
                None => out.replace(old, ""),
            }
        }
        out.replace(self.span.end..self.span.end, " ");
    }
}

impl Crumbs {
    fn add(&mut self, run: Run) {
        self.span = if self.bytes.is_empty() { run.span } else { self.span.start..run.span.end };
        self.bytes.extend(run.bytes);
    }

    /// Puts the message after the word that holds its last crumb, so that both stay legible.
    fn reveal(self, text: &str, out: &mut Rewriter) {
        if self.bytes.len() < MIN_RUN {
            return;
        }
        let rest = text[self.span.end..].bytes().take(MAX_CRUMB_GAP);
        let old = self.span.start..self.span.end + rest.take_while(u8::is_ascii_alphabetic).count();
        let visible = text[old.clone()].chars().filter(|&c| hidden_byte(c).is_none());
        let hidden = utf8_spans(&self.bytes).filter_map(|(_, c)| c);
        out.replace(old, &visible.chain([' ']).chain(hidden).chain([' ']).collect::<String>());
    }
}
