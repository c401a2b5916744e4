//! Records that are JSON objects: one a line, or all in one array.

use doorward_wire::{
    ParseError,
    json::{self, Kind, Value},
};

use super::{
    RowError, Sink,
    fields::{Field, Fields},
};

const MAX_DEPTH: usize = 128;

pub fn read_lines(text: &str, take: &mut Sink) -> Result<(), RowError> {
    let mut offset = 0;
    for line in text.split_inclusive(['\n', '\r']) {
        if !line.trim().is_empty() {
            let document = json::parse(line.as_bytes(), MAX_DEPTH);
            let document = document.map_err(|why| format!("{why}; JSONL has one object a line"));
            take(offset, document.and_then(|document| fields(document.root())))?;
        }
        offset += line.len();
    }
    Ok(())
}

pub fn read_array(text: &str, take: &mut Sink) -> Result<(), RowError> {
    match json::parse(text.as_bytes(), MAX_DEPTH) {
        Ok(document) => {
            document.root().elements().try_for_each(|row| take(row.span().start, fields(row)))
        }
        Err(why @ ParseError::Syntax { offset, .. }) => take(offset, Err(why.to_string())),
        Err(why) => take(0, Err(why.to_string())),
    }
}

fn fields(object: Value) -> Result<Fields, String> {
    if object.kind() != Kind::Object {
        return Err("a row must be a JSON object".into());
    }
    let mut fields = Fields::default();
    for (key, value) in object.members().filter(|(_, value)| value.kind() != Kind::Null) {
        let name = key.as_str().unwrap_or_default();
        if Field::named(&name) == Some(Field::Text) && value.kind() != Kind::String {
            return Err("`text` must be a string".into());
        }
        fields.set(&name, &value.as_str().unwrap_or(value.raw().into()))?;
    }
    Ok(fields)
}
