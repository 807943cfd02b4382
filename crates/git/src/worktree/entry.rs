//! A worktree's entry in the user's git directory: the HEAD and index that the agent's git uses.
//!
//! It is written as plain files, which needs no lock that other worktrees share.

use std::path::{Path, PathBuf};

use ralph_model::Oid;
use sha2::{Digest, Sha256};

use super::index;
use super::site::Site;
use super::stamp::Stamp;
use crate::disk;
use crate::error::Result;
use crate::repo::Repo;

const PREFIX: &str = "ralph-";
const DIGEST_DIGITS: usize = 16;
const PARTS: [&str; 4] = ["HEAD", "commondir", "gitdir", "index"];

#[derive(Clone)]
pub(super) struct Entry {
    pub dir: PathBuf,
    /// The worktree's `.git`.
    link: PathBuf,
    /// The tree in the index that we last put there, and that file's stamp.
    index: Option<(Oid, Stamp)>,
}

/// An agent can rewrite all that is in an entry, but not its name.
pub(crate) fn is_our_entry(dir: &Path) -> bool {
    let digest = dir.file_name().and_then(|name| name.to_str()?.strip_prefix(PREFIX));
    digest.is_some_and(|it| it.len() == DIGEST_DIGITS && it.chars().all(|c| c.is_ascii_hexdigit()))
}

/// A short name that stands for a path.
pub(super) fn digest(path: &Path) -> String {
    format!("{:x}", Sha256::digest(path.as_os_str().as_encoded_bytes()))[..DIGEST_DIGITS].to_owned()
}

impl Entry {
    pub fn new(repo: &Repo, worktree: &Path) -> Self {
        let dir = repo.common_dir().join("worktrees").join(format!("{PREFIX}{}", digest(worktree)));
        Self { dir, link: worktree.join(".git"), index: None }
    }

    /// Clears a killed git's locks and follows a repository that moved, but keeps what the agent
    /// did. False if there is no entry left to repair. Blocks.
    pub fn repair(&self) -> Result<bool> {
        if !disk::exists(&self.dir.join("HEAD")) {
            return Ok(false);
        }
        let files = disk::descendants(&self.dir);
        let mut locks = files.iter().filter(|it| it.extension().is_some_and(|it| it == "lock"));
        locks.try_for_each(|lock| disk::remove(lock))?;
        if !disk::is_dir(&self.link) {
            self.connect()?;
        }
        Ok(true)
    }

    /// Leaves a detached HEAD at `head` with a clean index, and no trace of what was going on.
    /// `indexed` is the tree in Ralph's own index, if that is known.
    pub async fn reset(
        &mut self,
        site: &Site,
        head: &Oid,
        head_tree: &Oid,
        indexed: Option<&Oid>,
    ) -> Result<()> {
        let is_ours_clean = indexed == Some(head_tree);
        let (mut entry, commit, tree) = (self.clone(), head.clone(), head_tree.clone());
        let rewrite = site.blocking(move |site| {
            entry.clear(&commit, site.repo.0.has_reftable)?;
            let found = Stamp::at(&entry.dir.join("index")).map(|stamp| (tree.clone(), stamp));
            entry.index = found.filter(|found| entry.index.as_ref() == Some(found));
            if entry.index.is_none() && is_ours_clean {
                entry.put_index(&site.index, tree)?;
            }
            entry.connect().map(|()| entry)
        });
        *self = rewrite.await?;
        if site.repo.0.has_reftable {
            let git = site.repo.git("update-ref --no-deref HEAD").arg(head.as_str());
            site.run(git.env("GIT_DIR", &self.dir), Vec::new()).await?;
        }
        if self.index.is_none() {
            let index = index_of(site, head_tree, indexed.is_some()).await?;
            let (mut entry, tree) = (self.clone(), head_tree.clone());
            *self = site.blocking(move |_| entry.put_index(&index, tree).map(|()| entry)).await?;
        }
        Ok(())
    }

    /// Blocks.
    pub fn remove(&self) -> Result<()> {
        // Without this file git takes no notice of the rest.
        disk::permit(&self.dir);
        disk::remove(&self.dir.join("gitdir"))?;
        disk::remove(&self.dir)?;
        // This fails, as it should, while there are other worktrees.
        _ = self.dir.parent().map(std::fs::remove_dir);
        Ok(())
    }

    /// Writes HEAD and removes what does not belong.
    fn clear(&self, head: &Oid, has_reftable: bool) -> Result<()> {
        disk::make_dir(&self.dir)?;
        let is_part = |path: &PathBuf| PARTS.iter().any(|part| path.ends_with(part));
        disk::children(&self.dir).filter(|it| !is_part(it)).try_for_each(|it| disk::remove(&it))?;
        disk::write_note(&self.dir.join("commondir"), b"../..")?;
        if has_reftable {
            disk::make_dir(&self.dir.join("reftable"))?;
        }
        let note = if has_reftable { "ref: refs/heads/.invalid" } else { head };
        disk::write_note(&self.dir.join("HEAD"), note.as_bytes())
    }

    /// Points the worktree and the entry at each other, which makes the entry visible to git.
    fn connect(&self) -> Result<()> {
        disk::write_note(
            &self.link,
            &[b"gitdir: ", self.dir.as_os_str().as_encoded_bytes()].concat(),
        )?;
        disk::write_note(&self.dir.join("gitdir"), self.link.as_os_str().as_encoded_bytes())
    }

    fn put_index(&mut self, source: &Path, tree: Oid) -> Result<()> {
        let index = self.dir.join("index");
        disk::copy_index(source, &index)?;
        self.index = Stamp::at(&index).map(|stamp| (tree, stamp));
        Ok(())
    }
}

/// Writes an index of `tree` beside ours, if possible with what ours knows about the files.
async fn index_of(site: &Site, tree: &Oid, from_ours: bool) -> Result<PathBuf> {
    let index = if from_ours {
        index::scratch_copy(site).await?
    } else {
        site.blocking(index::scratch_path).await?
    };
    let git = site.git("read-tree --reset").arg(tree.as_str()).env("GIT_INDEX_FILE", &index);
    site.run(git, Vec::new()).await?;
    Ok(index)
}
