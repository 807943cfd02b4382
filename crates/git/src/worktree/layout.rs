//! Making a directory hold certain files, whatever an agent has left in it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{IoContext, Result};
use crate::{disk, os};

pub(super) enum Item {
    Dir,
    File(Vec<u8>),
    Link(PathBuf),
    /// Whatever is there, if anything.
    Kept,
}

/// By relative path. A directory sorts before what is in it, so no write goes through a link that
/// has taken its place.
#[derive(Default)]
pub(super) struct Layout(BTreeMap<PathBuf, Item>);

impl Item {
    pub fn line(text: &[u8]) -> Self {
        Self::File([text, b"\n"].concat())
    }

    fn write(&self, path: &Path) -> Result<()> {
        let holds = |bytes: &[u8]| {
            path.symlink_metadata().is_ok_and(|it| it.is_file() && it.len() == bytes.len() as u64)
                && fs::read(path).is_ok_and(|found| found == bytes)
        };
        match self {
            Self::Dir => disk::make_dir(path),
            Self::File(bytes) if !holds(bytes) => {
                disk::remove(path)?;
                disk::write_file(path, bytes)
            }
            Self::Link(target) if !fs::read_link(path).is_ok_and(|found| found == *target) => {
                disk::remove(path)?;
                os::symlink(target, path).with_path(path)
            }
            Self::File(_) | Self::Link(_) | Self::Kept => Ok(()),
        }
    }
}

impl Layout {
    /// Adds `item`, and the directories above it.
    pub fn put(&mut self, path: impl AsRef<Path>, item: Item) {
        for dir in path.as_ref().ancestors().skip(1) {
            self.0.insert(dir.to_owned(), Item::Dir);
        }
        self.0.insert(path.as_ref().to_owned(), item);
    }

    /// Writes the items that `root` does not have already. Blocks.
    pub fn add_to(&self, root: &Path) -> Result<()> {
        self.0.iter().try_for_each(|(path, item)| item.write(&joined(root, path)))
    }

    /// As [`Self::add_to`], and removes all else. Blocks.
    pub fn replace(&self, root: &Path) -> Result<()> {
        self.add_to(root)?;
        let is_wanted =
            |path: &PathBuf| path.strip_prefix(root).is_ok_and(|it| self.0.contains_key(it));
        let dirs = self.0.iter().filter(|(_, item)| matches!(item, Item::Dir));
        let found = dirs.flat_map(|(dir, _)| disk::children(&root.join(dir)));
        found.filter(|path| !is_wanted(path)).try_for_each(|path| disk::remove(&path))
    }
}

/// Without the final slash that joining an empty path adds, and that would follow a link.
fn joined(root: &Path, path: &Path) -> PathBuf {
    root.join(path).components().collect()
}
