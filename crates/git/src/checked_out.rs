//! Which of the user's checkouts has a branch.

use std::path::{Path, PathBuf};

use crate::command::{Git, line, path_from};
use crate::disk::{self, blocking};
use crate::error::Result;
use crate::refs::branch_ref;
use crate::repo::Repo;
use crate::worktree::is_old_entry;

#[derive(Clone)]
pub(crate) struct Checkout {
    pub root: PathBuf,
    pub git_dir: PathBuf,
}

impl Repo {
    /// The checkout that is on `branch`, or is rebasing or bisecting it. Ralph's own worktrees
    /// never count, whatever an agent switched them to.
    pub async fn checked_out_at(&self, branch: &str) -> Result<Option<PathBuf>> {
        Ok(self.checkout_of(branch).await?.map(|checkout| checkout.root))
    }

    pub(crate) async fn checkout_of(&self, branch: &str) -> Result<Option<Checkout>> {
        let (repo, name) = (self.clone(), branch.to_owned());
        let candidates = blocking(move || {
            let names_branch = |it: Checkout| (names_branch(&it.git_dir, &name), it);
            Ok(repo.checkouts().map(names_branch).collect::<Vec<_>>())
        });
        for (names_branch, mut checkout) in candidates.await? {
            let git = |args| {
                Git::new(&self.0.program, &checkout.git_dir, args).env("GIT_DIR", &checkout.git_dir)
            };
            let is_on_branch = names_branch
                || self.0.has_reftable && {
                    let head = git("symbolic-ref --quiet HEAD").run_optional().await?;
                    head.is_some_and(|head| line(&head) == branch_ref(branch))
                };
            if !is_on_branch {
                continue;
            }
            // From a linked checkout, the main one's root is only a guess: the repository may be
            // bare, or set `core.worktree`.
            if checkout.git_dir == self.common_dir() && checkout.git_dir != self.0.git_dir {
                if line(&git("rev-parse --is-bare-repository").run().await?) == "true" {
                    continue;
                }
                if let Some(root) = git("config core.worktree").run_optional().await? {
                    checkout.root = checkout.git_dir.join(path_from(root.trim_ascii_end()));
                }
            }
            return Ok(Some(checkout));
        }
        Ok(None)
    }

    /// The user's checkouts, this one first. Blocks.
    pub(crate) fn checkouts(&self) -> impl Iterator<Item = Checkout> {
        let here = Checkout { root: self.root().to_owned(), git_dir: self.0.git_dir.clone() };
        let main =
            Checkout { root: self.main_root().to_owned(), git_dir: self.common_dir().to_owned() };
        let entries = disk::children(&self.common_dir().join("worktrees"));
        let linked = entries.filter(|entry| !is_old_entry(entry)).filter_map(|git_dir| {
            let link = git_dir.join(path_from(&disk::read_small_file(&git_dir.join("gitdir"))?));
            // A locked worktree that is missing may be on an unmounted disk, so it still counts.
            let counts = disk::exists(&link) || disk::exists(&git_dir.join("locked"));
            counts.then_some(Checkout { root: link.parent()?.to_owned(), git_dir })
        });
        let others = [main].into_iter().chain(linked).filter(|it| it.git_dir != self.0.git_dir);
        [here].into_iter().chain(others)
    }
}

/// Whether a checkout's HEAD, rebase state or bisect state names `branch`.
fn names_branch(git_dir: &Path, branch: &str) -> bool {
    let full_name = branch_ref(branch);
    let holds = |file: &str, text: &str| {
        disk::read_small_file(&git_dir.join(file))
            .is_some_and(|contents| contents == text.as_bytes())
    };
    holds("HEAD", &format!("ref: {full_name}"))
        || holds("rebase-merge/head-name", &full_name)
        || holds("rebase-apply/head-name", &full_name)
        || holds("BISECT_START", branch)
}
