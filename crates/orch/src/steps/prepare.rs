//! Before a turn: a clean workspace, the checks as they stand, and the files so far.

use std::path::PathBuf;

use ralph_git::Edit;
use ralph_model::text::list;
use ralph_model::{Candidate, Category, Oid, TaskRecord, TurnSite};

use super::blame_environment;
use super::goal::{Shelf, record, rewrite_dir};
use super::guard::Protected;
use crate::checks::{Check, Checked};
use crate::context::Job;
use crate::files::{blocking, copy_into, sha256};
use crate::setback::Setback;
use crate::workspace::Workspace;

pub(crate) struct Assignment {
    pub(crate) task: TaskRecord,
    /// The commit to work on; `None` in place.
    pub(crate) tip: Option<Oid>,
    pub(crate) protect: Vec<String>,
}

pub(crate) enum Prepared {
    /// The checks came first and passed, on this commit unless in place, so there is nothing to do.
    Passed(Checked, Option<Oid>),
    /// The workspace is ready for a turn. `before` is how the checks went, if they ran.
    Ready { workspace: Box<Workspace>, site: TurnSite, before: Option<Checked> },
}

pub(crate) async fn prepare(
    job: Job,
    mut workspace: Workspace,
    assignment: Assignment,
) -> Result<Prepared, Setback> {
    let Assignment { task, tip, protect } = &assignment;
    job.leash.doing("preparing its workspace");
    let mut littered = false;
    if let Some(tip) = tip {
        littered = workspace.reset(&job, tip, None).await.map_err(blame_environment)?;
    } else {
        require_restored(&job, task, &Protected::new(protect)).await?;
    }
    let before = check_before(&job, &workspace, task, tip.as_ref()).await?;
    let before = match before {
        Some(checked) if task.progress.check_first && checked.failure.is_none() => {
            return Ok(Prepared::Passed(checked, tip.clone()));
        }
        other => other,
    };

    let mut site = TurnSite { slot: workspace.number(), ..TurnSite::default() };
    let protected = Protected::new(protect);
    match tip {
        Some(tip) => {
            let mut tree = None;
            if let Some(work) = &task.progress.work {
                tree = Some(carry_over(&job, work, tip, &protected, &mut site).await?);
            }
            let ran_commands =
                before.is_some() && (task.progress.check_first || !task.spec.accept.is_empty());
            if tree.is_some() || ran_commands {
                littered = match workspace.reset(&job, tip, tree.as_ref()).await {
                    // The set-up passed on the tip, so these files broke it, and the agent can mend them.
                    Err(Setback::Failed(_)) if tree.is_some() => true,
                    other => other.map_err(blame_environment)?,
                };
            }
            let is_scaffolded = scaffold(&job, &workspace, task).await?;
            if give_reading(&job, &workspace).await? || littered || is_scaffolded {
                let given = workspace.worktree(&job.cx).await?.snapshot().await?.tree;
                site.overlay = Some((tree.unwrap_or_else(|| tip.clone()), given));
            }
            site.base = Some(tip.clone());
        }
        None => {
            scaffold(&job, &workspace, task).await?;
            if task.spec.duty.is_some() {
                site.fingerprint = keep_record(&job, &workspace).await?;
            }
            site.protected = protected.hashes(job.cx.checkout.clone()).await?;
            site.protected.retain(|path, _| !task.progress.created.contains(path));
            site.base = match &task.progress.work {
                Some(work) if !task.progress.files.is_empty() => Some(work.base.clone()),
                // What the user has changed since an idle turn is no evidence for the next.
                _ => snapshot_in_place(&job, &workspace).await?,
            };
        }
    }
    verify_inputs(task, workspace.dir(&job.cx)).await?;
    Ok(Prepared::Ready { workspace: workspace.into(), site, before })
}

/// In place: fails while a protected file is still as an earlier attempt spoiled it.
async fn require_restored(
    job: &Job,
    task: &TaskRecord,
    protected: &Protected,
) -> Result<(), Setback> {
    if task.progress.spoiled.is_empty() {
        return Ok(());
    }
    let now = protected.hashes(job.cx.checkout.clone()).await?;
    let spoiled = task.progress.spoiled.iter();
    let left =
        spoiled.filter(|(path, hash)| protected.covers(path) && now.get(*path) == hash.as_ref());
    match list(left.map(|(path, _)| path)) {
        left if left.is_empty() => Ok(()),
        left => Err(Setback::failed(
            Category::Tampered,
            format!(
                "what an agent did to the protected {left} is still there; restore that, or drop the `protect`"
            ),
        )),
    }
}

/// Gives a round the files of its record that it lacks. Returns whether there were any.
async fn scaffold(job: &Job, workspace: &Workspace, task: &TaskRecord) -> Result<bool, Setback> {
    let Some(terms) = job.cx.terms().filter(|_| task.spec.duty.is_some()) else { return Ok(false) };
    // After a crash, a report that lies there is taken for this round's.
    workspace.clear_outbox(&job.cx).await?;
    let dir = workspace.dir(&job.cx);
    let rewrites = record::scaffold(&job.cx, Shelf::Dir(&dir), terms).await?;
    let is_any = !rewrites.is_empty();
    rewrite_dir(&dir, rewrites).await.map(|()| is_any)
}

