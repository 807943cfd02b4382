//! Checking a task's work on exactly the tree that is to land, and moving the plan's branch.

use ralph_git::Purpose;
use ralph_model::text::{list, one_line};
use ralph_model::{Candidate, Category, Duty, Failure, Oid, Task, TaskRecord};

use super::collect::tampered;
use super::goal::record::Entry;
use super::goal::{Shelf, rewrite_tree};
use super::guard::Protected;
use super::ledger::Ledger;
use super::{blame_environment, rule_out_full_disk, with_last_words};
use crate::checks::{Check, Checked};
use crate::context::{Context, Job, Signal};
use crate::failpoint;
use crate::layout::branch_ref;
use crate::setback::Setback;
use crate::workspace::{Workspace, setup};

/// A candidate, and the commit to try it on.
pub(crate) struct Stack {
    /// The task as it will be once it has landed.
    pub(crate) task: TaskRecord,
    pub(crate) discoveries: Vec<Task>,
    /// What it adds to its loop's record.
    pub(crate) entry: Option<Entry>,
    pub(crate) work: Candidate,
    pub(crate) onto: Oid,
    /// Its checks have passed on `work` as it stands.
    pub(crate) passed: bool,
    pub(crate) protect: Vec<String>,
}

/// Makes the commit that would land, tells the queue of it, and checks it. `None` says that its
/// checks had passed on that very tree already.
pub(crate) async fn try_on(
    job: Job,
    mut workspace: Workspace,
    stack: Stack,
) -> Result<Option<Checked>, Setback> {
    let Stack { task, discoveries, entry, work, onto, passed, protect } = stack;
    let (cx, repo) = (&*job.cx, job.cx.repo()?);
    let merged = repo.merge(&work.base, &onto, &work.commit).await?;
    if !merged.conflicts.is_empty() {
        let paths = list(merged.conflicts.iter().map(|path| path.display()));
        let message = format!("it conflicts with what has landed, in {paths}");
        job.leash.log.heading(&message).await;
        return Ok(Some(Checked::failed(Failure::new(Category::Conflict, message))));
    }
    if work.base != onto && !protect.is_empty() && !task.progress.by_hand {
        // The merge follows renames, so it can carry an edit into a path that was never touched.
        let (own, protected) =
            (repo.changes(&work.base, &work.commit).await?, Protected::new(&protect));
        let mut carried = repo.changes(&onto, &merged.tree).await?;
        carried
            .retain(|it| protected.is_broken_by(it) && own.iter().all(|own| own.path != it.path));
        if let Some(failure) =
            tampered(carried.iter().map(|it| it.path.display().to_string()).collect())
        {
            return Ok(Some(Checked::failed(failure)));
        }
    }
    let title = entry.as_ref().map_or_else(|| task.spec.title.clone(), Entry::title);
    let (spec, message) = (task.spec.clone(), message(cx, &task, &title));
    let mut tree =
        Ledger { done: vec![task], discoveries, open: Vec::new() }.in_tree(cx, merged.tree).await?;
    if let Some(entry) = entry {
        tree = rewrite_tree(cx, &tree, entry.rewrites(cx, Shelf::Tree(&tree)).await?).await?;
    }
    let commit = if tree == repo.tree_of(&onto).await? {
        onto.clone()
    } else {
        repo.commit(&tree, Some(&onto), &message, Purpose::Landing).await?
    };
    job.leash.signal(Signal::Stacked(commit.clone()));
    // An audit adds only to the record, and lands whatever its checks found.
    if matches!(spec.duty, Some(Duty::Audit(_)))
        || passed && tree == repo.tree_of(&work.commit).await?
    {
        return Ok(None);
    }
    check(&job, &mut workspace, &spec, Some((&onto, &commit))).await.map(Some)
}

/// Runs a task's own checks and the project's, on a commit that follows a base, or else in place.
pub(crate) async fn check(
    job: &Job,
    workspace: &mut Workspace,
    task: &Task,
    commits: Option<(&Oid, &Oid)>,
) -> Result<Checked, Setback> {
    let own = Check::of(task);
    let mut project = Check::commands(&job.cx.settings().checks);
    project.retain(|check| !own.contains(check));
    let mut checked = Checked::default();
    let mut is_project = false;
    // Each list gets a clean tree, so that a project check never passes on what a task's wrote.
    for (checks, of_project) in [(own, false), (project, true)] {
        if checks.is_empty() || checked.failure.is_some() {
            continue;
        }
        let runs_command = checks.iter().any(Check::runs);
        if let Some((base, commit)) = commits.filter(|_| runs_command)
            && let Some(failure) = reset(job, workspace, base, commit).await?
        {
            return Ok(Checked::failed(failure));
        }
        let checker = workspace.checker(job, commits.map(|(_, commit)| commit), "check");
        checker.continue_with(&checks, &mut checked).await?;
        is_project = of_project;
    }
    if checked.failure.is_some() {
        rule_out_full_disk(job)?;
    }
    if let Some((base, _)) = commits.filter(|_| is_project) {
        compare_with_base(job, workspace, base, &mut checked).await?;
    }
    Ok(checked)
}

