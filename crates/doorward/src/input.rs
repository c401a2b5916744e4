//! Opening the text files that users name.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

/// The largest file that is read whole, and the longest line of one that is not.
pub const MAX_TEXT: usize = 256 << 20;

/// `-` is standard input, and `.gz` is unpacked. A byte order mark is obeyed and dropped.
pub fn open(path: &Path) -> Result<Box<dyn BufRead + Send>> {
    let file = || File::open(path).with_context(|| format!("cannot read {}", path.display()));
    let bytes: Box<dyn Read + Send> = match path.extension() {
        _ if path == Path::new("-") => Box::new(io::stdin()),
        Some(extension) if extension.eq_ignore_ascii_case("gz") => {
            Box::new(MultiGzDecoder::new(file()?))
        }
        _ => Box::new(file()?),
    };
    Ok(Box::new(BufReader::new(
        DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes),
    )))
}

pub fn read(path: &Path) -> Result<String> {
    let text = io::read_to_string(open(path)?.take(MAX_TEXT as u64 + 1));
    let text = text.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(text.len() <= MAX_TEXT, "{} is larger than {MAX_TEXT} bytes", path.display());
    Ok(text)
}
