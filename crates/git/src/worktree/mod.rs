//! A worker's copy of the project.
//!
//! The agent has a repository of its own, the `agent_repo`, which Ralph writes but never trusts.
//! Ralph checks out and snapshots the `working_copy` through a private index, and keeps a
//! `stat_cache`, so that git starts only when something has changed.

mod agent_config;
mod agent_history;
mod agent_refs;
mod agent_repo;
mod fingerprint;
mod index;
mod layout;
mod litter;
mod litter_filter;
mod old_entry;
mod own_change;
mod spelling;
mod stat_cache;
mod submodule;
mod untracked;
mod work_dir;
mod working_copy;

use std::fmt;
use std::path::{Path, PathBuf};

use gix_object::Kind;
use ralph_model::Oid;

use self::agent_repo::AgentRepo;
pub use self::litter::{Litter, LitterKind, MAX_NEW_FILE_BYTES};
pub use self::litter_filter::IsWanted;
pub(crate) use self::old_entry::is_old_entry;
pub use self::own_change::OwnChange;
pub(crate) use self::work_dir::Owner;
pub(crate) use self::working_copy::WorkingCopy;
use crate::command::line;
use crate::disk::{self, blocking};
use crate::error::{GitError, IoContext, Result};
use crate::ignore::list_ignored;
use crate::object::parse_oid;
use crate::repo::Repo;

/// A detached worktree. Nothing else may write to it during one of its methods.
pub struct Worktree {
    working_copy: WorkingCopy,
    agent_repo: AgentRepo,
    /// The commit last checked out.
    head: Option<Oid>,
    /// Keeps `head` for the next process.
    head_file: PathBuf,
    /// False while `head_file` may differ from `head`, as after a cancelled checkout.
    is_head_saved: bool,
    is_new: bool,
}

/// What a worktree holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Snapshot {
    /// Its files, without the ignored ones.
    pub tree: Oid,
    /// One message for each piece of work that the tree cannot hold.
    pub warnings: Vec<String>,
    /// The litter that the tree was not given, sorted.
    pub left_out: Vec<Litter>,
    /// The files that `tree` lacks, or has as they were, because git would not take them.
    pub refused: Option<RefusedFiles>,
}

/// Files that an attribute or a filter does not accept.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct RefusedFiles {
    /// Relative to the root.
    pub paths: Vec<PathBuf>,
    /// What git said of the first.
    pub why: String,
    /// All the files, with these stored byte for byte.
    pub tree: Oid,
}

impl Worktree {
    /// Creates an empty worktree at `path`, or takes over the one that is there and leaves its
    /// files alone. What Ralph trusts is kept in `private`, where an agent may write only
    /// what [`Self::writable`] names.
    pub async fn open(repo: &Repo, path: &Path, private: &Path) -> Result<Self> {
        let mut worktree = Self::new(repo, path, private)?;
        let work_dir = worktree.working_copy.work_dir.lock().await?;
        let head_file = worktree.head_file.clone();
        let take_over = work_dir.blocking(move |work_dir| {
            if !disk::is_dir(&work_dir.root) {
                disk::remove(&head_file)?;
            }
            disk::make_dir(&work_dir.root)?;
            old_entry::remove(&work_dir.repo, &work_dir.root)?;
            Ok(disk::read_small_file(&head_file).and_then(|contents| parse_oid(&line(&contents))))
        });
        let head = take_over.await?;
        if let Some(head) = &head
            && !worktree.agent_repo.repair(&work_dir, head).await?
            && let Some(tree) = repo.find_object(head, Kind::Tree).await?
        {
            worktree.agent_repo.reset(&work_dir, head, &tree.oid, None).await?;
        }
        Ok(Self { is_new: head.is_none(), head, ..worktree })
    }

    /// Its top directory.
    pub fn path(&self) -> &Path {
        &self.working_copy.work_dir.root
    }

    /// Whether nothing had been checked out here when it was opened.
    pub fn is_new(&self) -> bool {
        self.is_new
    }

    /// What an agent must be able to write to work and commit here.
    pub fn writable(&self) -> Vec<PathBuf> {
        vec![self.path().to_owned(), self.agent_repo.dir.clone()]
    }