/// Resets to `commit`. A set-up that fails there is the task's failure, if it passes on `base`.
async fn reset(
    job: &Job,
    workspace: &mut Workspace,
    base: &Oid,
    commit: &Oid,
) -> Result<Option<Failure>, Setback> {
    match workspace.reset(job, commit, None).await {
        Err(Setback::Failed(mut failure)) => {
            workspace.reset(job, base, None).await.map_err(blame_environment)?;
            failure.category = Category::CheckFailed;
            Ok(Some(failure))
        }
        other => other.map(|_| None),
    }
}

/// Tries a project check that failed on the base too, and says so if it fails there as well.
async fn compare_with_base(
    job: &Job,
    workspace: &mut Workspace,
    base: &Oid,
    checked: &mut Checked,
) -> Result<(), Setback> {
    let (Some(failure), Some(run)) = (&mut checked.failure, checked.runs.last()) else {
        return Ok(());
    };
    workspace.reset(job, base, None).await.map_err(blame_environment)?;
    let mut checker = workspace.checker(job, Some(base), "check on the base");
    checker.retries = 0;
    let on_base = checker.run(&[Check::parse(&run.command)]).await?;
    if on_base.unstartable && checked.unstartable {
        setup::forget(&job.cx, workspace).await?;
        return Err(Setback::environment(format!(
            "{}, and cannot start on the base either; mend the check, or give a --setup that installs what it needs",
            with_last_words(failure)
        )));
    }
    if on_base.failure.is_some() {
        failure.message += "; it failed on the base too, before this task's work";
    }
    Ok(())
}

/// Moves the plan's branch, and lets go of the refs that kept the work which is now on it.
pub(crate) async fn advance_branch(
    job: Job,
    from: Oid,
    to: Oid,
    kept: Vec<(String, Oid)>,
) -> Result<bool, Setback> {
    job.leash.go_on()?;
    if !move_branch(&job.cx, Some(&from), &to).await? {
        return Ok(false);
    }
    for (name, commit) in kept {
        job.cx.repo()?.swap_ref(&name, Some(&commit), None).await?;
    }
    Ok(true)
}

/// Returns false if the branch was not at `from`.
pub(super) async fn move_branch(
    cx: &Context,
    from: Option<&Oid>,
    to: &Oid,
) -> Result<bool, Setback> {
    if from == Some(to) {
        return Ok(true);
    }
    require_unused_branch(cx).await?;
    failpoint::pass("before the branch moves");
    let moved = cx.repo()?.swap_ref(&branch_ref(cx.branch()), from, Some(to)).await?;
    failpoint::pass("after the branch moves");
    Ok(moved)
}

pub(super) async fn require_unused_branch(cx: &Context) -> Result<(), Setback> {
    let Some(place) = cx.repo()?.checked_out_at(cx.branch()).await? else { return Ok(()) };
    let (branch, place) = (cx.branch(), place.display());
    Err(Setback::undeliverable(format!(
        "{branch} is checked out in {place}; switch away from it there"
    )))
}

fn message(cx: &Context, task: &TaskRecord, title: &str) -> String {
    let (spec, progress) = (&task.spec, &task.progress);
    let attempt = progress.attempts.last().cloned().unwrap_or_default();
    let provider = attempt.provider.as_deref().unwrap_or("none");
    let grade = progress.grade.map(|grade| grade.as_str()).unwrap_or_default();
    let id = one_line(&spec.id, 500);
    let tokens = [
        ("title", title),
        ("id", &id),
        ("plan", &cx.plan.slug),
        ("provider", provider),
        ("grade", grade),
    ];
    let template = cx.settings().commit.template.replace('{', "{{").replace('}', "}}");
    let subject =
        Some(one_line(&crate::prompt::fill(&template, &tokens), 200)).filter(|it| !it.is_empty());
    // Nothing that an agent says may pass for one of our trailers, or end the message early.
    let summary = Some(one_line(&progress.report.summary, 1000));
    let body =
        summary.filter(|it| !it.is_empty() && !it.contains("Ralph-") && !it.starts_with("---"));
    format!(
        "{}\n\n{}Ralph-Plan: {}\nRalph-Task: {id}\nRalph-Provider: {provider}\nRalph-Grade: {grade}\nRalph-Attempt: {}\n",
        subject.as_ref().unwrap_or(&id),
        body.map(|body| body + "\n\n").unwrap_or_default(),
        cx.plan.slug,
        attempt.id,
    )
}
