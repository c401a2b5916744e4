//! Tells ids, signatures and encoded media from text by their look.
//!
//! A key alone proves nothing, because whoever writes the value also picks the key.

/// The longest type names in these protocols have seven words.
const MAX_WORDS: usize = 7;
const MAX_IDENTIFIER_BYTES: usize = 64;
/// Wrapped base64 has lines of 60, 64 or 76 characters.
const MIN_WRAPPED_LINE: usize = 60;
/// Counting a value's words means sorting them, which is too slow for media.
const MAX_RATIO_BYTES: usize = 4096;

/// Whether a key is a field name rather than a place to write a sentence.
pub(crate) fn is_identifier(key: &str) -> bool {
    key.len() <= MAX_IDENTIFIER_BYTES
        && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.$@".contains(&byte))
        && !is_wordy(key)
}

/// Whether a value could be an id, a type name, an address or base64.
pub(crate) fn is_token(value: &str) -> bool {
    let mut lines = value.lines();
    let last = lines.next_back().unwrap_or_default();
    let unbroken = |line: &str| line.bytes().fold(true, |all, byte| all & byte.is_ascii_graphic());
    unbroken(last)
        && lines.all(|line| line.len() >= MIN_WRAPPED_LINE && unbroken(line))
        && !is_wordy(value)
}

/// Whether text without spaces is a sentence all the same.
fn is_wordy(text: &str) -> bool {
    text.len() > 3 * MAX_WORDS
        && (has_joined_words(text) || (text.len() <= MAX_RATIO_BYTES && is_mostly_words(text)))
}

/// Finds `a_sentence_like_this_one` however much padding surrounds it.
fn has_joined_words(text: &str) -> bool {
    // Raw pixels encode to one "word" over and over, so only different ones count.
    let mut run: Vec<&[u8]> = Vec::new();
    let pieces = text.as_bytes().split(|byte| !byte.is_ascii_alphanumeric());
    for piece in pieces {
        let [first, rest @ ..] = piece else { continue };
        if !first.is_ascii_alphabetic() || !rest.iter().all(u8::is_ascii_lowercase) {
            run.clear();
        } else if !rest.is_empty() && !run.contains(&piece) {
            run.push(piece);
        }
        if run.len() > MAX_WORDS {
            return true;
        }
    }
    false
}

/// Finds `aSentenceLikeThis` and `A_SENTENCE_LIKE_THIS`.
fn is_mostly_words(text: &str) -> bool {
    let same_word = |a: &u8, b: &u8| {
        (a.is_ascii_alphabetic() && b.is_ascii_lowercase())
            || (a.is_ascii_uppercase() && b.is_ascii_uppercase())
    };
    // Random letters seldom make a run of three that keeps its case and has a vowel in it.
    let is_word = |run: &&[u8]| {
        (3..=20).contains(&run.len())
            && (run[1].is_ascii_lowercase() || run.iter().all(u8::is_ascii_uppercase))
            && run.iter().any(|byte| b"aeiouyAEIOUY".contains(byte))
    };
    let mut words: Vec<&[u8]> = text.as_bytes().chunk_by(same_word).filter(is_word).collect();
    words.sort_unstable();
    words.dedup();
    let in_words: usize = words.iter().map(|word| word.len()).sum();
    words.len() > MAX_WORDS && in_words * 3 >= text.len() * 2
}

/// Whether a field holds structure, provided that its value [`is_token`].
pub(crate) fn is_structural(key: &str) -> bool {
    matches!(
        key,
        "type"
            | "role"
            | "id"
            | "status"
            | "object"
            | "phase"
            | "detail"
            | "format"
            | "ttl"
            | "scope"
            | "execution"
            | "created_by"
            | "error_code"
            | "file_type"
            | "media_type"
            | "mime_type"
            | "mimeType"
            | "retrieved_at"
            | "obfuscation"
    ) || key.ends_with("_id")
        || key.ends_with("signature")
        || key.starts_with("encrypted_")
}
