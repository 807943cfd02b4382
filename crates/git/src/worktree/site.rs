//! A directory with Ralph's own index, and the lock under which they change.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::command::Git;
use crate::disk::{self, blocking};
use crate::error::Result;
use crate::lock::Lock;
use crate::repo::Repo;

/// Our index is whole, stands alone, and believes nothing about a file that it has not seen.
const INDEX_SETTINGS: &[&str] = &[
    "core.checkStat=default",
    "core.ignoreStat=false",
    "core.safecrlf=false",
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.trustctime=true",
    "core.untrackedCache=false",
    "index.sparse=false",
    "index.version=2",
];

/// The user's values for these describe the disk of their checkout, not ours.
const DISK_SETTINGS: &[&str] = &["core.fileMode=true", "core.symlinks=true"];

/// Whose the files are. The user's are only ever read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Owner {
    Ralph,
    User,
}

pub(super) struct Place {
    pub repo: Repo,
    pub root: PathBuf,
    pub index: PathBuf,
    pub owner: Owner,
}

/// A place, locked. The lock lasts as long as any thread or git that works for us there.
#[derive(Clone)]
pub(super) struct Site {
    place: Arc<Place>,
    pub lock: Arc<Lock>,
}

impl Place {
    pub async fn lock(self: &Arc<Self>) -> Result<Site> {
        let lock = Lock::acquire(&self.index.with_added_extension("guard")).await?;
        Ok(Site { place: Arc::clone(self), lock: Arc::new(lock) })
    }

    /// A call that uses the user's git directory and our index, and so nothing of the agent's.
    pub fn git(&self, words: &'static str) -> Git {
        let git = self.repo.git(words).work_tree(&self.root).env("GIT_INDEX_FILE", &self.index);
        let git = git.settings(INDEX_SETTINGS);
        if self.owner == Owner::Ralph { git.settings(DISK_SETTINGS) } else { git }
    }

    /// Brings back the directory, should an agent have removed it. Blocks.
    pub fn make_root(&self) -> Result<()> {
        if self.owner == Owner::Ralph { disk::make_dir(&self.root) } else { Ok(()) }
    }

    /// Undoes an agent's `chmod` where it would lock us out. Blocks.
    pub fn permit(&self, path: &Path) {
        if self.owner == Owner::Ralph {
            disk::permit(&self.root.join(path));
        }
    }
}

impl Site {
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let site = self.clone();
        blocking(move || work(&site)).await
    }

    /// Runs a git that writes the index or the files.
    pub async fn run(&self, git: Git, input: Vec<u8>) -> Result<Vec<u8>> {
        let stdin = self.blocking(move |site| {
            // Every git that writes this index holds our lock, so none of them is alive.
            disk::remove(&site.index.with_added_extension("lock"))?;
            site.lock.share(&input)
        });
        git.stdin(stdin.await?).run().await
    }
}

impl Deref for Site {
    type Target = Place;

    fn deref(&self) -> &Place {
        &self.place
    }
}
