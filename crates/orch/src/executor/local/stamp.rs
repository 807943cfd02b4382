//! Remembering what has been run in a worktree, so that it runs again only when it must.

use std::fs;
use std::path::PathBuf;

use ralph_model::Oid;

use super::workspace::LocalWorkspace;
use crate::copies::is_copied;
use crate::error::Result;
use crate::files::{at, blocking, read_plain, remove};

/// A file with one line for what ran, and then the ignored paths that this left.
pub(super) struct Stamp(PathBuf);

impl Stamp {
    pub(super) fn of_setup(workspace: &LocalWorkspace) -> Self {
        Self(workspace.private().join("prepared"))
    }

    pub(super) fn of_build(workspace: &LocalWorkspace) -> Self {
        Self(workspace.private().join("built"))
    }

    /// Whether `what` has run in the worktree `dir`, and all that it left is still there.
    pub(super) async fn holds(&self, what: &str, dir: PathBuf) -> Result<bool> {
        let (file, line) = (self.0.clone(), format!("{what}\n"));
        let holds = blocking(move || {
            let found = read_plain(&file, u64::MAX).unwrap_or_default();
            let is_there = |path: &str| fs::symlink_metadata(dir.join(path)).is_ok();
            Ok(found.strip_prefix(&line).is_some_and(|left| left.lines().all(is_there)))
        });
        Ok(holds.await?)
    }

    pub(super) async fn forget(&self) -> Result<()> {
        let file = self.0.clone();
        Ok(blocking(move || remove(&file)).await?)
    }

    /// Records that `what` has run on `tree`.
    ///
    /// Returns whether it left files that git does not ignore. Those do not survive to the next job,
    /// so it then runs every time.
    pub(super) async fn record(
        self,
        what: &str,
        workspace: &mut LocalWorkspace,
        tree: &Oid,
    ) -> Result<bool> {
        let cx = workspace.job.cx.clone();
        let after = workspace.worktree().await?.snapshot_without_litter(&|_| false).await?;
        let changed = cx.repo()?.changes(tree, &after.tree).await?.into_iter().map(|it| it.path);
        let mut written = changed.chain(after.left_out.into_iter().map(|litter| litter.path));
        if written.any(|path| !is_copied(&cx, &path)) {
            return Ok(true);
        }
        let ignored = workspace.worktree().await?.ignored().await?;
        let lines = [what].into_iter().chain(ignored.iter().filter_map(|path| path.to_str()));
        let text: String = lines.flat_map(|line| [line, "\n"]).collect();
        blocking(move || fs::write(&self.0, text).map_err(at(&self.0))).await?;
        Ok(false)
    }
}
