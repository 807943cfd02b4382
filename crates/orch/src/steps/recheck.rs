//! Every distinct check once more, on the final tree, in a worktree that nothing has used.

use std::collections::HashSet;
use std::path::PathBuf;

use ralph_model::{CheckRun, Failure, Oid};

use super::{blame_environment, rule_out_full_disk};
use crate::checks::{Check, Checked};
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
///
/// Each of `lists` starts on a clean tree, as it did at its landing.
pub(crate) async fn recheck(
    job: Job,
    (mut fresh, mut warm): (Workspace, Workspace),
    tip: Option<Oid>,
    lists: Vec<Vec<Check>>,
) -> Result<Rechecked, Setback> {
    let all = async {
        let mut rechecked = Rechecked::default();
        let mut from_setup = Vec::new();
        if let Some(tip) = &tip {
            fresh.reset(&job, tip, None).await.map_err(blame_environment)?;
            from_setup = fresh.worktree(&job.cx).await?.ignored().await?;
        }
        let mut seen = HashSet::new();
        for list in &lists {
            let mut has_begun = false;
            for (place, check) in list.iter().enumerate().filter(|(_, check)| seen.insert(*check)) {
                let is_first = !std::mem::replace(&mut has_begun, true);
                let mut checked =
                    run(&job, &mut fresh, tip.as_ref(), &list[place..=place], is_first).await?;
                if checked.failure.is_some() && is_first && place > 0 {
                    // It may need what the checks before it write, and those ran for another task.
                    checked = run(&job, &mut fresh, tip.as_ref(), &list[..=place], true).await?;
                }
                rechecked.runs.extend(checked.runs.pop());
                rechecked.evidence += &checked.evidence;
                rechecked.failures.extend(checked.failure.map(|failure| (check.clone(), failure)));
            }
        }
        if !rechecked.failures.is_empty() {
            rule_out_full_disk(&job)?;
            if tip.is_some() && warm.dir(&job.cx).is_dir() {
                rechecked.only_warm = warm.worktree(&job.cx).await?.ignored().await?;
                rechecked.only_warm.retain(|path| !from_setup.contains(path));
            }
        }
        Ok(rechecked)
    };
    let rechecked = all.await;
    fresh.discard(&job).await?;
    rechecked
}

async fn run(
    job: &Job,
    workspace: &mut Workspace,
    tip: Option<&Oid>,
    checks: &[Check],
    on_clean_tree: bool,
) -> Result<Checked, Setback> {
    if let Some(tip) = tip.filter(|_| on_clean_tree) {
        workspace.reset(job, tip, None).await.map_err(blame_environment)?;
    }
    workspace.checker(job, tip, "final recheck").run(checks).await
}
