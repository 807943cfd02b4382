//! After a turn: keep whatever it left, and hold that against what it must not do.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use ralph_git::{Change, Edit, GitError, Purpose};
use ralph_model::text::list;
use ralph_model::{Candidate, Category, Failure, Oid, TaskRecord, TurnSite, WorkReport};

use super::goal::{Shelf, record, rewrite_dir, rewrite_tree};
use super::guard::{Protected, is_document, leftover_markers, remarks};
use super::prepare::snapshot_in_place;
use crate::context::{Context, Job};
use crate::files::{blocking, read_plain};
use crate::layout::attempt_ref;
use crate::report;
use crate::setback::Setback;
use crate::workspace::Workspace;
use crate::workspace::setup::{self, is_copied};

pub(crate) struct Harvest {
    pub(crate) task: TaskRecord,
    pub(crate) site: TurnSite,
    pub(crate) protect: Vec<String>,
    /// What any task of the plan protects.
    pub(crate) protected_by_any: Vec<String>,
    pub(crate) turn_failed: bool,
    /// A pause or a crash cut the turn short.
    pub(crate) interrupted: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Collected {
    /// `None` outside git.
    pub(crate) work: Option<Candidate>,
    /// The changed files in a few words; empty if there are none.
    pub(crate) files: String,
    pub(crate) remarks: Vec<String>,
    pub(crate) made_headway: bool,
    /// In place: the files that it has added under a protected path.
    pub(crate) created: Vec<String>,
    /// In place: the protected files that it has changed, as they are now.
    pub(crate) spoiled: BTreeMap<String, Option<String>>,
    /// The report that was sought and found.
    pub(crate) report: Option<WorkReport>,
    pub(crate) failure: Option<Failure>,
}

/// It heeds no call to stop, as it is what keeps the work. The workspace comes back for the same
/// reason: if this fails, the files are nowhere else.
pub(crate) async fn collect(
    job: Job,
    mut workspace: Workspace,
    mut harvest: Harvest,
) -> (Workspace, Result<Collected, Setback>) {
    let collect = async {
        if harvest.turn_failed {
            super::rule_out_full_disk(&job)?;
        }
        let mut report = None;
        // A round counts as over if its report was written.
        if harvest.interrupted && harvest.task.spec.duty.is_some() {
            let file = workspace.report_file(&job.cx);
            let text = blocking(move || Ok(read_plain(&file, report::LIMIT))).await?;
            report = text
                .and_then(|text| report::object(&job.cx.secrets.redact(&text)))
                .as_ref()
                .map(report::round);
            harvest.task.progress.report = report.clone().unwrap_or_default();
        }
        let collected = match &harvest.site.base {
            Some(base) if !job.cx.in_place() => {
                from_worktree(&job, &mut workspace, base, &harvest).await
            }
            base => in_place(&job, &workspace, base.as_ref(), &harvest).await,
        };
        Ok(Collected { report, ..collected? })
    };
    let collected = collect.await;
    (workspace, collected)
}

async fn from_worktree(
    job: &Job,
    workspace: &mut Workspace,
    base: &Oid,
    harvest: &Harvest,
) -> Result<Collected, Setback> {
    let (cx, repo) = (&*job.cx, job.cx.repo()?);
    let worktree = workspace.worktree(cx).await?;
    if worktree.is_new()
        && !worktree.path().read_dir().is_ok_and(|mut files| files.nth(1).is_some())
    {
        // The turn's worktree was removed under us, which is no wish to delete every file.
        // The earlier files stay, but may be ones that the guard refused, so they are not offered.
        let gone = || Failure::new(Category::AgentError, "its workspace was removed or emptied");
        let (work, failure) =
            (harvest.task.progress.work.clone(), (!harvest.interrupted).then(gone));
        return Ok(Collected { work, failure, ..Collected::default() });
    }
    let snapshot = match worktree.snapshot().await {
        Err(error) if !error.is_disk_full() && !matches!(error, GitError::TimedOut { .. }) => {
            let failure =
                Failure::new(Category::AgentError, format!("its files could not be read: {error}"));
            return Ok(Collected { failure: Some(failure), ..Collected::default() });
        }
        other => other?,
    };

    let mut tree = snapshot.tree;
    let mut changes = repo.changes(base, &tree).await?;
    if changes.iter().any(|change| cx.plan.setup.lockfiles.contains(&change.path)) {
        // It may have installed from that, whether or not its work lands.
        setup::forget(cx, workspace).await?;
    }
    let mut edits = overlay_edits(job, &tree, harvest).await?;
    let never_lands = |path: &&PathBuf| cx.is_ledger(path) || is_copied(cx, path);
    let paths = changes.iter().map(|change| &change.path);
    edits.extend(paths.filter(never_lands).map(|path| Edit::Take(path.clone(), base.clone())));
    if !edits.is_empty() {
        tree = repo.edit_tree(&tree, &edits).await?;
        changes = repo.changes(base, &tree).await?;
    }

    if harvest.task.spec.duty.is_some() {
        let report = &harvest.task.progress.report.round;
        let rewrites = record::guard(cx, Shelf::Tree(base), Shelf::Tree(&tree), report).await?;
        tree = rewrite_tree(cx, &tree, rewrites).await?;
        changes = repo.changes(base, &tree).await?;
    }

    let mut work = Candidate { base: base.clone(), commit: base.clone(), conflicted: Vec::new() };
    if !changes.is_empty() {
        let message = format!("Attempt {} at {}", job.attempt, job.task);
        work.commit = repo.commit(&tree, Some(base), &message, Purpose::Scratch).await?;
        repo.set_ref(&attempt_ref(&cx.plan.id, harvest.task.key, job.attempt), &work.commit)
            .await?;
    }

    let protected = Protected::new(&harvest.protect);
    let given =
        |path: &Path| harvest.site.conflicted.iter().any(|it| path.as_os_str() == it.as_str());
    let broken = changes.iter().filter(|it| protected.is_broken_by(it) && !given(&it.path));
    let broken: Vec<String> = broken.map(|change| change.path.display().to_string()).collect();
    let mut failure = tampered(broken.clone());
    if !harvest.site.conflicted.is_empty() {
        let marked = leftover_markers(repo, base, &tree, &changes).await?;
        if !marked.is_empty() {
            let message = format!("conflict markers are left in {}", list(&marked));
            failure.get_or_insert(Failure::new(Category::Conflict, message));
        }
        // The next turn may change these. So a marker must not open a protected file, and a
        // resolution must not close one that the conflict opened.
        let opened = changes.iter().filter(|it| protected.is_broken_by(it) && given(&it.path));
        let opened = opened.map(|change| change.path.to_string_lossy().into_owned());
        let open = marked.into_iter().filter(|path| !broken.contains(path)).chain(opened);
        work.conflicted = open.collect::<BTreeSet<_>>().into_iter().collect();
    }
    let mut remarks =
        remarks(repo, (base, &tree), &changes, &Protected::new(&harvest.protected_by_any)).await?;
    remarks.extend(snapshot.left_out);
    let (files, made_headway) = (describe(&changes), is_headway(cx, &changes));
    Ok(Collected {
        work: Some(work),
        files,
        remarks,
        made_headway,
        failure,
        ..Collected::default()
    })
}

/// Takes out again what was put in the workspace for this turn, unless the turn made it its own.
async fn overlay_edits(job: &Job, tree: &Oid, harvest: &Harvest) -> Result<Vec<Edit>, Setback> {
    let Some((meant, given)) = &harvest.site.overlay else { return Ok(Vec::new()) };
    let (repo, spec) = (job.cx.repo()?, &harvest.task.spec);
    let touched = repo.changes(given, tree).await?;
    let is_product = |path: &Path| {
        let name = path.to_string_lossy();
        spec.accept
            .iter()
            .chain(&spec.accept_files)
            .chain(&spec.outputs)
            .any(|it| it.contains(&*name))
    };
    let is_own = |path: &PathBuf| {
        touched.iter().any(|it| it.path == *path)
            && (!is_document(path)
                || is_product(path)
                || spec.duty.is_some() && path.starts_with(job.cx.record()))
    };
    let overlaid = repo.changes(meant, given).await?.into_iter().map(|change| change.path);
    Ok(overlaid.filter(|path| !is_own(path)).map(|path| Edit::Take(path, meant.clone())).collect())
}

async fn in_place(
    job: &Job,
    workspace: &Workspace,
    base: Option<&Oid>,
    harvest: &Harvest,
) -> Result<Collected, Setback> {
    let (before, now) = (
        &harvest.site.protected,
        Protected::new(&harvest.protect).hashes(job.cx.checkout.clone()).await?,
    );
    let changed = before.iter().filter(|(path, hash)| now.get(*path) != Some(hash));
    let mut broken: Vec<String> = changed.map(|(path, _)| path.clone()).collect();
    broken.retain(|path| !job.cx.is_ledger(Path::new(path)));
    let spoiled = broken.iter().map(|path| (path.clone(), now.get(path).cloned())).collect();
    let created = now.into_keys().filter(|path| !before.contains_key(path)).collect();
    let mut failure = tampered(broken);
    failure.iter_mut().for_each(|it| it.message += "; restore that before you try again");
    let mut collected = Collected { failure, created, spoiled, ..Collected::default() };

    if harvest.task.spec.duty.is_some() {
        collected.made_headway =
            guard_record_in_place(job, workspace, harvest).await? != harvest.site.fingerprint;
    }
    if let (Some(base), Some(tree)) = (base, snapshot_in_place(job, workspace).await?) {
        let repo = job.cx.repo()?;
        let mut changes = repo.changes(base, &tree).await?;
        changes.retain(|change| !job.cx.is_ledger(&change.path));
        collected.files = describe(&changes);
        collected.made_headway = is_headway(&job.cx, &changes);
        changes.retain(|change| !collected.spoiled.contains_key(&*change.path.to_string_lossy()));
        collected.remarks =
            remarks(repo, (base, &tree), &changes, &Protected::new(&harvest.protected_by_any))
                .await?;
        collected.work =
            Some(Candidate { base: base.clone(), commit: tree, conflicted: Vec::new() });
    }
    Ok(collected)
}

/// The one thing that is restored in place is Ralph's own record. Outside git, it then gives the
/// project's fingerprint.
async fn guard_record_in_place(
    job: &Job,
    workspace: &Workspace,
    harvest: &Harvest,
) -> Result<Option<u64>, Setback> {
    let (cx, kept) = (job.cx.clone(), workspace.private(&job.cx));
    let (before, after) = (Shelf::Dir(&kept), Shelf::Dir(&cx.checkout));
    let mut rewrites =
        record::guard(&cx, before, after, &harvest.task.progress.report.round).await?;
    let own = cx.clone();
    rewrites.extend(
        blocking(move || Ok(record::restore_own(&kept, &own.checkout, own.record()))).await?,
    );
    rewrite_dir(&cx.checkout, rewrites).await?;
    let fingerprint = move || {
        cx.repo
            .is_none()
            .then(|| record::fingerprint(&cx.checkout, cx.record(), cx.goal_kind()))
            .transpose()
    };
    Ok(blocking(fingerprint).await?)
}

fn is_headway(cx: &Context, changes: &[Change]) -> bool {
    changes.iter().any(|change| record::is_headway(cx.record(), cx.goal_kind(), &change.path))
}

pub(super) fn tampered(paths: Vec<String>) -> Option<Failure> {
    let message = format!("it changed what is protected: {}", list(&paths));
    (!paths.is_empty()).then(|| Failure::new(Category::Tampered, message))
}

pub(crate) fn describe(changes: &[Change]) -> String {
    list(changes.iter().map(|change| change.path.display()))
}
