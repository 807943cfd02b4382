//! The repository that the agent's git uses.
//!
//! It borrows the user's objects and settings, and starts with a copy of their refs. All that the
//! agent's git writes stays in it, until the next checkout. It is written directly, which needs no
//! process, and Ralph's own git never runs on it.

use std::path::{Path, PathBuf};

use ralph_model::Oid;

use super::agent_config::AgentConfig;
use super::agent_refs::AgentRefs;
use super::fingerprint::Fingerprint;
use super::index;
use super::layout::{Item, Layout};
use super::work_dir::LockedWorkDir;
use crate::disk;
use crate::error::Result;
use crate::repo::PROJECT_LINK;

/// What the agent's git reads from the user's git directory, as a linked worktree would.
const LINKED: [&str; 3] = ["hooks", "info/attributes", "info/exclude"];

#[derive(Clone)]
pub(super) struct AgentRepo {
    pub dir: PathBuf,
    /// The worktree's `.git`.
    link: PathBuf,
    /// `None` until it is first needed.
    config: Option<AgentConfig>,
    refs: AgentRefs,
    /// The tree in the index that we last installed, and that file's fingerprint.
    index: Option<(Oid, Fingerprint)>,
}

impl AgentRepo {
    pub fn new(dir: PathBuf, worktree: &Path) -> Self {
        let link = worktree.join(".git");
        Self { dir, link, config: None, refs: AgentRefs::default(), index: None }
    }

    /// Removes a killed git's lock files and follows a repository that has moved, but keeps the
    /// agent's commits, refs and index. Returns false if there is nothing left to repair.
    pub async fn repair(&mut self, work_dir: &LockedWorkDir, head: &Oid) -> Result<bool> {
        let (this, layout) = (self.clone(), self.links_to_user(work_dir, head).await?);
        work_dir
            .blocking(move |_| {
                if !disk::is_dir(&this.dir) || !disk::exists(&this.dir.join("HEAD")) {
                    return Ok(false);
                }
                let mut locks = disk::descendants(&this.dir);
                locks.retain(|it| it.extension().is_some_and(|it| it == "lock"));
                // A lock that stays holds up only the agent's git, until the next checkout.
                locks.iter().for_each(|lock| _ = disk::remove(lock));
                layout.add_to(&this.dir)?;
                if !disk::is_dir(&this.link) {
                    this.write_link()?;
                }
                Ok(true)
            })
            .await
    }

    /// Makes it as new: HEAD detached at `head`, a clean index, and the user's refs as they are
    /// now. `indexed` is the tree in Ralph's own index, if that is known.
    pub async fn reset(
        &mut self,
        work_dir: &LockedWorkDir,
        head: &Oid,
        head_tree: &Oid,
        indexed: Option<&Oid>,
    ) -> Result<()> {
        let mut layout = self.links_to_user(work_dir, head).await?;
        layout.put("HEAD", Item::line(head.as_bytes()));
        layout.put("index", Item::Kept);
        let listed = AgentRefs::list_reftable(&work_dir.repo).await?;
        let is_ours_clean = indexed == Some(head_tree);
        let (mut this, tree) = (self.clone(), head_tree.clone());
        let rewrite = work_dir.blocking(move |work_dir| {
            let users = work_dir.repo.common_dir();
            // Not a link, through which a deeper fetch would rewrite the user's.
            if let Ok(shallow) = std::fs::read(users.join("shallow")) {
                layout.put("shallow", Item::File(shallow));
            }
            this.refs.plan(users, &this.dir, listed, &mut layout)?;
            layout.replace(&this.dir)?;
            this.refs.mark_written(&this.dir);
            let found = Fingerprint::at(&this.dir.join("index"))
                .map(|fingerprint| (tree.clone(), fingerprint));
            this.index = found.filter(|found| this.index.as_ref() == Some(found));
            if this.index.is_none() && is_ours_clean {
                this.install_index(&work_dir.index, tree)?;
            }
            this.write_link().map(|()| this)
        });
        *self = rewrite.await?;
        if self.index.is_none() {
            let index = build_index(work_dir, head_tree, indexed.is_some()).await?;
            let (mut this, tree) = (self.clone(), head_tree.clone());
            *self =
                work_dir.blocking(move |_| this.install_index(&index, tree).map(|()| this)).await?;
        }
        Ok(())
    }

    /// The files that hold the path of the user's repository.
    async fn links_to_user(&mut self, work_dir: &LockedWorkDir, head: &Oid) -> Result<Layout> {
        let config = match &self.config {
            Some(config) => config,
            None => self.config.insert(AgentConfig::read(&work_dir.repo).await?),
        };
        let (users, mut layout) = (work_dir.repo.common_dir(), Layout::default());
        layout.put("config", Item::File(config.text(head)));
        layout.put(PROJECT_LINK, Item::line(users.as_os_str().as_encoded_bytes()));
        // git-lfs also finds the user's store through this.
        layout.put("objects/info/alternates", Item::line(&alternate(&users.join("objects"))));
        for name in LINKED {
            layout.put(name, Item::Link(users.join(name)));
        }
        Ok(layout)
    }

    fn write_link(&self) -> Result<()> {
        let link = [b"gitdir: ", self.dir.as_os_str().as_encoded_bytes()].concat();
        disk::write_small_file(&self.link, &link)
    }

    fn install_index(&mut self, source: &Path, tree: Oid) -> Result<()> {
        let index = self.dir.join("index");
        disk::copy_index(source, &index)?;
        self.index = Fingerprint::at(&index).map(|fingerprint| (tree, fingerprint));
        Ok(())
    }
}

/// A line of `objects/info/alternates`. It is quoted only if it must be, as few tools expect that.
fn alternate(objects: &Path) -> Vec<u8> {
    let plain = objects.as_os_str().as_encoded_bytes();
    if plain.contains(&b'\n') { crate::command::quoted(objects) } else { plain.to_vec() }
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
