//! Names on a file system that folds case or normalises Unicode, as macOS's does.
//!
//! There a tracked name still leads to its file after `mv Button.js button.js`, and only the
//! directory's listing shows the rename.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::Path;

use unicode_normalization::UnicodeNormalization;

use super::untracked::DirEntry;
use crate::error::{IoContext, Result};
use crate::os::Stat;

/// A tracked name that its directory lists in another letter case.
#[derive(Clone)]
pub(super) struct Rename {
    pub tracked: OsString,
    listed: OsString,
}

/// Matches the tracked names that `dir` does not list with its `untracked` entries. An entry that
/// differs only in how its accents are encoded is no rename, and is taken out. Blocks.
pub(super) fn find_renames<'a>(
    dir: &Path,
    unlisted: impl Iterator<Item = &'a OsStr>,
    untracked: &mut Vec<DirEntry>,
) -> Vec<Rename> {
    let inode = |name: &OsStr| Stat::at(&dir.join(name)).ok().map(|stat| stat.inode);
    let by_inode: HashMap<_, _> = unlisted.filter_map(|it| Some((inode(it)?, it))).collect();
    let mut renames = Vec::new();
    if by_inode.is_empty() {
        return renames;
    }
    untracked.retain(|entry| {
        let listed = entry.name();
        let Some(&tracked) = inode(listed).and_then(|it| by_inode.get(&it)) else { return true };
        if tracked.to_string_lossy().nfc().eq(listed.to_string_lossy().nfc()) {
            return false;
        }
        renames.push(Rename { tracked: tracked.into(), listed: listed.into() });
        true
    });
    renames
}

impl Rename {
    /// Gives the entry its tracked name. Blocks.
    pub fn undo(&self, dir: &Path) -> Result<()> {
        // Some file systems do nothing if both names lead to the same entry.
        let between = dir.join(&self.listed).with_added_extension("ralph-rename");
        fs::rename(dir.join(&self.listed), &between).with_path(&between)?;
        fs::rename(&between, dir.join(&self.tracked)).with_path(&between)
    }
}

/// Lets tests play such a file system with hard links: of two names for one file that differ only
/// in case, the one in lower case is listed.
#[cfg(test)]
pub(super) fn fold(dir: &Path, entries: &mut Vec<DirEntry>) {
    let inode = |name: &OsStr| Stat::at(&dir.join(name)).ok().map(|stat| stat.inode);
    entries.retain(|entry| {
        let lower = entry.name().to_ascii_lowercase();
        lower == entry.name() || inode(&lower) != inode(entry.name())
    });
}
