//! Filling a worktree for a turn: the landed tip, the task's files so far, and files to read.

use std::path::PathBuf;

use ralph_git::Edit;
use ralph_model::{Candidate, Oid, TurnBaseline};

use crate::context::{JobContext, PlanContext};
use crate::error::{Result, StepError};
use crate::executor::Workspace;
use crate::source::{self, FileSource};
use crate::state::{Check, PrepareSpec};
use crate::target::ci_files;
use crate::target::guard::Protected;

pub(super) async fn begin_turn(
    job: &JobContext,
    workspace: &mut dyn Workspace,
    spec: &PrepareSpec,
    mut has_leftovers: bool,
) -> Result<TurnBaseline> {
    let (cx, tip) = (&*job.cx, spec.tip.as_ref().ok_or(StepError::NoCommit)?);
    let mut baseline = TurnBaseline {
        slot: spec.slot,
        base: Some(tip.clone()),
        is_remote: cx.settings().executor.is_remote(),
        ..TurnBaseline::default()
    };
    let mut tree = None;
    if let Some(work) = &spec.task.progress.work {
        let (merged, conflicted) = carry_over(cx, work, tip, spec).await?;
        tree = Some(merged);
        baseline.conflicted = conflicted;
    }
    // What the checks before the work wrote must not pass for the agent's.
    if tree.is_some() || spec.checks.iter().any(Check::runs_code) {
        has_leftovers = match workspace.reset(tip, tree.as_ref()).await {
            // The set-up passed on the tip, so the task's files broke it, and the agent can fix them.
            Err(StepError::Failed(_)) if tree.is_some() => true,
            other => other.map_err(StepError::blame_setup)?,
        };
    }
    let tree = tree.unwrap_or_else(|| tip.clone());
    let source = source::of_task(&spec.task.spec);
    let is_scaffolded = source.scaffold(cx, FileSource::Tree(&tree), workspace).await?;
    let reading = &cx.plan.setup.reading;
    if !reading.is_empty() {
        workspace.copy_from_checkout(reading.clone()).await?;
    }
    if has_leftovers || is_scaffolded || !reading.is_empty() {
        let given = workspace.snapshot_work(&spec.task.spec).await?;
        baseline.overlay = Some((tree, given.tree));
    }
    Ok(baseline)
}

/// The tree of `work` merged onto `tip`, with protected files restored, and its conflicted paths,
/// which have their markers.
async fn carry_over(
    cx: &PlanContext,
    work: &Candidate,
    tip: &Oid,
    spec: &PrepareSpec,
) -> Result<(Oid, Vec<String>)> {
    let (repo, protected) = (cx.repo()?, Protected::new(&spec.protect));
    let guards_ci = ci_files::are_guarded(&cx.plan, &spec.task);
    let merged = repo.merge(&work.base, tip, &work.commit).await?;
    let was_conflicted =
        |path: &PathBuf| work.conflicted.iter().any(|it| path.as_os_str() == it.as_str());
    let mut changes = repo.changes(tip, &merged.tree).await?;
    changes.retain(|it| {
        let is_protected = protected.is_violated_by(it) || guards_ci && ci_files::is_one(&it.path);
        source::is_ralphs(cx, &it.path) || is_protected && !was_conflicted(&it.path)
    });
    let restored: Vec<PathBuf> = changes.into_iter().map(|change| change.path).collect();
    let new = merged.conflicts.iter().filter(|it| !restored.contains(it) && !was_conflicted(it));
    let new = new.map(|path| path.to_string_lossy().into_owned());
    let conflicted = new.chain(work.conflicted.iter().cloned()).collect();
    let edits: Vec<Edit> =
        restored.into_iter().map(|path| Edit::CopyFrom(path, tip.clone())).collect();
    Ok((repo.edit_tree(&merged.tree, &edits).await?, conflicted))
}
