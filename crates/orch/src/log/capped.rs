//! A log file that keeps the start and the end of endless output.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

const MAX_BYTES: u64 = 32 << 20;
/// How much of a job's last output is kept past the limit.
const TAIL_BYTES: usize = 64 << 10;

pub(super) struct CappedFile {
    /// `None` if it cannot be written. Losing a log must not cost the work.
    file: Option<File>,
    remaining: u64,
    tail: VecDeque<u8>,
    dropped: usize,
}

impl CappedFile {
    pub(super) fn open(path: &Path) -> Self {
        let append = || File::options().create(true).append(true).open(path);
        let file = append()
            .or_else(|_| fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| append()))
            .inspect_err(|error| tracing::warn!(%error, ?path, "a log cannot be opened"))
            .ok();
        let size = file.as_ref().and_then(|file| file.metadata().ok()).map_or(0, |it| it.len());
        Self { file, remaining: MAX_BYTES.saturating_sub(size), tail: VecDeque::new(), dropped: 0 }
    }

    pub(super) fn write(&mut self, bytes: &[u8]) {
        let (fits, rest) = bytes.split_at(self.remaining.min(bytes.len() as u64) as usize);
        self.remaining -= fits.len() as u64;
        self.put(fits);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(TAIL_BYTES);
        self.tail.drain(..excess);
        self.dropped += excess;
    }

    pub(super) fn close(mut self) {
        if self.dropped > 0 {
            self.put(format!("\n── the log is full: {} bytes left out\n", self.dropped).as_bytes());
        }
        let tail = Vec::from(std::mem::take(&mut self.tail));
        self.put(&tail);
    }

    fn put(&mut self, bytes: &[u8]) {
        if let Some(Err(error)) = self.file.as_mut().map(|file| file.write_all(bytes)) {
            tracing::warn!(%error, "a log cannot be written");
            self.file = None;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_the_cap_only_the_end_is_kept() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("plan/0-1.log");
        let mut log = CappedFile::open(&path);
        log.remaining = 5;
        log.write(b"start");
        log.write(&vec![b'x'; 3 * TAIL_BYTES]);
        log.write(b"end");
        log.close();
        let text = fs::read_to_string(path).unwrap();
        assert!(
            text.starts_with(&format!("start\n── the log is full: {} bytes", 2 * TAIL_BYTES + 3))
        );
        assert!(text.ends_with("xend") && text.len() < TAIL_BYTES + 100);
    }
}