/// In place: copies a loop's record aside. Outside git, it also gives the project's fingerprint.
async fn keep_record(job: &Job, workspace: &Workspace) -> Result<Option<u64>, Setback> {
    let (cx, kept) = (job.cx.clone(), workspace.private(&job.cx));
    let keep = move || {
        copy_into(&cx.checkout, &kept, cx.record())?;
        cx.repo
            .is_none()
            .then(|| record::fingerprint(&cx.checkout, cx.record(), cx.goal_kind()))
            .transpose()
    };
    Ok(blocking(keep).await?)
}

/// The tree of the user's files as they are now; `None` outside git.
pub(super) async fn snapshot_in_place(
    job: &Job,
    workspace: &Workspace,
) -> Result<Option<Oid>, Setback> {
    let Some(repo) = &job.cx.repo else { return Ok(None) };
    let private = workspace.private(&job.cx);
    let index = private.join("index");
    blocking(move || std::fs::create_dir_all(private)).await?;
    Ok(Some(repo.snapshot_checkout(&index).await?))
}

async fn check_before(
    job: &Job,
    workspace: &Workspace,
    task: &TaskRecord,
    tip: Option<&Oid>,
) -> Result<Option<Checked>, Setback> {
    let settings = job.cx.settings();
    let mut checks = Check::of(&task.spec);
    if task.progress.check_first {
        checks.extend(
            Check::commands(&settings.checks)
                .into_iter()
                .filter(|it| !Check::of(&task.spec).contains(it)),
        );
    } else if !settings.precheck || task.progress.failed_before.is_some() {
        checks.clear();
    }
    if checks.is_empty() {
        return Ok(None);
    }
    let label = if task.progress.check_first { "check" } else { "check before the work" };
    let mut checker = workspace.checker(job, tip, label);
    if !task.progress.check_first {
        // It is expected to fail.
        checker.retries = 0;
    }
    checker.run(&checks).await.map(Some)
}

/// The tree of `work` on `tip`, with any conflict's markers in place and protected files put back.
async fn carry_over(
    job: &Job,
    work: &Candidate,
    tip: &Oid,
    protected: &Protected,
    site: &mut TurnSite,
) -> Result<Oid, Setback> {
    let repo = job.cx.repo()?;
    let merged = repo.merge(&work.base, tip, &work.commit).await?;
    let is_given =
        |path: &PathBuf| work.conflicted.iter().any(|it| path.as_os_str() == it.as_str());
    let changes = repo.changes(tip, &merged.tree).await?;
    let restored: Vec<&PathBuf> = (changes.iter())
        .filter(|it| {
            job.cx.is_ledger(&it.path) || protected.is_broken_by(it) && !is_given(&it.path)
        })
        .map(|change| &change.path)
        .collect();
    let fresh = merged.conflicts.iter().filter(|path| !restored.contains(path) && !is_given(path));
    site.conflicted = fresh.map(|path| path.to_string_lossy().into_owned()).collect();
    site.conflicted.extend_from_slice(&work.conflicted);
    let edits: Vec<Edit> =
        restored.into_iter().map(|path| Edit::Take(path.clone(), tip.clone())).collect();
    Ok(repo.edit_tree(&merged.tree, &edits).await?)
}

/// Copies in the untracked files that workers are to read. Returns whether there were any.
pub(super) async fn give_reading(job: &Job, workspace: &Workspace) -> Result<bool, Setback> {
    let setup = job.cx.plan.setup.clone();
    if setup.reading.is_empty() {
        return Ok(false);
    }
    let (checkout, dir) = (job.cx.checkout.clone(), workspace.dir(&job.cx));
    blocking(move || {
        let due = |path: &&PathBuf| checkout.join(path).is_file() && !dir.join(path).exists();
        setup.reading.iter().filter(due).try_for_each(|path| copy_into(&checkout, &dir, path))
    })
    .await?;
    Ok(true)
}

async fn verify_inputs(task: &TaskRecord, dir: PathBuf) -> Result<(), Setback> {
    for input in &task.spec.inputs {
        let Some(expected) = &input.sha256 else { continue };
        let path = dir.join(&input.path);
        let found = match blocking(move || Ok(sha256(&path))).await? {
            Some(hash) if hash.eq_ignore_ascii_case(expected) => continue,
            // The task itself may have changed its input since it was found right.
            _ if task.progress.work.is_some() => continue,
            Some(hash) => format!("has the sha256 {hash}, and not {expected}"),
            None => "is missing".into(),
        };
        return Err(Setback::failed(
            Category::SetupFailed,
            format!("the input `{}` {found}", input.path),
        ));
    }
    Ok(())
}
