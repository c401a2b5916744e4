//! JSON's grammar, as a loop that writes a flat tape of tokens.

use super::{Document, Token};
use crate::ParseError;

/// Enough for a short chat request.
const FIRST_TOKENS: usize = 64;

pub(super) fn document(text: &str, max_depth: usize) -> Result<Document<'_>, ParseError> {
    let (bytes, tape) = (text.as_bytes(), Vec::with_capacity(FIRST_TOKENS));
    let at = if bytes.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
    let mut parser = Parser { bytes, at, tape, open: Vec::new(), max_depth, has_plain_keys: true };
    if u32::try_from(bytes.len()).is_err() {
        return Err(parser.error("the text is larger than 4 GiB"));
    }
    loop {
        let entered = parser.begin_value()?;
        if !parser.seek_value(entered)? {
            break;
        }
    }
    match parser.next_token() {
        None => Ok(Document { text, tape: parser.tape, has_plain_keys: parser.has_plain_keys }),
        Some(_) => Err(parser.error("bytes follow the value")),
    }
}

struct Parser<'a> {
    bytes: &'a [u8],
    at: usize,
    tape: Vec<Token>,
    /// For each open container, its place on the tape and the bracket that will close it.
    open: Vec<(usize, u8)>,
    max_depth: usize,
    has_plain_keys: bool,
}

impl Parser<'_> {
    /// Reads a scalar or an opening bracket, and says whether it was a bracket.
    fn begin_value(&mut self) -> Result<bool, ParseError> {
        let first = self.next_token();
        let start = self.at;
        match first {
            Some(bracket @ (b'[' | b'{')) => {
                if self.open.len() >= self.max_depth {
                    return Err(ParseError::TooDeep { offset: start, limit: self.max_depth });
                }
                self.open.push((self.tape.len(), if bracket == b'[' { b']' } else { b'}' }));
                self.at += 1;
            }
            Some(b'"') => self.string()?,
            Some(b'-' | b'0'..=b'9') => self.number()?,
            _ => self.literal()?,
        }
        self.push(start);
        Ok(matches!(first, Some(b'[' | b'{')))
    }

    /// Moves over closing brackets, a comma and a key. False when the document has ended.
    fn seek_value(&mut self, mut entered: bool) -> Result<bool, ParseError> {
        while let Some(&(opening, closer)) = self.open.last() {
            if self.next_token() == Some(closer) {
                self.open.pop();
                self.tape[opening].link = self.tape.len() as u32;
                self.at += 1;
                self.push(self.at - 1);
                entered = false;
                continue;
            }
            if !entered && !self.eat(b",") {
                return Err(self.error("expected a comma or a closing bracket"));
            }
            if closer == b'}' {
                self.key()?;
            }
            return Ok(true);
        }
        Ok(false)
    }

    fn key(&mut self) -> Result<(), ParseError> {
        if self.next_token() != Some(b'"') {
            return Err(self.error("expected a key"));
        }
        let start = self.at;
        self.string()?;
        let key = &self.bytes[start..self.at];
        self.has_plain_keys &= key.iter().all(|&byte| byte.is_ascii() && byte != b'\\');
        self.push(start);
        self.next_token();
        if self.eat(b":") { Ok(()) } else { Err(self.error("expected a colon")) }
    }

    fn string(&mut self) -> Result<(), ParseError> {
        self.at += 1;
        loop {
            let rest = &self.bytes[self.at..];
            let Some(plain) = memchr::memchr2(b'"', b'\\', rest) else {
                return Err(self.error("a string is not closed"));
            };
            // A fold has no early exit, so it compiles to vector code.
            if rest[..plain].iter().fold(false, |found, &byte| found | (byte < 0x20)) {
                self.at += rest.iter().take_while(|&&byte| byte >= 0x20).count();
                return Err(self.error("a control character in a string"));
            }
            self.at += plain;
            self.at += match &rest[plain..] {
                [b'"', ..] => break,
                [_, b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
                [_, b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(|x| x.is_ascii_hexdigit()) => {
                    6
                }
                _ => return Err(self.error("an invalid escape")),
            };
        }
        self.at += 1;
        Ok(())
    }

    fn number(&mut self) -> Result<(), ParseError> {
        self.eat(b"-");
        if !self.eat(b"0") {
            self.digits()?;
        }
        if self.eat(b".") {
            self.digits()?;
        }
        if self.eat(b"eE") {
            self.eat(b"+-");
            self.digits()?;
        }
        Ok(())
    }

    fn digits(&mut self) -> Result<(), ParseError> {
        let count = self.bytes[self.at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.at += count;
        if count == 0 { Err(self.error("expected a digit")) } else { Ok(()) }
    }

    fn literal(&mut self) -> Result<(), ParseError> {
        let rest = &self.bytes[self.at..];
        let word = ["true", "false", "null"].into_iter().find(|w| rest.starts_with(w.as_bytes()));
        self.at += word.ok_or_else(|| self.error("expected a value"))?.len();
        Ok(())
    }

    /// Skips white space, and returns the byte after it.
    fn next_token(&mut self) -> Option<u8> {
        while matches!(self.bytes.get(self.at), Some(b' ' | b'\t' | b'\n' | b'\r')) {
            self.at += 1;
        }
        self.bytes.get(self.at).copied()
    }

    fn eat(&mut self, any_of: &[u8]) -> bool {
        let found = self.bytes.get(self.at).is_some_and(|byte| any_of.contains(byte));
        self.at += usize::from(found);
        found
    }

    fn push(&mut self, start: usize) {
        self.tape.push(Token { start: start as u32, link: self.at as u32 });
    }

    fn error(&self, cause: &'static str) -> ParseError {
        ParseError::Syntax { offset: self.at, cause }
    }
}
