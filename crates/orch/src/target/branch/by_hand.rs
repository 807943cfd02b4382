//! Work that the user has finished by hand.

use ralph_git::{Authored, CommitPurpose, Repo};
use ralph_model::text::list;
use ralph_model::{Candidate, Category, PlanRecord, TaskRecord};

use crate::error::{Result, StepError};
use crate::layout::{attempt_ref, branch_ref};
use crate::source::plan_file;
use crate::state::AttemptId;
use crate::target::guard::{leftover_markers, paths_of};
use crate::target::is_attempt_message;

/// The user's `revision` as a task's work, with the files that it changes. `protect` binds agents,
/// and not the user, who may have had to fix a test.
pub(crate) async fn candidate(
    repo: &Repo,
    plan: &PlanRecord,
    task: &TaskRecord,
    revision: &str,
) -> Result<(Candidate, String)> {
    let invalid = |why: String| StepError::failed(Category::SetupFailed, why);
    let commit = repo.resolve(revision).await?.ok_or_else(|| {
        invalid(format!("`{revision}` names no commit; give a branch, a tag or a commit's hash"))
    })?;
    let tip = plan
        .progress
        .tip
        .as_ref()
        .ok_or_else(|| invalid(format!("{} has not been run yet", plan.slug)))?;
    let common = repo.merge_base(tip, &commit).await?;
    let mut base = common
        .ok_or_else(|| invalid(format!("`{revision}` shares no history with the plan's branch")))?;
    // A replay may have rewritten the commit that the attempt was taken from.
    if let Some(taken) = task.progress.work.as_ref().map(|work| &work.base)
        && repo.is_ancestor(&base, taken).await?
        && repo.is_ancestor(taken, &commit).await?
    {
        base = taken.clone();
    }

    let target = match &plan.setup.target {
        Some(target) => repo.resolve(&branch_ref(target)).await?,
        None => None,
    };
    let others: Vec<_> = [tip, &base].into_iter().chain(&target).collect();
    let message =
        joined(repo.authored(&others, &commit).await?).unwrap_or_else(|| no_message(task).into());

    // The user may have merged their own branch in, and that is not this task's work.
    if let Some(target) = &target
        && let Some(theirs) = repo.merge_base(target, &commit).await?
        && let Some(fork) = repo.merge_base(&base, &theirs).await?.filter(|fork| *fork != theirs)
    {
        let both = repo.merge(&fork, &base, &theirs).await?;
        if both.conflicts.is_empty() {
            base = repo
                .commit(&both.tree, Some(&base), "With the target", CommitPurpose::Scratch)
                .await?;
        }
    }

    let tree = plan_file::revert(repo, plan, &base, &commit).await?;
    let changes = repo.changes(&base, &tree).await?;
    let marked = leftover_markers(repo, &base, &tree, &changes).await?;
    if !marked.is_empty() {
        return Err(invalid(format!("`{revision}` has conflict markers left in {}", list(marked))));
    }
    let commit = repo.commit(&tree, Some(&base), message, CommitPurpose::Scratch).await?;
    let last = AttemptId::last_of(task);
    repo.set_ref(&attempt_ref(&plan.id, AttemptId { number: last.number + 1, ..last }), &commit)
        .await?;
    Ok((Candidate { base, commit, conflicted: Vec::new() }, list(paths_of::<Vec<_>>(&changes))))
}

/// Who wrote `work`, which [`candidate`] has made, and what they said of it.
pub(super) async fn written(
    repo: &Repo,
    task: &TaskRecord,
    work: &Candidate,
) -> Result<Option<Authored>> {
    let own = repo.authored(&[&work.base], &work.commit).await?.pop();
    Ok(own.filter(|it| it.message.trim_end() != no_message(task)))
}

fn no_message(task: &TaskRecord) -> String {
    format!("{}, by hand", task.spec.id)
}

/// The user's commits as one, as a squash makes it. Ralph's saved attempts among them say nothing.
fn joined(mut commits: Vec<Authored>) -> Option<Authored> {
    commits.retain(|it| !is_attempt_message(&it.message) && !it.message.trim().is_empty());
    let own_lines = |it: &Authored| {
        let lines = it.message.lines().filter(|line| !line.starts_with("Ralph-"));
        lines.collect::<Vec<_>>().join("\n").trim_end().to_owned()
    };
    let message = commits.iter().map(own_lines).collect::<Vec<_>>().join("\n\n");
    Some(Authored { author: commits.first()?.author.clone(), message })
}
