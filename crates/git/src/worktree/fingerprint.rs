//! Detecting changes to a file from its metadata.
//!
//! Git compares times to the second. A fingerprint compares them to the nanosecond, and includes
//! the ctime, which no program can set back.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::Path;
use std::time::Duration;

use super::work_dir::LockedWorkDir;
use crate::error::{IoContext, Result};
use crate::os::{self, NANOS_PER_SECOND, Stat};

/// Limits the wait for the file system's clock to tick. With a slower clock, a file gets no
/// fingerprint and git checks it next time.
const MAX_CLOCK_READS: u32 = 12;
const CLOCK_POLL_INTERVAL: Duration = Duration::from_millis(1);

/// A hash of a [`Stat`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Fingerprint(u64);

impl Fingerprint {
    pub fn of(stat: &Stat) -> Self {
        let mut hasher = DefaultHasher::new();
        stat.hash(&mut hasher);
        Self(hasher.finish())
    }

    /// Blocks.
    pub fn at(path: &Path) -> Option<Self> {
        Stat::at(path).ok().map(|stat| Self::of(&stat))
    }
}

/// The file system's clock, which ticks coarsely. A second write within the same tick would leave
/// the fingerprint unchanged, so a fingerprint is valid only once the clock has passed the file's
/// ctime.
pub(super) struct FileSystemClock<'a> {
    work_dir: &'a LockedWorkDir,
    now: Option<i128>,
    reads_left: u32,
}

impl<'a> FileSystemClock<'a> {
    pub fn new(work_dir: &'a LockedWorkDir) -> Self {
        Self { work_dir, now: None, reads_left: MAX_CLOCK_READS }
    }

    /// A fingerprint that any later write will change, or `None` if the clock does not tick in
    /// time. Blocks until it does.
    pub fn fingerprint(&mut self, stat: &Stat) -> Result<Option<Fingerprint>> {
        while self.now.is_none_or(|now| now <= stat.ctime) {
            let Some(reads_left) = self.reads_left.checked_sub(1) else { return Ok(None) };
            if self.now.is_some() {
                std::thread::sleep(CLOCK_POLL_INTERVAL);
            }
            // Read twice: Linux gives a fine-grained timestamp to a file whose times were just
            // queried.
            let now = self.read().and_then(|_| self.read()).with_path(&self.work_dir.index)?;
            (self.now, self.reads_left) = (Some(now), reads_left);
        }
        Ok(Some(Fingerprint::of(stat)))
    }

    fn read(&self) -> io::Result<i128> {
        Ok(os::touch(self.work_dir.lock.file())?.ctime)
    }
}

/// Whether git could miss a change made after `index` was written. Git rereads a file whose mtime
/// is in the same second as the index's, but not one that changed in that second and had its mtime
/// set back.
pub(super) fn is_backdated(file: &Stat, index: &Stat) -> bool {
    let written = index.mtime;
    let second = written - written % NANOS_PER_SECOND;
    (written..second + NANOS_PER_SECOND).contains(&file.ctime) && file.mtime < second
}
