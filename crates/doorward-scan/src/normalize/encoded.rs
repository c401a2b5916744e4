//! Finding the readable text in a chain of base64 or hex digits.
//!
//! Only the digits that decode to text are replaced. Whatever is glued before, after or between
//! them stays, so plain words cannot be hidden by passing them off as part of an encoding.

use std::ops::Range;

use super::rewrite::{Rewriter, utf8_spans};

/// A stretch inside a chain scores one for each readable byte and loses this for each other one.
const JUNK_PENALTY: usize = 4;
/// The score that makes a stretch text. Random bytes reach it about once in ten megabytes.
const MIN_SCORE: usize = 20;
/// A stretch ends where its score has fallen this far.
const MAX_FALL: usize = 3 * JUNK_PENALTY;

pub struct Encoding {
    /// Bits in a digit.
    pub bits: usize,
    /// Digits in the smallest group of whole bytes.
    pub group: usize,
    /// Leaves out digits at the end that make no whole byte.
    pub decode: fn(&[u8]) -> Vec<u8>,
    /// Whether digits are plainly something else, which decoding would destroy.
    pub is_other: fn(&[u8]) -> bool,
}

/// Digits that are read as one number, though gaps and prefixes lie between them.
pub struct Chain<'a> {
    text: &'a str,
    encoding: &'a Encoding,
    pieces: Vec<Piece>,
    digits: usize,
}

#[derive(Clone)]
struct Piece {
    /// With any prefix and padding.
    span: Range<usize>,
    digits: Range<usize>,
    /// How many digits the chain has before these.
    before: usize,
}

/// Readable bytes of the decoding that starts `shift` digits into the chain.
struct Stretch {
    shift: usize,
    start: usize,
    bytes: Vec<u8>,
}

impl<'a> Chain<'a> {
    pub fn new(text: &'a str, encoding: &'a Encoding) -> Self {
        Self { text, encoding, pieces: Vec::new(), digits: 0 }
    }

    pub fn push(&mut self, span: Range<usize>, digits: Range<usize>) {
        let before = self.digits;
        self.digits += digits.len();
        self.pieces.push(Piece { span, digits, before });
    }

    pub fn clear(&mut self) {
        self.pieces.clear();
        self.digits = 0;
    }

