//! A worker's copy of the project.
//!
//! It has two faces. The agent sees an ordinary linked worktree (`entry`), which Ralph writes and
//! never reads. Ralph reads and writes the `files` through an index of its own, and keeps a
//! `ledger` of them, so that git starts only when something has changed.

mod entry;
mod files;
mod index;
mod ledger;
mod site;
mod stamp;
mod strays;
mod submodule;

use std::fmt;
use std::path::{Path, PathBuf};

use gix_object::Kind;
use ralph_model::Oid;

use self::entry::Entry;
pub(crate) use self::entry::is_our_entry;
pub(crate) use self::files::Files;
pub(crate) use self::site::Owner;
use crate::command::line;
use crate::disk::{self, blocking};
use crate::error::{At, GitError, Result};
use crate::ignore::list_ignored;
use crate::object::parse_oid;
use crate::repo::Repo;

/// A detached worktree. Nothing else may write to it during one of its methods.
pub struct Worktree {
    files: Files,
    entry: Entry,
    /// The commit last checked out.
    head: Option<Oid>,
    /// Keeps `head` for the next process.
    head_file: PathBuf,
    /// False while `head_file` may differ from `head`, as after a cancelled checkout.
    is_head_saved: bool,
    is_new: bool,
}

/// What a worktree holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshot {
    /// Its files, less the ignored ones.
    pub tree: Oid,
    /// A sentence on each piece of work that the tree cannot hold.
    pub left_out: Vec<String>,
}

impl Worktree {
    /// Creates an empty worktree at `path`, or takes over the one that is there and leaves its
    /// files alone. What Ralph trusts is kept in `private`, which no agent may be able to write.
    pub async fn open(repo: &Repo, path: &Path, private: &Path) -> Result<Self> {
        let mut worktree = Self::describe(repo, path, private)?;
        let site = worktree.files.place.lock().await?;
        let (entry, head_file) = (worktree.entry.clone(), worktree.head_file.clone());
        let take_over = site.blocking(move |site| {
            if !disk::is_dir(&site.root) {
                disk::remove(&head_file)?;
            }
            disk::make_dir(&site.root)?;
            let head = disk::read_note(&head_file).and_then(|note| parse_oid(&line(&note)));
            let is_whole = head.is_none() || entry.repair()?;
            Ok((head, is_whole))
        });
        let (head, is_whole) = take_over.await?;
        if let Some(head) = &head
            && !is_whole
            && let Some(tree) = repo.find_object(head, Kind::Tree).await?
        {
            worktree.entry.reset(&site, head, &tree.oid, None).await?;
        }
        Ok(Self { is_new: head.is_none(), head, ..worktree })
    }

    /// Its top directory.
    pub fn path(&self) -> &Path {
        &self.files.place.root
    }

    /// Whether nothing had been checked out here when it was opened.
    pub fn is_new(&self) -> bool {
        self.is_new
    }

    /// What an agent must be able to write to work and commit here. The last, the store of git
    /// LFS, may not exist.
    pub fn writable(&self) -> Vec<PathBuf> {
        let shared = |name| self.files.place.repo.common_dir().join(name);
        vec![self.path().to_owned(), self.entry.dir.clone(), shared("objects"), shared("lfs")]
    }

    /// Makes the files exactly `tree` (by default `head`'s), and the agent's HEAD and index `head`.
    ///
    /// What the rules of the new tree ignore stays, as does a virtual environment or tagged cache
    /// that ignores itself. Nothing else does. Submodules are filled from the user's own copies.
    pub async fn checkout(&mut self, head: &Oid, tree: Option<&Oid>) -> Result<()> {
        let repo = &self.files.place.repo;
        let head_tree = repo.object(head, Kind::Commit).await?.commit_tree()?;
        let tree = match tree {
            Some(tree) if *tree != head_tree => repo.tree_of(tree).await?,
            _ => head_tree.clone(),
        };
        let site = self.files.restore(&tree).await?;
        if !self.is_head_saved || self.head.as_ref() != Some(head) {
            (self.head, self.is_head_saved) = (Some(head.clone()), false);
            let (file, note) = (self.head_file.clone(), head.clone());
            site.blocking(move |_| {
                disk::open_or_create(&file)
                    .and_then(|it| disk::overwrite(&it, note.as_bytes()))
                    .at(&file)
            })
            .await?;
            self.is_head_saved = true;
        }
        self.entry.reset(&site, head, &head_tree, Some(&tree)).await
    }

    /// The files as they are, committed or not, whatever became of the agent's `.git` and index.
    /// A nested repository that is no submodule counts as plain files.
    pub async fn snapshot(&mut self) -> Result<Snapshot> {
        self.files.capture(self.head.as_ref()).await
    }

    /// The ignored files here, with a directory standing for all that is in it.
    pub async fn ignored(&self) -> Result<Vec<PathBuf>> {
        list_ignored(|words| self.files.place.git(words)).await
    }

    /// Removes a worktree, or what is left of one, with its entry in the repository.
    pub async fn remove(repo: &Repo, path: &Path, private: &Path) -> Result<()> {
        let worktree = Self::describe(repo, path, private)?;
        let site = worktree.files.place.lock().await?;
        let private = private.to_owned();
        site.blocking(move |site| {
            // First, so that what a crash leaves of it is never taken for somebody's work.
            disk::remove(&worktree.head_file)?;
            worktree.entry.remove()?;
            disk::remove(&site.root)
        })
        .await?;
        blocking(move || disk::remove(&private)).await
    }

    fn describe(repo: &Repo, path: &Path, private: &Path) -> Result<Self> {
        let absolute = |path: &Path| -> Result<PathBuf> {
            let path: PathBuf = std::path::absolute(path).at(path)?.components().collect();
            if repo.root().starts_with(&path) || repo.common_dir().starts_with(&path) {
                let path = path.display();
                return Err(GitError::Refused(format!("{path} holds the repository itself")));
            }
            Ok(path)
        };
        let (path, private) = (absolute(path)?, absolute(private)?);
        Ok(Self {
            files: Files::new(repo, &path, &private.join("index"), Owner::Ralph),
            entry: Entry::new(repo, &path),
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
