//! Server-sent events: finding them in a growing buffer, and writing them.

use std::{mem, ops::Range};

pub(crate) const BOM: &[u8] = "\u{feff}".as_bytes();

/// The lines up to a blank one.
#[derive(Default)]
pub(crate) struct Event {
    /// Where it lies in the stream, the blank line included.
    pub span: Range<usize>,
    pub name: String,
    /// Its `data` lines, joined by line feeds.
    pub data: Vec<u8>,
    /// Whether some line was neither a comment nor a field of the format.
    pub has_stray_line: bool,
}

/// Looks at each byte once, however the stream is cut into reads.
#[derive(Default)]
pub(crate) struct Framer {
    line_start: usize,
    /// Up to here, the current line is known to have no end.
    searched: usize,
    event: Event,
}

impl Framer {
    /// The next whole event of `stream`, which may only grow between calls.
    ///
    /// A carriage return at the very end is left for later, since a line feed may belong to it.
    pub fn next(&mut self, stream: &[u8]) -> Option<Event> {
        loop {
            let Some(found) = memchr::memchr2(b'\n', b'\r', &stream[self.searched..]) else {
                self.searched = stream.len();
                return None;
            };
            let end = self.searched + found;
            self.searched = end;
            let next_line = match &stream[end..] {
                [b'\r'] => return None,
                [b'\r', b'\n', ..] => end + 2,
                _ => end + 1,
            };
            if self.line(stream, end, next_line) {
                return Some(self.take());
            }
        }
    }

    /// What is left when `stream` has ended and `next` has nothing more.
    pub fn rest(&mut self, stream: &[u8]) -> Event {
        self.line(stream, self.searched, stream.len());
        self.take()
    }

    /// Takes in the line that stops at `end`, and says whether it was blank.
    fn line(&mut self, stream: &[u8], end: usize, next_line: usize) -> bool {
        if self.line_start == 0 && stream[..end].starts_with(BOM) {
            self.line_start = BOM.len();
            self.event.span.start = BOM.len();
        }
        let line = &stream[self.line_start..end];
        (self.line_start, self.searched) = (next_line, next_line);
        let (field, value) = line.split_at(memchr::memchr(b':', line).unwrap_or(line.len()));
        let value = value.strip_prefix(b": ").or(value.get(1..)).unwrap_or_default();
        match field {
            b"data" => {
                self.event.data.extend_from_slice(value);
                self.event.data.push(b'\n');
            }
            b"event" => self.event.name = String::from_utf8_lossy(value).into_owned(),
            b"" | b"id" | b"retry" => {}
            _ => self.event.has_stray_line |= !line.trim_ascii().is_empty(),
        }
        line.is_empty()
    }

    fn take(&mut self) -> Event {
        let mut event = mem::take(&mut self.event);
        event.data.pop();
        event.span.end = self.line_start;
        self.event.span.start = self.line_start;
        event
    }
}

/// Every event of a stream that has ended.
pub(crate) fn events(stream: &[u8]) -> impl Iterator<Item = Event> {
    let mut framer = Some(Framer::default());
    std::iter::from_fn(move || {
        framer.as_mut()?.next(stream).or_else(|| Some(framer.take()?.rest(stream)))
    })
}

/// An event with this data, unnamed if `name` is empty.
pub(crate) fn frame(name: &str, data: &str) -> String {
    let data = data.replace('\n', "\ndata: ");
    match name {
        "" => format!("data: {data}\n\n"),
        _ => format!("event: {name}\ndata: {data}\n\n"),
    }
}

/// An event that is named after the `type` of its data, as in Responses and Messages.
pub(crate) fn typed(data: &serde_json::Value) -> String {
    frame(data["type"].as_str().unwrap_or_default(), &data.to_string())
}
