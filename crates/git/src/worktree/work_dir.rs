//! A working directory with Ralph's private index, and the lock that guards both.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::command::Git;
use crate::disk::{self, blocking};
use crate::error::Result;
use crate::lock::Lock;
use crate::repo::Repo;

/// Overrides user settings that would make our index sparse or split, or let git skip checking a
/// file.
const INDEX_SETTINGS: &[&str] = &[
    "core.checkStat=default",
    "core.ignoreStat=false",
    "core.safecrlf=false",
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.trustctime=true",
    "core.untrackedCache=false",
    "index.sparse=false",
];

/// The user's values for these describe their checkout's file system, not ours.
const DISK_SETTINGS: &[&str] = &["core.fileMode=true", "core.symlinks=true"];

/// Who owns the files. The user's are only ever read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Owner {
    Ralph,
    User,
}

pub(super) struct WorkDir {
    pub repo: Repo,
    pub root: PathBuf,
    pub index: PathBuf,
    pub owner: Owner,
}

/// A [`WorkDir`] and its lock. Blocking threads and git children share the lock, so it is held
/// until the last of them ends.
#[derive(Clone)]
pub(super) struct LockedWorkDir {
    work_dir: Arc<WorkDir>,
    pub lock: Arc<Lock>,
}

impl WorkDir {
    pub async fn lock(self: &Arc<Self>) -> Result<LockedWorkDir> {
        let lock = Lock::acquire(&self.index.with_added_extension("guard")).await?;
        Ok(LockedWorkDir { work_dir: Arc::clone(self), lock: Arc::new(lock) })
    }

    /// A git command that uses the user's git directory and our index, so that nothing the agent
    /// wrote to its `.git` affects it.
    pub fn git(&self, command_line: &'static str) -> Git {
        let git =
            self.repo.git(command_line).work_tree(&self.root).env("GIT_INDEX_FILE", &self.index);
        let git = git.settings(INDEX_SETTINGS);
        if self.owner == Owner::Ralph { git.settings(DISK_SETTINGS) } else { git }
    }

    /// Recreates the directory if an agent removed it. Blocks.
    pub fn make_root(&self) -> Result<()> {
        if self.owner == Owner::Ralph { disk::make_dir(&self.root) } else { Ok(()) }
    }

    /// Undoes an agent's `chmod` where it would lock us out. Blocks.
    pub fn restore_permissions(&self, path: &Path) {
        if self.owner == Owner::Ralph {
            disk::restore_permissions(&self.root.join(path));
        }
    }
}

impl LockedWorkDir {
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let work_dir = self.clone();
        blocking(move || work(&work_dir)).await
    }

    /// Runs a git that writes the index or the files.
    pub async fn run(&self, git: Git, input: Vec<u8>) -> Result<Vec<u8>> {
        let stdin = self.blocking(move |work_dir| {
            // Every git that writes this index holds our lock, so a leftover `index.lock` is stale.
            disk::remove(&work_dir.index.with_added_extension("lock"))?;
            work_dir.lock.share(&input)
        });
        git.stdin(stdin.await?).run().await
    }
}

impl Deref for LockedWorkDir {
    type Target = WorkDir;

    fn deref(&self) -> &WorkDir {
        &self.work_dir
    }
}
