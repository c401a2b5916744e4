//! One repository's folder in the cache: `blobs/<hash>`, `snapshots/<commit>/<file>` that link to
//! them, and `refs/<revision>` that name commits.
//!
//! Everything appears by a rename, so an interrupted or concurrent download leaves nothing partial.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use reqwest::Response;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;
use tokio::io::AsyncWriteExt;

use super::{
    Fault,
    api::{File, unreachable},
    is_hash, needed,
};

const MAX_FILE_BYTES: u64 = 16 << 30;

pub struct Cache {
    root: PathBuf,
}

impl Cache {
    pub fn new(cache: &Path, id: &str) -> Self {
        Self { root: cache.join(format!("models--{}", id.replace('/', "--"))) }
    }

    pub fn snapshot(&self, commit: &str) -> PathBuf {
        self.root.join("snapshots").join(commit)
    }

    /// The snapshot of `revision`, if all that a classifier needs is there and intact.
    pub async fn complete(&self, revision: &str) -> Option<PathBuf> {
        let commit =
            if is_hash(revision, 40) { revision.to_owned() } else { self.commit(revision)? };
        let folder = self.snapshot(&commit);
        let names = |prefix: &'static str| {
            let entries = fs::read_dir(folder.join(prefix)).into_iter().flatten().flatten();
            entries
                .filter_map(move |entry| Some(format!("{prefix}{}", entry.file_name().to_str()?)))
        };
        let names: Vec<String> = names("").chain(names("onnx/")).collect();
        for name in needed(&names).ok()? {
            self.has(&commit, &name).await.then_some(())?;
        }
        Some(folder)
    }

    fn commit(&self, revision: &str) -> Option<String> {
        let commit = fs::read_to_string(self.root.join("refs").join(revision)).ok()?;
        Some(commit.trim().to_owned()).filter(|commit| is_hash(commit, 40))
    }

    pub async fn has(&self, commit: &str, name: &str) -> bool {
        is_intact(self.snapshot(commit).join(name)).await
    }

    /// Links to `file` if another commit has brought it already.
    pub async fn reuse(&self, commit: &str, file: &File) -> Result<bool, Fault> {
        let Some(hash) = &file.hash else { return Ok(false) };
        let blob = self.root.join("blobs").join(hash);
        let size = fs::metadata(&blob).ok().map(|metadata| metadata.len());
        if size != file.size || !is_intact(blob).await {
            return Ok(false);
        }
        self.link(commit, &file.name, hash).map_err(self.unwritable())?;
        Ok(true)
    }

    pub async fn store(&self, commit: &str, file: &File, mut body: Response) -> Result<(), Fault> {
        let damaged =
            |why: &str| Fault::Final(format!("the download of {} {why}; try again", file.name));
        let blobs = self.root.join("blobs");
        let (handle, draft) = draft_in(&blobs).map_err(self.unwritable())?.into_parts();
        let mut handle = tokio::fs::File::from_std(handle);
        let (mut hasher, mut size) = (Sha256::new(), 0);
        let progress = progress_bar(file);
        while let Some(chunk) = body.chunk().await.map_err(unreachable)? {
            size += chunk.len() as u64;
            if size > file.size.unwrap_or(u64::MAX).min(MAX_FILE_BYTES) {
                return Err(damaged("is too long"));
            }
            hasher.update(&chunk);
            handle.write_all(&chunk).await.map_err(self.unwritable())?;
            progress.set_position(size);
        }
        let sha256 = hex::encode(hasher.finalize());
        let hash = file.hash.as_ref().unwrap_or(&sha256);
        if file.size.is_some_and(|wanted| size < wanted) {
            return Err(damaged("is too short"));
        } else if is_hash(hash, 64) && *hash != sha256 {
            return Err(damaged("has the wrong SHA-256"));
        }
        handle.flush().await.map_err(self.unwritable())?;
        handle.sync_all().await.map_err(self.unwritable())?;
        drop(handle);
        draft.persist(blobs.join(hash)).map_err(io::Error::from).map_err(self.unwritable())?;
        self.link(commit, &file.name, hash).map_err(self.unwritable())
    }

    pub fn remember(&self, revision: &str, commit: &str) -> Result<(), Fault> {
        // A cache that is up to date may be read-only.
        if revision == commit || self.commit(revision).as_deref() == Some(commit) {
            return Ok(());
        }
        let path = self.root.join("refs").join(revision);
        let write = || {
            let mut draft = draft_in(path.parent().unwrap_or(&self.root))?;
            draft.write_all(commit.as_bytes())?;
            Ok(draft.into_temp_path().persist(&path)?)
        };
        write().map_err(self.unwritable())
    }

    /// A relative link, so that the cache can be moved; a copy where there are no links.
    fn link(&self, commit: &str, name: &str, hash: &str) -> io::Result<()> {
        let path = self.snapshot(commit).join(name);
        let folder = path.parent().unwrap_or(&self.root);
        fs::create_dir_all(folder)?;
        let draft = tempfile::Builder::new().make_in(folder, |draft| {
            #[cfg(unix)]
            {
                let target = format!("{}blobs/{hash}", "../".repeat(1 + name.split('/').count()));
                if std::os::unix::fs::symlink(target, draft).is_ok() {
                    return Ok(());
                }
            }
            fs::copy(self.root.join("blobs").join(hash), draft).map(drop)
        })?;
        Ok(draft.into_temp_path().persist(path)?)
    }

    fn unwritable(&self) -> impl Fn(io::Error) -> Fault {
        move |error| {
            Fault::Final(format!(
                "cannot be saved in {}: {error}; set HF_HOME to another folder",
                self.root.display()
            ))
        }
    }
}

/// With the usual permissions, since a cache is often filled by one user and read by another.
fn draft_in(folder: &Path) -> io::Result<NamedTempFile> {
    fs::create_dir_all(folder)?;
    tempfile::Builder::new()
        .suffix(".incomplete")
        .make_in(folder, |path| fs::File::create_new(path))
}

/// Whether `path` leads to a file that matches the SHA-256 that it is named by, if it is.
async fn is_intact(path: PathBuf) -> bool {
    let check = move || -> io::Result<bool> {
        let blob = path.canonicalize()?;
        let Some(wanted) =
            blob.file_name().and_then(|name| name.to_str()).filter(|name| is_hash(name, 64))
        else {
            return Ok(blob.is_file());
        };
        let mut hasher = Sha256::new();
        io::copy(&mut fs::File::open(&blob)?, &mut hasher)?;
        Ok(hex::encode(hasher.finalize()) == wanted)
    };
    matches!(tokio::task::spawn_blocking(check).await, Ok(Ok(true)))
}

/// Drawn on stderr, if that is a terminal.
fn progress_bar(file: &File) -> ProgressBar {
    let style = ProgressStyle::with_template(
        "{msg} {wide_bar} {bytes}/{total_bytes} {bytes_per_sec} {eta}",
    );
    file.size
        .map_or_else(ProgressBar::no_length, ProgressBar::new)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_message(file.name.clone())
        .with_finish(ProgressFinish::AndClear)
}
