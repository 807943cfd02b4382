//! A worktree's administrative directory, `.git/worktrees/NAME`, with the HEAD and index that the
//! agent's git uses.
//!
//! It is written directly, which needs no process and no lock that other worktrees share.

use std::path::{Path, PathBuf};

use ralph_model::Oid;
use sha2::{Digest, Sha256};

use super::fingerprint::Fingerprint;
use super::index;
use super::work_dir::LockedWorkDir;
use crate::disk;
use crate::error::Result;
use crate::repo::Repo;

const PREFIX: &str = "ralph-";
const DIGEST_DIGITS: usize = 16;
const KEPT_FILES: [&str; 4] = ["HEAD", "commondir", "gitdir", "index"];

#[derive(Clone)]
pub(super) struct AdminDir {
    pub dir: PathBuf,
    /// The worktree's `.git`.
    link: PathBuf,
    /// The tree in the index that we last installed, and that file's fingerprint.
    index: Option<(Oid, Fingerprint)>,
}

/// Decides by the directory's name, because an agent can rewrite its contents.
pub(crate) fn is_our_admin_dir(dir: &Path) -> bool {
    let digest = dir.file_name().and_then(|name| name.to_str()?.strip_prefix(PREFIX));
    digest.is_some_and(|it| it.len() == DIGEST_DIGITS && it.chars().all(|c| c.is_ascii_hexdigit()))
}

/// A short, stable hash of a path.
pub(super) fn digest(path: &Path) -> String {
    format!("{:x}", Sha256::digest(path.as_os_str().as_encoded_bytes()))[..DIGEST_DIGITS].to_owned()
}

impl AdminDir {
    pub fn new(repo: &Repo, worktree: &Path) -> Self {
        let dir = repo.common_dir().join("worktrees").join(format!("{PREFIX}{}", digest(worktree)));
        Self { dir, link: worktree.join(".git"), index: None }
    }

    /// Removes a killed git's lock files and updates the links of a moved repository, but keeps the
    /// agent's HEAD and index. Returns false if there is no directory left to repair. Blocks.
    pub fn repair(&self) -> Result<bool> {
        if !disk::exists(&self.dir.join("HEAD")) {
            return Ok(false);
        }
        let files = disk::descendants(&self.dir);
        let mut locks = files.iter().filter(|it| it.extension().is_some_and(|it| it == "lock"));
        locks.try_for_each(|lock| disk::remove(lock))?;
        if !disk::is_dir(&self.link) {
            self.write_links()?;
        }
        Ok(true)
    }

    /// Detaches HEAD at `head`, with a clean index and no rebase or merge in progress. `indexed` is
    /// the tree in Ralph's own index, if that is known.
    pub async fn reset(
        &mut self,
        work_dir: &LockedWorkDir,
        head: &Oid,
        head_tree: &Oid,
        indexed: Option<&Oid>,
    ) -> Result<()> {
        let is_ours_clean = indexed == Some(head_tree);
        let (mut admin_dir, commit, tree) = (self.clone(), head.clone(), head_tree.clone());
        let rewrite = work_dir.blocking(move |work_dir| {
            admin_dir.clear(&commit, work_dir.repo.0.has_reftable)?;
            let found = Fingerprint::at(&admin_dir.dir.join("index"))
                .map(|fingerprint| (tree.clone(), fingerprint));
            admin_dir.index = found.filter(|found| admin_dir.index.as_ref() == Some(found));
            if admin_dir.index.is_none() && is_ours_clean {
                admin_dir.install_index(&work_dir.index, tree)?;
            }
            admin_dir.write_links().map(|()| admin_dir)
        });
        *self = rewrite.await?;
        if work_dir.repo.0.has_reftable {
            let git = work_dir.repo.git("update-ref --no-deref HEAD").arg(head.as_str());
            work_dir.run(git.env("GIT_DIR", &self.dir), Vec::new()).await?;
        }
        if self.index.is_none() {
            let index = build_index(work_dir, head_tree, indexed.is_some()).await?;
            let (mut admin_dir, tree) = (self.clone(), head_tree.clone());
            *self = work_dir
                .blocking(move |_| admin_dir.install_index(&index, tree).map(|()| admin_dir))
                .await?;
        }
        Ok(())
    }

    /// Blocks.
    pub fn remove(&self) -> Result<()> {
        // Remove `gitdir` first: without it, git ignores a half-removed directory.
        disk::restore_permissions(&self.dir);
        disk::remove(&self.dir.join("gitdir"))?;
        disk::remove(&self.dir)?;
        // This fails, as it should, while there are other worktrees.
        _ = self.dir.parent().map(std::fs::remove_dir);
        Ok(())
    }

    /// Writes HEAD, and removes everything but [`KEPT_FILES`].
    fn clear(&self, head: &Oid, has_reftable: bool) -> Result<()> {
        disk::make_dir(&self.dir)?;
        let is_kept = |path: &PathBuf| KEPT_FILES.iter().any(|part| path.ends_with(part));
        disk::children(&self.dir).filter(|it| !is_kept(it)).try_for_each(|it| disk::remove(&it))?;
        disk::write_small_file(&self.dir.join("commondir"), b"../..")?;
        if has_reftable {
            disk::make_dir(&self.dir.join("reftable"))?;
        }
        let contents = if has_reftable { "ref: refs/heads/.invalid" } else { head };
        disk::write_small_file(&self.dir.join("HEAD"), contents.as_bytes())
    }

    /// Points the worktree and this directory at each other, which makes git recognise the
    /// worktree.
    fn write_links(&self) -> Result<()> {
        disk::write_small_file(
            &self.link,
            &[b"gitdir: ", self.dir.as_os_str().as_encoded_bytes()].concat(),
        )?;
        disk::write_small_file(&self.dir.join("gitdir"), self.link.as_os_str().as_encoded_bytes())
    }

    fn install_index(&mut self, source: &Path, tree: Oid) -> Result<()> {
        let index = self.dir.join("index");
        disk::copy_index(source, &index)?;
        self.index = Fingerprint::at(&index).map(|fingerprint| (tree, fingerprint));
        Ok(())
    }
}

/// Writes an index of `tree` to the scratch path. Starting `from_ours` keeps the stat data, so the
/// agent's git need not read every file.
async fn build_index(work_dir: &LockedWorkDir, tree: &Oid, from_ours: bool) -> Result<PathBuf> {
    let index = if from_ours {
        index::scratch_copy(work_dir).await?
    } else {
        work_dir.blocking(index::scratch_path).await?
    };
    let git = work_dir.git("read-tree --reset").arg(tree.as_str()).env("GIT_INDEX_FILE", &index);
    work_dir.run(git, Vec::new()).await?;
    Ok(index)
}
