//! After a turn in a worktree: save its files under a ref, and guard them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ralph_git::{Change, CommitPurpose, Edit, RefusedFiles};
use ralph_model::text::{list, one_line};
use ralph_model::{Candidate, Category, Failure, Oid, TEAM_FILE};

use super::left_out;
use super::own_change::OwnWork;
use crate::context::{JobContext, PlanContext};
use crate::copies::is_copied;
use crate::error::{Result, StepError};
use crate::executor::Workspace;
use crate::layout::attempt_ref;
use crate::source::{self, FileSource};
use crate::state::{AttemptId, LEFT_OUT, SavedWork, SnapshotSpec};
use crate::target::guard::{self, Protected, is_document, leftover_markers, paths_of};
use crate::target::{attempt_message, ci_files};

pub(super) async fn snapshot(
    job: &JobContext,
    workspace: &mut dyn Workspace,
    spec: &SnapshotSpec,
) -> Result<SavedWork> {
    let (cx, repo) = (&*job.cx, job.cx.repo()?);
    let base = spec.baseline.base.as_ref().ok_or(StepError::NoCommit)?;
    if let Some(loss) = workspace.loss().await? {
        return Ok(lost(spec, loss));
    }
    let files = workspace.snapshot_work(&spec.task.spec).await?;

    let mut changes = repo.changes(base, &files.tree).await?;
    if changes.iter().any(|change| cx.plan.setup.lockfiles.contains(&change.path)) {
        // The agent may have installed from its new lockfile, whether or not that lands.
        workspace.forget_setup().await?;
    }
    let own = OwnWork::of(repo, workspace, &spec.task.spec, &files.tree).await?;
    if own.tree != files.tree {
        changes = repo.changes(base, &own.tree).await?;
    }
    let edits_team_file = changes.iter().any(|change| change.path == Path::new(TEAM_FILE));
    let tree = without_foreign_changes(cx, base, &own.tree, &changes, spec).await?;
    if tree != own.tree {
        changes = repo.changes(base, &tree).await?;
    }

    let mut work = Candidate { base: base.clone(), commit: base.clone(), conflicted: Vec::new() };
    if !changes.is_empty() {
        // This commit only keeps the files. The one that lands is made in `commit.rs`.
        work.commit =
            repo.commit(&tree, Some(base), attempt_message(job), CommitPurpose::Scratch).await?;
        repo.set_ref(&attempt_ref(&cx.plan.id, AttemptId::last_of(&spec.task)), &work.commit)
            .await?;
    }

    // A protected file that the turn was given with a conflict in it may be changed.
    let (protected, given) = (Protected::new(&spec.protect), &spec.baseline.conflicted);
    let violated: Vec<String> = paths_of(changes.iter().filter(|it| protected.is_violated_by(it)));
    let (allowed, mut violated): (Vec<_>, Vec<_>) =
        violated.into_iter().partition(|it| given.contains(it));
    violated.extend(ci_files::violations(&cx.plan, &spec.task, &changes));
    violated.sort();
    violated.dedup();
    let mut failure = guard::tampered(&violated);
    if let Some(refused) = &files.refused {
        failure.get_or_insert(keep_refused(job, base, refused, spec).await?);
    }
    if !given.is_empty() {
        let marked = leftover_markers(repo, base, &tree, &changes).await?;
        if !marked.is_empty() {
            let message = format!("conflict markers are left in {}", list(&marked));
            failure.get_or_insert(Failure::new(Category::Conflict, message));
        }
        // The next turn may change these even if they are protected. So an agent must not be able
        // to add a protected file by writing a marker into it.
        let open = marked.into_iter().filter(|path| !violated.contains(path)).chain(allowed);
        work.conflicted = open.collect::<BTreeSet<_>>().into_iter().collect();
    }
    // Ralph's own files and the copied ones have been put back, conflicts and all.
    let mut conflicts = own.conflicts;
    conflicts.retain(|path| !never_lands(cx, Path::new(path)) && !violated.contains(path));
    if !conflicts.is_empty() {
        let message = format!(
            "it made its change on another commit than the one it was given, and that change \
             conflicts with the given one in {}",
            list(&conflicts)
        );
        failure.get_or_insert(Failure::new(Category::Conflict, message));
        conflicts.retain(|path| !work.conflicted.contains(path));
        work.conflicted.extend(conflicts);
    }
    let by_any = Protected::new(&spec.protected_by_any);
    let mut remarks = guard::remarks(repo, (base, &tree), &changes, &by_any).await?;
    remarks.extend(own.remark);
    remarks.extend(left_out::remarks(cx, &files.left_out));
    remarks.extend(files.warnings);
    remarks.extend(
        edits_team_file
            .then(|| format!("{LEFT_OUT} its change to {TEAM_FILE}, which only you may change")),
    );
    let source = source::of_task(&spec.task.spec);
    Ok(SavedWork {
        work: Some(work),
        changed: paths_of(&changes),
        remarks,
        made_progress: changes.iter().any(|change| source.is_progress(&cx.plan, &change.path)),
        failure,
        ..SavedWork::default()
    })
}

