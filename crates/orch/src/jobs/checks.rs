//! Running a task's checks, and telling its own failures from those of its base.

use ralph_model::{Category, Failure, Oid};

use crate::context::JobContext;
use crate::error::{Result, StepError};
use crate::executor::{CheckRequest, Workspace};
use crate::state::{Check, Checked, TaskChecks};
use crate::target::Revision;

/// Checks `revision`, or with `None` the workspace as it is.
pub(super) async fn run(
    job: &JobContext,
    slot: u32,
    checks: &TaskChecks,
    revision: Option<&Revision>,
) -> Result<Checked> {
    let mut workspace = job.workspace(slot).await?;
    let mut checked = Checked::default();
    // Each list gets a clean tree, so that a project check never passes on what a task's wrote.
    for (list, is_projects) in [(&checks.own, false), (&checks.project, true)] {
        if let Some(revision) = revision
            && list.iter().any(Check::runs_code)
            && let Some(failure) = reset(&mut *workspace, revision).await?
        {
            return Ok(Checked::failed(failure));
        }
        let commit = revision.map(|revision| &revision.commit);
        let request = CheckRequest { checks: list, commit, label: "check", retry: true };
        workspace.run_checks(request, &mut checked).await?;
        if checked.failure.is_some() {
            job.cx.require_free_space()?;
            if let (Some(revision), true) = (revision, is_projects) {
                compare_with_base(&mut *workspace, &revision.base, &mut checked).await?;
            }
            break;
        }
    }
    Ok(checked)
}

/// A set-up that fails on the commit is the task's failure, if it passes on the base.
async fn reset(workspace: &mut dyn Workspace, revision: &Revision) -> Result<Option<Failure>> {
    match workspace.reset(&revision.commit, None).await {
        Err(StepError::Failed(mut failure)) => {
            workspace.reset(&revision.base, None).await.map_err(StepError::blame_setup)?;
            failure.category = Category::CheckFailed;
            Ok(Some(failure))
        }
        other => other.map(|_| None),
    }
}

/// Runs the project check that failed on the base too, and says so if it fails there as well.
async fn compare_with_base(
    workspace: &mut dyn Workspace,
    base: &Oid,
    checked: &mut Checked,
) -> Result<()> {
    let (Some(failure), Some(run)) = (&mut checked.failure, checked.runs.last()) else {
        return Ok(());
    };
    workspace.reset(base, None).await.map_err(StepError::blame_setup)?;
    let (checks, mut on_base) = (&[Check::parse(&run.command)], Checked::default());
    let request =
        CheckRequest { checks, commit: Some(base), label: "check on the base", retry: false };
    workspace.run_checks(request, &mut on_base).await?;
    if on_base.could_not_start && checked.could_not_start {
        workspace.forget_setup().await?;
        return Err(StepError::CheckCannotStart(failure.clone()));
    }
    if on_base.failure.is_some() {
        failure.message += "; it failed on the base too, before this task's work";
    }
    Ok(())
}
