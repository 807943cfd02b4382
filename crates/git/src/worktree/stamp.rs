//! Telling, without reading it, that a file has not changed.
//!
//! Git compares times to the second. A stamp compares them to the nanosecond, and no program can
//! set a file's change time back.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::time::Duration;

use rustix::fs::{Stat, Timespec, Timestamps, UTIME_NOW};

use super::site::Site;
use crate::error::{At, Result};

const SECOND: i128 = 1_000_000_000;
/// How long to wait for the disk's clock to tick. If it is slower, git is asked every time.
const TICK_PATIENCE: (u32, Duration) = (12, Duration::from_millis(1));

/// A digest of all that `stat` tells.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Stamp(u64);

impl Stamp {
    pub fn of(stat: &Stat) -> Self {
        let mut hasher = DefaultHasher::new();
        (changed(stat), modified(stat), stat.st_ino, stat.st_size, stat.st_mode).hash(&mut hasher);
        Self(hasher.finish())
    }

    /// Blocks.
    pub fn at(path: &Path) -> Option<Self> {
        rustix::fs::lstat(path).ok().map(|stat| Self::of(&stat))
    }
}

/// The disk's own clock, which ticks coarsely. A second write within one tick would leave the same
/// stamp, so a stamp is only good once the clock has passed it.
pub(super) struct Clock<'a> {
    site: &'a Site,
    now: Option<i128>,
    readings_left: u32,
}

impl<'a> Clock<'a> {
    pub fn new(site: &'a Site) -> Self {
        Self { site, now: None, readings_left: TICK_PATIENCE.0 }
    }

    /// A stamp that any later change will alter. Blocks, for a tick at most.
    pub fn stamp(&mut self, stat: &Stat) -> Result<Option<Stamp>> {
        while self.now.is_none_or(|now| now <= changed(stat)) {
            let Some(readings_left) = self.readings_left.checked_sub(1) else { return Ok(None) };
            if self.now.is_some() {
                std::thread::sleep(TICK_PATIENCE.1);
            }
            // Linux gives the exact time to a file whose time was just looked at.
            let now = self.read().and_then(|_| self.read()).at(&self.site.index)?;
            (self.now, self.readings_left) = (Some(now), readings_left);
        }
        Ok(Some(Stamp::of(stat)))
    }

    fn read(&self) -> rustix::io::Result<i128> {
        let (file, now) = (self.site.lock.file(), Timespec { tv_sec: 0, tv_nsec: UTIME_NOW });
        rustix::fs::futimens(file, &Timestamps { last_access: now, last_modification: now })?;
        Ok(changed(&rustix::fs::fstat(file)?))
    }
}

/// Whether git may overlook that a file changed after `index` was written. It doubts files that
/// were modified in that same second, but not one whose time was then set back.
pub(super) fn is_disguised(file: &Stat, index: &Stat) -> bool {
    let written = modified(index);
    let second = written - written % SECOND;
    (written..second + SECOND).contains(&changed(file)) && modified(file) < second
}

fn changed(stat: &Stat) -> i128 {
    i128::from(stat.st_ctime) * SECOND + i128::from(stat.st_ctime_nsec)
}

fn modified(stat: &Stat) -> i128 {
    i128::from(stat.st_mtime) * SECOND + i128::from(stat.st_mtime_nsec)
}
