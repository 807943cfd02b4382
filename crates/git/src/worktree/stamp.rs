//! Telling, without reading it, that a file has not changed.
//!
//! Git compares times to the second. A stamp compares them to the nanosecond, and no program can
//! set a file's change time back.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::Path;
use std::time::Duration;

use super::site::Site;
use crate::error::{At, Result};
use crate::os::{self, SECOND, Stat};

/// How long to wait for the disk's clock to tick. If it is slower, git is asked every time.
const TICK_PATIENCE: (u32, Duration) = (12, Duration::from_millis(1));

/// A digest of all that `stat` tells.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Stamp(u64);

impl Stamp {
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
        while self.now.is_none_or(|now| now <= stat.changed) {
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

    fn read(&self) -> io::Result<i128> {
        Ok(os::touch(self.site.lock.file())?.changed)
    }
}

/// Whether git may overlook that a file changed after `index` was written. It doubts files that
/// were modified in that same second, but not one whose time was then set back.
pub(super) fn is_disguised(file: &Stat, index: &Stat) -> bool {
    let written = index.modified;
    let second = written - written % SECOND;
    (written..second + SECOND).contains(&file.changed) && file.modified < second
}