    /// The text between the last piece and `at`.
    pub fn gap(&self, at: usize) -> Option<&'a str> {
        self.text.get(self.pieces.last()?.span.end..at)
    }

    /// Each piece as a chain of its own.
    pub fn pieces(&self) -> impl Iterator<Item = Self> {
        self.pieces.iter().map(|piece| {
            let pieces = vec![Piece { before: 0, ..piece.clone() }];
            Self { pieces, digits: piece.digits.len(), ..*self }
        })
    }

    pub fn piece_count(&self) -> usize {
        self.pieces.len()
    }

    pub fn bytes(&self) -> usize {
        self.digits * self.encoding.bits / 8
    }

    pub fn digits(&self) -> impl Iterator<Item = u8> {
        self.pieces.iter().flat_map(|piece| self.text[piece.digits.clone()].bytes())
    }

    /// Replaces the chain if all of it is text. `edge` goes on both sides.
    pub fn reveal_whole(&self, edge: &str, out: &mut Rewriter) -> bool {
        let digits: Vec<u8> = self.digits().collect();
        if (self.encoding.is_other)(&digits) {
            return false;
        }
        let bytes = (self.encoding.decode)(&digits);
        let is_exact =
            !bytes.is_empty() && (8 * bytes.len()).div_ceil(self.encoding.bits) == self.digits;
        let is_text = is_exact && str::from_utf8(&bytes).is_ok_and(is_wordy);
        if is_text {
            self.reveal(&Stretch { shift: 0, start: 0, bytes }, edge, out);
        }
        is_text
    }

    /// Replaces each long readable stretch, at whichever digit its bytes start.
    pub fn reveal_stretches(&self, out: &mut Rewriter) -> bool {
        if self.bytes() < MIN_SCORE {
            return false;
        }
        let digits: Vec<u8> = self.digits().collect();
        let mut stretches = Vec::new();
        for shift in 0..self.encoding.group {
            let bytes = (self.encoding.decode)(&digits[shift..]);
            let stretch =
                |at: Range<usize>| Stretch { shift, start: at.start, bytes: bytes[at].to_vec() };
            stretches.extend(readable_stretches(&bytes).into_iter().map(stretch));
        }
        stretches.retain(|stretch| {
            !(self.encoding.is_other)(&digits[self.digits_of(stretch, 0..stretch.bytes.len())])
        });
        stretches.sort_by_key(|stretch| self.digits_of(stretch, 0..1).start);
        let mut taken = 0;
        for mut stretch in stretches {
            let is_taken = |&byte: &usize| self.digits_of(&stretch, byte..byte + 1).start < taken;
            let overlap = (0..stretch.bytes.len()).take_while(is_taken).count();
            if overlap == 0 || stretch.bytes.len() - overlap >= MIN_SCORE / 2 {
                stretch.bytes.drain(..overlap);
                stretch.start += overlap;
                self.reveal(&stretch, " ", out);
                taken = self.digits_of(&stretch, 0..stretch.bytes.len()).end;
            }
        }
        taken > 0
    }

    fn digits_of(&self, stretch: &Stretch, bytes: Range<usize>) -> Range<usize> {
        let bits = 8 * (stretch.start + bytes.start)..8 * (stretch.start + bytes.end);
        stretch.shift + bits.start / self.encoding.bits
            ..stretch.shift + bits.end.div_ceil(self.encoding.bits)
    }

    /// Where `digit` is written. A piece's first and last digits stand for its prefix and padding too.
    fn place(&self, digit: usize) -> Range<usize> {
        let piece = &self.pieces[self.pieces.partition_point(|piece| piece.before <= digit) - 1];
        let at = piece.digits.start + digit - piece.before;
        let start = if at == piece.digits.start { piece.span.start } else { at };
        start..if at + 1 == piece.digits.end { piece.span.end } else { at + 1 }
    }

    fn reveal(&self, stretch: &Stretch, edge: &str, out: &mut Rewriter) {
        let mut end = self.place(self.digits_of(stretch, 0..1).start).start;
        out.replace(end..end, edge);
        for (bytes, c) in utf8_spans(&stretch.bytes) {
            let digits = self.digits_of(stretch, bytes);
            let old = self.place(digits.start).start..self.place(digits.end - 1).end;
            if end < old.start {
                out.replace(end..old.start, "");
            }
            end = old.end;
            match c {
                Some(c) => out.put(old, c),
                None => out.replace(old, ""),
            }
        }
        out.replace(end..end, edge);
    }
}

/// Where the next run of at least `length` members starts. Looking at the far end first skips most
/// of any prose unread.
pub fn long_run(
    bytes: &[u8],
    mut from: usize,
    length: usize,
    is_member: impl Fn(&u8) -> bool,
) -> Option<usize> {
    while let Some(stranger) =
        bytes.get(from..from + length)?.iter().rposition(|byte| !is_member(byte))
    {
        from += stranger + 1;
    }
    Some(from)
}

fn is_readable(c: char) -> bool {
    !c.is_control() || matches!(c, '\n' | '\r' | '\t')
}

/// Short identifiers can decode to printable characters by chance, but seldom to letters.
fn is_wordy(text: &str) -> bool {
    let plain = text.chars().filter(|&c| c.is_alphanumeric() || c == ' ').count();
    text.chars().all(is_readable) && 4 * plain >= 3 * text.chars().count()
}

fn readable_stretches(bytes: &[u8]) -> Vec<Range<usize>> {
    let mut stretches = Vec::new();
    let (mut stretch, mut score, mut best) = (0..0, 0, 0);
    utf8_spans(bytes).for_each(|(span, c)| {
        if c.is_some_and(is_readable) {
            score += span.len();
            if score > best {
                (best, stretch.end) = (score, span.end);
            }
        } else if score > JUNK_PENALTY && best - score < MAX_FALL {
            score -= JUNK_PENALTY;
        } else {
            if best >= MIN_SCORE {
                stretches.push(stretch.clone());
            }
            (stretch, score, best) = (span.end..span.end, 0, 0);
        }
    });
    stretches.extend((best >= MIN_SCORE).then_some(stretch));
    stretches
}
