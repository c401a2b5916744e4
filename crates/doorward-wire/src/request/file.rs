//! Files that travel inside a JSON string, as base64 or as a data URL.

use std::borrow::Cow;

use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig, general_purpose::STANDARD},
};

use crate::{json::Value, shape};

const LENIENT: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

pub(crate) struct Payload {
    /// `None` for a file that is not text.
    pub text: Option<String>,
    /// Whether the string was nothing but an encoding of the file.
    pub is_exact: bool,
}

/// The encoded file among an object's fields: the string, and what it decodes to.
pub(crate) fn in_object(object: Value<'_>) -> Option<(Value<'_>, Payload)> {
    let media_type = ["media_type", "mime_type", "mimeType"].iter().find_map(|k| object.find(k));
    let value = object.find("file_data").or_else(|| {
        let kind = object.text_at("type");
        object.find("data").filter(|_| kind == "base64" || (media_type.is_some() && kind != "text"))
    })?;
    let media_type = media_type.map(Value::text).unwrap_or_default();
    Some((value, decode(&value.as_str()?, &media_type)))
}

pub(crate) fn is_data_url(text: &str) -> bool {
    text.get(..5).is_some_and(|scheme| scheme.eq_ignore_ascii_case("data:"))
}

pub(crate) fn is_media_url(text: &str) -> bool {
    ["data:image/", "data:audio/", "data:video/"].iter().any(|start| text.starts_with(start))
}

/// `text` in the form of the file that it replaces, whose string was `original`.
pub(crate) fn encode(text: &str, original: &str, data_url: bool) -> String {
    let encoded = STANDARD.encode(text);
    if !data_url {
        return encoded;
    }
    // The old parameters go, since a charset among them may no longer be true.
    let head = original.split([';', ',']).next().filter(|head| shape::is_token(head));
    format!("{};base64,{encoded}", head.unwrap_or("data:text/plain"))
}

fn decode(encoded: &str, media_type: &str) -> Payload {
    let Some((header, data)) = encoded.split_once(',').filter(|_| is_data_url(encoded)) else {
        return decode_base64(encoded, media_type);
    };
    let header = header.to_ascii_lowercase();
    let data: Cow<[u8]> = percent_encoding::percent_decode_str(data).into();
    let mut payload = match header.trim_end().ends_with("base64") {
        true => decode_base64(&String::from_utf8_lossy(&data), &header),
        false => Payload { text: as_text(data.into_owned(), true), is_exact: true },
    };
    payload.is_exact &= shape::is_token(&header.replace("; ", ";"));
    payload
}

/// Decodes as the most forgiving backend would: either alphabet, and anything else dropped.
fn decode_base64(data: &str, media_type: &str) -> Payload {
    let mut symbols = Vec::with_capacity(data.len());
    let mut is_exact = shape::is_token(data);
    for byte in data.trim_end_matches(['=', '\r', '\n']).bytes() {
        match byte {
            b'A'..=b'Z' | b'a'..=b'z' | b'0'..=b'9' | b'+' | b'/' => symbols.push(byte),
            b'-' => symbols.push(b'+'),
            b'_' => symbols.push(b'/'),
            b'\r' | b'\n' => {}
            _ => is_exact = false,
        }
    }
    // A last symbol on its own holds no whole byte.
    if symbols.len() % 4 == 1 {
        symbols.pop();
    }
    let bytes = LENIENT.decode(symbols).unwrap_or_default();
    // Prose also decodes, to noise, so a declared type only counts for what looks like an encoding.
    let encoded = is_exact || data.split_whitespace().any(|word| word.len() >= 32);
    Payload { text: as_text(bytes, encoded && is_textual(media_type)), is_exact }
}

fn is_textual(media_type: &str) -> bool {
    let media_type = media_type.to_ascii_lowercase();
    let essence = media_type.trim_start_matches("data:").split(';').next().unwrap_or_default();
    essence.starts_with("text/")
        || ["json", "xml", "yaml", "toml", "csv", "script", "sql", "x-sh"]
            .iter()
            .any(|ending| essence.trim().ends_with(ending))
}

/// A file is text if it is said to be or if it looks like it, since the sender picks the type.
fn as_text(bytes: Vec<u8>, declared: bool) -> Option<String> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = bytes.as_chunks().0.iter().copied().map(unit).collect();
        Some(String::from_utf16_lossy(&units))
    };
    match &bytes[..] {
        [b'%', b'P', b'D', b'F', b'-', ..] if !declared => None,
        _ if is_mostly_text(&bytes) => Some(String::from_utf8_lossy(&bytes).into_owned()),
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ => declared.then(|| String::from_utf8_lossy(&bytes).into_owned()),
    }
}

/// Whether nine bytes in ten are printable UTF-8, so that a few stray ones cannot disguise a text.
fn is_mostly_text(bytes: &[u8]) -> bool {
    let valid = bytes.utf8_chunks().flat_map(|chunk| chunk.valid().bytes());
    let printable = valid.filter(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace());
    printable.count() >= bytes.len() - bytes.len() / 10
}