/// The result of a turn whose files are not in its workspace. That is not the agent deleting every
/// file. The earlier work is kept, but does not go to its checks, since the guard may have refused it.
pub(super) fn lost(spec: &SnapshotSpec, why: String) -> SavedWork {
    let failure = (!spec.interrupted).then(|| Failure::new(Category::AgentError, why));
    SavedWork { work: spec.task.progress.work.clone(), failure, ..SavedWork::default() }
}

/// Keeps the files that git would not take, byte for byte, under a ref of their own.
async fn keep_refused(
    job: &JobContext,
    base: &Oid,
    refused: &RefusedFiles,
    spec: &SnapshotSpec,
) -> Result<Failure> {
    let repo = job.cx.repo()?;
    let name = attempt_ref(&job.cx.plan.id, AttemptId::last_of(&spec.task)) + "-refused";
    let commit = repo
        .commit(&refused.tree, Some(base), attempt_message(job), CommitPurpose::Scratch)
        .await?;
    repo.set_ref(&name, &commit).await?;
    let message = format!(
        "git refuses {} ({}); the rest of the work is kept, and `git show {name}` has that too",
        list(refused.paths.iter().map(|path| path.display())),
        one_line(&refused.why, 400),
    );
    Ok(Failure::new(Category::AgentError, message))
}

/// `tree`, without what Ralph added for the turn, and without changes to files that never land.
async fn without_foreign_changes(
    cx: &PlanContext,
    base: &Oid,
    tree: &Oid,
    changes: &[Change],
    spec: &SnapshotSpec,
) -> Result<Oid> {
    let mut edits = undo_overlay(cx, tree, spec).await?;
    let paths = changes.iter().map(|change| &change.path).filter(|path| never_lands(cx, path));
    edits.extend(paths.map(|path| Edit::CopyFrom(path.clone(), base.clone())));
    let tree =
        if edits.is_empty() { tree.clone() } else { cx.repo()?.edit_tree(tree, &edits).await? };
    let (before, after) = (FileSource::Tree(base), FileSource::Tree(&tree));
    let source = source::of_task(&spec.task.spec);
    let edits = source.guard(cx, before, after, &spec.task.progress.report).await?;
    source::edit_tree(cx, tree, edits).await
}

fn never_lands(cx: &PlanContext, path: &Path) -> bool {
    source::is_ralphs(cx, path) || is_copied(cx, path) || path == Path::new(TEAM_FILE)
}

/// Removes the files that Ralph added for the turn, unless the agent's edit made one its work. An
/// edit to a document that was only given to read does not, unless the task names that document.
async fn undo_overlay(cx: &PlanContext, tree: &Oid, spec: &SnapshotSpec) -> Result<Vec<Edit>> {
    let Some((checked_out, given)) = &spec.baseline.overlay else { return Ok(Vec::new()) };
    let (repo, task) = (cx.repo()?, &spec.task.spec);
    let edited = repo.changes(given, tree).await?;
    let is_named = |path: &Path| {
        let mut texts = task.accept.iter().chain(&task.accept_files).chain(&task.outputs);
        texts.any(|text| text.contains(&*path.to_string_lossy()))
    };
    let is_work = |path: &PathBuf| {
        let is_shared = source::of_task(task).is_shared_with_worker(&cx.plan, path);
        edited.iter().any(|it| it.path == *path)
            && (!is_document(path) || is_named(path) || is_shared)
    };
    let added = repo.changes(checked_out, given).await?.into_iter().map(|change| change.path);
    Ok(added
        .filter(|path| !is_work(path))
        .map(|path| Edit::CopyFrom(path, checked_out.clone()))
        .collect())
}
