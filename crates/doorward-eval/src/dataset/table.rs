//! Records of a table as a spreadsheet saves it.

use std::io::Read;

use csv::{ReaderBuilder, StringRecord};

use super::{
    RowError, Sink,
    fields::{Field, Fields},
};

const DELIMITERS: [u8; 4] = *b",;\t|";
/// Title rows and notes that may stand above the header.
const MAX_TITLES: usize = 50;
/// A record of ours that follows the file's. An open quote swallows it, which is the only sign
/// that the reader gives of one.
const END: &str = "\n.";

pub fn read(text: &str, take: &mut Sink) -> Result<(), RowError> {
    let table = DELIMITERS.into_iter().find_map(|delimiter| {
        let mut records = records(text, delimiter);
        let (_, header) = records.by_ref().take(MAX_TITLES + 1).find(|(_, row)| is_header(row))?;
        Some((header, records))
    });
    let Some((header, records)) = table else {
        let why = "this is neither JSONL nor a table whose header names `text` and `label`";
        return take(0, Err(why.into()));
    };
    let mut records = records.peekable();
    while let Some((offset, record)) = records.next() {
        if offset >= text.len() {
            break;
        } else if records.peek().is_none() {
            take(offset, Err("a quote opens in this row and never closes".into()))?;
        } else if record != header && !record.iter().all(is_blank) {
            take(offset, fields(&header, &record))?;
        }
    }
    Ok(())
}

/// Each record with its first byte.
fn records(text: &str, delimiter: u8) -> impl Iterator<Item = (usize, StringRecord)> {
    let bytes = text.as_bytes().chain(END.as_bytes());
    let reader = ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(bytes);
    // A flexible reader of UTF-8 in memory has no errors.
    reader.into_records().map_while(Result::ok).map(|record| {
        // The reader's position is before the line ends that it skips.
        let before = record.position().map_or(0, |position| position.byte() as usize);
        let rest = text.get(before..).unwrap_or_default().trim_start_matches(['\r', '\n']);
        (text.len() - rest.len(), record)
    })
}

fn is_header(record: &StringRecord) -> bool {
    let has = |field| record.iter().any(|name| Field::named(name) == Some(field));
    has(Field::Text) && has(Field::Label)
}

fn is_blank(cell: &str) -> bool {
    cell.trim().is_empty()
}

fn fields(header: &StringRecord, record: &StringRecord) -> Result<Fields, String> {
    if !record.iter().skip(header.len()).all(is_blank) {
        let (cells, names) = (record.len(), header.len());
        return Err(format!(
            "this row has {cells} cells and the header {names}: put the text in double quotes"
        ));
    }
    let mut fields = Fields::default();
    header.iter().zip(record).try_for_each(|(name, cell)| fields.set(name, cell))?;
    Ok(fields)
}
