//! Every distinct check once more, on the final tree, in a worktree that nothing has used.

use std::path::PathBuf;

use ralph_model::{CheckRun, Failure, Oid};

use super::{blame_environment, rule_out_full_disk};
use crate::checks::Check;
use crate::context::Job;
use crate::setback::Setback;
use crate::workspace::Workspace;

#[derive(Debug, Default)]
pub(crate) struct Rechecked {
    pub(crate) failures: Vec<(Check, Failure)>,

    pub(crate) runs: Vec<CheckRun>,
    /// What the checks printed, for a reviewer.
    pub(crate) evidence: String,
    /// After a failure: what git ignores in the warm worktree, and the fresh one lacks.
    pub(crate) only_warm: Vec<PathBuf>,
}

/// The workspaces are a fresh one, and the warm one where the last task's checks passed.
pub(crate) async fn recheck(
    job: Job,
    (mut fresh, mut warm): (Workspace, Workspace),
    tip: Option<Oid>,
    checks: Vec<Check>,
) -> Result<Rechecked, Setback> {
    let run = async {
        let mut rechecked = Rechecked::default();
        let mut from_setup = Vec::new();
        if let Some(tip) = &tip {
            fresh.reset(&job, tip, None).await.map_err(blame_environment)?;
            from_setup = fresh.worktree(&job.cx).await?.ignored().await?;
        }
        let checker = fresh.checker(&job, tip.as_ref(), "final recheck");
        for check in checks {
            let checked = checker.run(std::slice::from_ref(&check)).await?;
            rechecked.runs.extend(checked.runs);
            rechecked.evidence += &checked.evidence;
            rechecked.failures.extend(checked.failure.map(|failure| (check, failure)));
        }
        if !rechecked.failures.is_empty() {
            rule_out_full_disk(&job).await?;
            if tip.is_some() && warm.dir(&job.cx).is_dir() {
                rechecked.only_warm = warm.worktree(&job.cx).await?.ignored().await?;
                rechecked.only_warm.retain(|path| !from_setup.contains(path));
            }
        }
        Ok(rechecked)
    };
    let rechecked = run.await;
    fresh.discard(&job).await?;
    rechecked
}