    /// Makes the files exactly `tree` (by default `head`'s), and the agent's repository a new one
    /// at `head`.
    ///
    /// Untracked files are removed, except those that the new tree's rules ignore, and virtual
    /// environments or tagged caches that ignore themselves. Submodules are filled from the user's
    /// own copies.
    pub async fn checkout(&mut self, head: &Oid, tree: Option<&Oid>) -> Result<()> {
        let repo = &self.working_copy.work_dir.repo;
        let head_tree = repo.object(head, Kind::Commit).await?.commit_tree()?;
        let tree = match tree {
            Some(tree) if *tree != head_tree => repo.tree_of(tree).await?,
            _ => head_tree.clone(),
        };
        let work_dir = self.working_copy.checkout(&tree).await?;
        if !self.is_head_saved || self.head.as_ref() != Some(head) {
            (self.head, self.is_head_saved) = (Some(head.clone()), false);
            let (file, contents) = (self.head_file.clone(), head.clone());
            work_dir
                .blocking(move |_| {
                    disk::open_or_create(&file)
                        .and_then(|it| disk::overwrite(&it, contents.as_bytes()))
                        .with_path(&file)
                })
                .await?;
            self.is_head_saved = true;
        }
        self.agent_repo.reset(&work_dir, head, &head_tree, Some(&tree)).await
    }

    /// The files as they are, committed or not, whatever became of the agent's `.git` and index.
    /// A nested repository that is no submodule counts as plain files.
    pub async fn snapshot(&mut self) -> Result<Snapshot> {
        self.working_copy.snapshot(self.head.as_ref(), None).await
    }

    /// As [`Self::snapshot`], without the new [`Litter`] that `is_wanted` does not ask for. That is
    /// not stored in git, and the next checkout removes it.
    pub async fn snapshot_without_litter(&mut self, is_wanted: IsWanted<'_>) -> Result<Snapshot> {
        self.working_copy.snapshot(self.head.as_ref(), Some(is_wanted)).await
    }

    /// What of the snapshot `files` is the agent's own work, if it has moved its HEAD off the commit
    /// that was checked out, or merged another into it.
    pub async fn own_change(&self, files: &Oid) -> Result<OwnChange> {
        let Some(base) = &self.head else { return Ok(OwnChange::All) };
        let work_dir = self.working_copy.work_dir.lock().await?;
        let found =
            match agent_history::foundations(&work_dir.repo, &self.agent_repo.dir, base).await {
                Err(error) if !error.is_disk_full() => return Ok(OwnChange::Unknown(error)),
                found => found?,
            };
        let scratch = work_dir.index.with_file_name("rules");
        own_change::find(&work_dir.repo, (base, files), found, &scratch).await
    }

    /// The tracked paths whose content or mode has changed since the last checkout or snapshot, or
    /// that are gone. A submodule stands for its files. If no file was touched, no process starts.
    pub async fn edited(&mut self) -> Result<Vec<PathBuf>> {
        self.working_copy.edited(self.head.as_ref()).await
    }

    /// The ignored files here, with a directory standing for all that is in it.
    pub async fn ignored(&self) -> Result<Vec<PathBuf>> {
        list_ignored(|args| self.working_copy.work_dir.git(args)).await
    }

    /// Removes a worktree, or what is left of one.
    pub async fn remove(repo: &Repo, path: &Path, private: &Path) -> Result<()> {
        let worktree = Self::new(repo, path, private)?;
        let work_dir = worktree.working_copy.work_dir.lock().await?;
        let private = private.to_owned();
        work_dir
            .blocking(move |work_dir| {
                // Remove this first, so that after a crash a half-removed worktree counts as new,
                // not as an agent's work.
                disk::remove(&worktree.head_file)?;
                old_entry::remove(&work_dir.repo, &work_dir.root)?;
                disk::remove(&work_dir.root)
            })
            .await?;
        blocking(move || disk::remove(&private)).await
    }

    fn new(repo: &Repo, path: &Path, private: &Path) -> Result<Self> {
        let absolute = |path: &Path| -> Result<PathBuf> {
            let path: PathBuf = std::path::absolute(path).with_path(path)?.components().collect();
            if repo.root().starts_with(&path) || repo.common_dir().starts_with(&path) {
                let path = path.display();
                return Err(GitError::Refused(format!("{path} holds the repository itself")));
            }
            Ok(path)
        };
        let (path, private) = (absolute(path)?, absolute(private)?);
        Ok(Self {
            working_copy: WorkingCopy::new(repo, &path, &private.join("index"), Owner::Ralph),
            agent_repo: AgentRepo::new(private.join("agent"), &path),
            head: None,
            head_file: private.join("head"),
            is_head_saved: false,
            is_new: true,
        })
    }
}

impl fmt::Debug for Worktree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Worktree").field(&self.path()).finish()
    }
}
