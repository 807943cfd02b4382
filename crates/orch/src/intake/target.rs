//! Choosing between a branch and work in place.

use ralph_model::{PlanRecord, PlanSetup, Refusal, SignoffMode, WorkspaceMode};

use super::branch::{self, refuse};
use super::{Findings, History, checkout, python};

/// `earlier` is the run that this one goes on from.
pub(super) async fn resolve_setup(
    findings: &mut Findings<'_>,
    slug: &str,
    history: &History,
    earlier: Option<&PlanRecord>,
) -> Result<(), Refusal> {
    refuse_fresh_over_others(findings, history)?;
    if let (Some(repo), Some(remote)) = (&findings.caller.repo, &findings.submission.remote) {
        let start = super::forge::resolve_setup(findings, repo, remote, history).await?;
        // Nothing of the checkout's but what the set-up needs: an issue could name any of its files.
        let status = repo.status().await.map_err(refuse)?;
        python::resolve_setup(findings, &status).await;
        return checkout::inspect_workspace(findings, repo, &start, &status).await;
    }
    match &findings.caller.repo {
        Some(repo)
            if findings.submission.settings.workspace.mode != Some(WorkspaceMode::InPlace) =>
        {
            let head = branch::resolve_setup(findings, repo, slug, history).await?;
            checkout::inspect(findings, repo, &head).await
        }
        _ => branch::resolve_setup_in_place(findings, earlier),
    }
}

/// The new work would be pushed over theirs.
fn refuse_fresh_over_others(findings: &Findings<'_>, history: &History) -> Result<(), Refusal> {
    let (submission, Some((earlier, _))) = (findings.submission, &history.earlier) else {
        return Ok(());
    };
    let branch = earlier.setup.branch.as_deref().unwrap_or_default();
    let starts_over = submission.fresh
        && submission.handover.is_none()
        && submission.branch.as_deref().is_none_or(|it| it == branch);
    if starts_over && earlier.progress.has_others_commits {
        return Err(Refusal::invalid(format!(
            "others may have pushed to {branch}, and --fresh would overwrite that"
        ))
        .hint("go on without it, or start again on another branch"));
    }
    Ok(())
}

/// The same for new settings of a stored plan, which keeps the choice that it has.
pub(super) async fn revise_setup(
    findings: &mut Findings<'_>,
    old: &PlanSetup,
) -> Result<(), Refusal> {
    let (Some(repo), Some(_)) = (&findings.caller.repo, &old.branch) else { return Ok(()) };
    branch::resolve_delivery(findings, repo).await?;
    // Otherwise an inferred set-up stays, whatever has become of the checkout.
    let (new, old) = (&findings.submission.settings, &old.settings);
    let has_moved = new.executor.is_remote() != old.executor.is_remote();
    if has_moved || new.workspace != old.workspace {
        let head = branch::start(&findings.setup, repo).await?;
        let status = repo.status().await.map_err(refuse)?;
        if has_moved {
            python::resolve_setup(findings, &status).await;
        }
        checkout::inspect_workspace(findings, repo, &head, &status).await?;
    }
    Ok(())
}

/// In place, work would be in the user's files before they had read it.
pub(super) fn refuse_signoff_in_place(findings: &Findings<'_>) -> Result<(), Refusal> {
    let hint = match findings.due().find(|task| task.spec.signoff) {
        _ if findings.setup.branch.is_some() => return Ok(()),
        Some(task) => format!("take `[signoff]` off {}", task.spec.id),
        None if findings.setup.settings.signoff != SignoffMode::Off => {
            "use --set signoff=off".into()
        }
        None => return Ok(()),
    };
    Err(Refusal::invalid("sign-off needs a branch to keep work on, and in place there is none")
        .hint(format!("run in a git repository without --in-place, or {hint}")))
}
