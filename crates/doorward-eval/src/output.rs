//! A file that a long run writes at its end: checked first, then replaced in one step.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use tempfile::{Builder, NamedTempFile};

pub struct Output(PathBuf);

#[derive(Debug, thiserror::Error)]
#[error("cannot write {}: {why}", file.display())]
pub struct OutputError {
    file: PathBuf,
    why: io::Error,
}

impl Output {
    /// Fails now if writing would fail later, or would destroy one of `inputs`.
    pub fn check(file: &Path, inputs: &[PathBuf]) -> Result<Self, OutputError> {
        let output = Self(fs::canonicalize(file).unwrap_or(file.into()));
        let usable = if inputs.iter().flat_map(fs::canonicalize).any(|input| input == output.0) {
            Err(io::Error::other("it is one of the inputs"))
        } else if file.exists() && !file.is_file() {
            Err(io::Error::other("it is not a regular file"))
        } else {
            output.draft().map(drop)
        };
        usable.map(|()| output).map_err(|why| OutputError { file: file.into(), why })
    }

    /// A reader, such as a gateway that reloads, sees the old content or the new.
    pub fn write(&self, content: &str) -> Result<(), OutputError> {
        let written = self.draft().and_then(|mut draft| {
            if let Ok(old) = fs::metadata(&self.0) {
                draft.as_file().set_permissions(old.permissions())?;
            }
            draft.write_all(content.as_bytes())?;
            draft.as_file().sync_all()?;
            draft.persist(&self.0)?;
            Ok(())
        });
        written.map_err(|why| OutputError { file: self.0.clone(), why })
    }

    /// With the usual permissions, since a gateway often runs as another user.
    fn draft(&self) -> io::Result<NamedTempFile> {
        let folder = self.0.parent().unwrap_or(Path::new("."));
        Builder::new().make_in(folder, |draft| fs::File::create_new(draft))
    }
}
