//! Writing the log without ever making a request wait.

use std::{
    fs::{File, OpenOptions},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
        mpsc::{self, Receiver, SyncSender},
    },
    thread,
    time::Duration,
};

use super::Record;

/// Lines that may wait for the disk. Further ones are lost, and counted.
const QUEUE: usize = 8192;
const FLUSH_WAIT: Duration = Duration::from_secs(5);

enum Message {
    Line(Vec<u8>),
    Flush(SyncSender<()>),
}

pub struct AuditLog {
    queue: SyncSender<Message>,
    lost: Arc<AtomicU64>,
}

impl AuditLog {
    pub fn open(path: PathBuf) -> io::Result<Self> {
        let file = append_to(&path)?;
        let (queue, lines) = mpsc::sync_channel(QUEUE);
        let lost = Arc::new(AtomicU64::new(0));
        let counter = lost.clone();
        thread::spawn(move || write_all(&path, file, &lines, &counter));
        Ok(Self { queue, lost })
    }

    pub fn write(&self, record: &Record) {
        let mut line = serde_json::to_vec(record).unwrap_or_default();
        line.push(b'\n');
        if self.queue.try_send(Message::Line(line)).is_err() {
            self.lost.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// Lines that did not reach the file.
    pub fn lost(&self) -> u64 {
        self.lost.load(Ordering::Relaxed)
    }

    /// Waits for the queued lines, though not for a disk that hangs.
    pub fn flush(&self) {
        let (done, wait) = mpsc::sync_channel(1);
        let _ = self.queue.try_send(Message::Flush(done));
        let _ = wait.recv_timeout(FLUSH_WAIT);
    }
}

fn append_to(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).append(true).open(path)
}

/// The path is opened again for each burst, so that the log can be rotated without a signal.
fn write_all(path: &Path, mut file: File, messages: &Receiver<Message>, lost: &AtomicU64) {
    let mut is_failing = false;
    while let Ok(first) = messages.recv() {
        file = append_to(path).unwrap_or(file);
        for message in [first].into_iter().chain(messages.try_iter().take(QUEUE)) {
            match message {
                Message::Flush(done) => drop(done),
                Message::Line(line) => {
                    let result = write_whole(&mut file, &line);
                    if let (Err(error), false) = (&result, is_failing) {
                        tracing::error!("audit lines are being lost: {}: {error}", path.display());
                    }
                    is_failing = result.is_err();
                    lost.fetch_add(u64::from(is_failing), Ordering::Relaxed);
                }
            }
        }
    }
}

/// A full disk must not leave half a line for the next one to run into.
fn write_whole(file: &mut File, line: &[u8]) -> io::Result<()> {
    let written = file.write(line)?;
    file.write_all(&line[written..]).inspect_err(|_| {
        let _ = file
            .metadata()
            .and_then(|meta| file.set_len(meta.len().saturating_sub(written as u64)));
    })
}
