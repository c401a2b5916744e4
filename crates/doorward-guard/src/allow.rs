//! Passages that the operator has let through: a plain file with one id a line.

use std::{
    collections::HashSet,
    fs::{self, OpenOptions},
    io::{self, Write},
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
    time::SystemTime,
};

type Ids = Arc<HashSet<String>>;
/// The file's modification time and length.
type Stamp = Option<(SystemTime, u64)>;

const ID_LENGTH: usize = 32;

#[derive(Debug, Default)]
pub struct AllowList {
    file: Option<PathBuf>,
    loaded: Mutex<(Stamp, Ids)>,
}

impl AllowList {
    pub fn new(file: Option<PathBuf>) -> Self {
        Self { file, loaded: Mutex::default() }
    }

    /// The list as it is now. Only a request with a hit asks, so clean traffic touches no file.
    /// A file that cannot be read allows nothing.
    pub(crate) fn ids(&self) -> Ids {
        let Some(file) = &self.file else { return Ids::default() };
        let stamp = fs::metadata(file).and_then(|meta| Ok((meta.modified()?, meta.len()))).ok();
        let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        if loaded.0 != stamp {
            let text = fs::read_to_string(file).unwrap_or_else(|error| {
                tracing::warn!("the allow list {} cannot be read: {error}", file.display());
                String::new()
            });
            *loaded = (stamp, Arc::new(parse(&text)));
        }
        loaded.1.clone()
    }

    /// Appends `id`, and says whether it is new.
    pub fn add(&self, id: &str) -> io::Result<bool> {
        let id = id.trim().to_ascii_lowercase();
        if !is_id(&id) {
            return Err(io::Error::other(format!(
                "a passage id is {ID_LENGTH} hexadecimal digits"
            )));
        }
        let file = self.file.as_ref().ok_or(io::Error::other("no file is set"))?;
        if self.ids().contains(&id) {
            return Ok(false);
        }
        file.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut out = OpenOptions::new().create(true).append(true).open(file)?;
        let is_open_line = fs::read(file)?.last().is_some_and(|&last| last != b'\n');
        out.write_all(format!("{}{id}\n", if is_open_line { "\n" } else { "" }).as_bytes())?;
        Ok(true)
    }
}

fn is_id(word: &str) -> bool {
    word.len() == ID_LENGTH && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The first word of each line; `#` starts a comment.
fn parse(text: &str) -> HashSet<String> {
    let lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']);
    let words = lines.filter_map(|line| line.split('#').next()?.split_whitespace().next());
    let (ids, others): (Vec<_>, Vec<_>) = words.partition(|word| is_id(word));
    if !others.is_empty() {
        tracing::warn!("{} lines of the allow list do not start with a passage id", others.len());
    }
    ids.into_iter().map(str::to_ascii_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_reads_the_same_however_it_was_saved() {
        let (a, b) = ("a".repeat(32), "b".repeat(32));
        let saved = format!(
            "\u{feff}{} # a log line\r\n\r\n# {}\r\n  {b}",
            a.to_uppercase(),
            "c".repeat(32)
        );
        assert_eq!(parse(&saved), HashSet::from([a, b]));
    }
}
