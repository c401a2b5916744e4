//! Labelled rows, from JSONL, a JSON array or a spreadsheet's CSV.

mod fields;
mod objects;
mod table;
#[cfg(test)]
mod tests;

use std::{fmt, path::Path, sync::Arc};

use doorward_policy::evidence::Channel;

use fields::Fields;

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub text: Arc<str>,
    pub is_attack: bool,
    pub channel: Channel,
    /// The row's own `source`, or else its file's name.
    pub source: String,
    pub lang: Option<String>,
    pub place: Place,
}

/// Where a row starts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub file: Arc<str>,
    pub line: usize,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: line {}", self.file, self.line)
    }
}

/// Why a row cannot be read or scored.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {why}")]
pub struct RowError {
    pub place: Place,
    pub why: String,
}

#[derive(Debug, Default)]
pub struct Dataset {
    pub rows: Vec<Row>,
    /// Lines of an audit log that were skipped because they have no label.
    pub unlabelled: usize,
}

impl Dataset {
    /// Adds the rows of one file, whose format is told by its content. `usual` is the channel of
    /// the rows that name none.
    pub fn add(&mut self, file: &Path, bytes: &[u8], usual: Channel) -> Result<(), RowError> {
        let name: Arc<str> = file.display().to_string().into();
        let source = stem(file);
        let mut lines = Lines { bytes, offset: 0, line: 1 };
        let mut place = |offset| Place { file: name.clone(), line: lines.at(offset) };
        let text = str::from_utf8(bytes).map_err(|error| RowError {
            place: place(error.valid_up_to()),
            why: "this is not UTF-8 text: save it as JSONL or as \"CSV UTF-8\"".into(),
        })?;
        let mut take = |offset, fields: Result<Fields, String>| {
            let place = place(offset);
            match fields.and_then(|fields| fields.into_row(&place, &source, usual)) {
                Ok(Some(row)) => self.rows.push(row),
                Ok(None) => self.unlabelled += 1,
                Err(why) => return Err(RowError { place, why }),
            }
            Ok(())
        };
        match text.trim_start().as_bytes() {
            [] => Ok(()),
            [b'{', ..] => objects::read_lines(text, &mut take),
            [b'[', rest @ ..] if rest.trim_ascii_start().starts_with(b"{") => {
                objects::read_array(text, &mut take)
            }
            _ => table::read(text, &mut take),
        }
    }
}

/// Gets each record of a file, or what is wrong with it, and the byte at which it starts.
type Sink<'a> = dyn FnMut(usize, Result<Fields, String>) -> Result<(), RowError> + 'a;

/// `mail` for `data/mail.jsonl.gz`.
fn stem(file: &Path) -> String {
    let is_packed = file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"));
    let unpacked = if is_packed { file.with_extension("") } else { file.into() };
    unpacked.file_stem().unwrap_or_default().to_string_lossy().into()
}

/// Line numbers as an editor shows them, in one pass for offsets that only grow.
struct Lines<'a> {
    bytes: &'a [u8],
    offset: usize,
    line: usize,
}

impl Lines<'_> {
    fn at(&mut self, offset: usize) -> usize {
        let end = offset.min(self.bytes.len());
        let ends_line = |&at: &usize| match self.bytes[at] {
            b'\r' => self.bytes.get(at + 1) != Some(&b'\n'),
            byte => byte == b'\n',
        };
        self.line += (self.offset..end).filter(ends_line).count();
        self.offset = self.offset.max(end);
        self.line
    }
}
