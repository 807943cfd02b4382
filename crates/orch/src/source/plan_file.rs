//! Done marks and `progress.txt`: applied to a file's current text, never merged.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use ralph_git::{Edit, Repo};
use ralph_model::text::one_line;
use ralph_model::{Mark, Oid, PlanRecord, ReadOptions, Task, TaskId, TaskRecord};

use crate::context::PlanContext;
use crate::error::Result;
use crate::files::{at, blocking, replace};
use crate::state::PlanFileEdits;

pub(crate) const PROGRESS_FILE: &str = "progress.txt";

/// Where the plan keeps `progress.txt`: relative to the checkout if it lies within.
pub(crate) fn progress_file(plan: &PlanRecord) -> Option<PathBuf> {
    let file = plan.file.as_ref()?;
    plan.setup.outline.keeps_progress.then(|| file.with_file_name(PROGRESS_FILE))
}

/// The plan's file and its `progress.txt`, as far as it has them in the checkout.
pub(crate) fn paths(plan: &PlanRecord) -> Vec<PathBuf> {
    let file = plan.setup.source.as_ref().and(plan.file.clone());
    file.into_iter().chain(progress_file(plan)).filter(|path| path.is_relative()).collect()
}

/// `tree`, with the edits to whichever of the two files the plan commits.
pub(crate) async fn edit_tree(cx: &PlanContext, changes: &PlanFileEdits, tree: Oid) -> Result<Oid> {
    let (setup, repo) = (&cx.plan.setup, cx.repo()?);
    let mut edits = Vec::new();
    if let (Some(file), Some(source)) = (&cx.plan.file, &setup.source)
        && setup.commits_marks
        && ralph_plan::has_marks(setup.outline.format)
    {
        let marked = repo
            .read(&tree, file)
            .await?
            .and_then(|old| with_marks(changes, &old, &source.options));
        edits.extend(marked.map(|new| Edit::Write(file.to_owned(), new)));
    }
    if let Some(file) = progress_file(&cx.plan)
        && setup.commits_progress
    {
        let old = repo.read(&tree, &file).await?.unwrap_or_default();
        edits.extend(with_progress(changes, old).map(|new| Edit::Write(file, new)));
    }
    if edits.is_empty() { Ok(tree) } else { Ok(repo.edit_tree(&tree, &edits).await?) }
}

/// Edits, in the user's checkout, whichever of the two files the plan does not commit. If the
/// checkout `has_work`, it also adds what the plan's commits did not bring.
///
/// Returns the mark that the plan's file there now has, for each of these tasks that is in it.
pub(crate) async fn edit_checkout(
    cx: &PlanContext,
    changes: PlanFileEdits,
    has_work: bool,
) -> Result<Vec<(TaskId, Mark)>> {
    let setup = cx.plan.setup.clone();
    let has_marks = ralph_plan::has_marks(setup.outline.format);
    let (Some(file), Some(source), true) = (&cx.plan.file, setup.source.clone(), has_marks) else {
        return Ok(Vec::new());
    };
    let file = cx.checkout.join(file);
    let progress_file = progress_file(&cx.plan).map(|it| cx.checkout.join(it));
    let write = move || {
        let Ok(mut bytes) = fs::read(&file) else { return Ok(Vec::new()) };
        if let Some(file) = progress_file
            && (has_work || !setup.commits_progress)
            && let Some(new) = with_progress(&changes, read_progress(&file)?)
        {
            replace(&file, &new)?;
        }
        let marked = with_marks(&changes, &bytes, &source.options);
        if let Some(new) = marked
            && (has_work || !setup.commits_marks)
        {
            replace(&file, &new)?;
            bytes = new;
        }
        let tasks = tasks_of(&bytes, &source.options);
        let ids = changes
            .done
            .iter()
            .map(|task| &task.spec.id)
            .chain(changes.discoveries.iter().map(|task| &task.id))
            .chain(&changes.rejected);
        Ok(ids.filter_map(|id| Some((id.clone(), tasks.get(id)?.mark))).collect())
    };
    Ok(blocking(write).await?)
}

/// `None` if nothing changes. A file that no longer reads as a plan is left as it is.
fn with_marks(changes: &PlanFileEdits, old: &[u8], options: &ReadOptions) -> Option<Vec<u8>> {
    let grown = ralph_plan::append(old, options, &changes.discoveries).ok().flatten();
    let tasks = tasks_of(grown.as_deref().unwrap_or(old), options);
    // The user may have reworded the task since, and the new words are not done.
    let is_same = |it: &&TaskRecord| {
        tasks
            .get(&it.spec.id)
            .is_some_and(|now| now.text.split_whitespace().eq(it.spec.text.split_whitespace()))
    };
    let ticks = changes.done.iter().filter(is_same).map(|task| (task.spec.id.clone(), true));
    let is_ticked = |id: &&TaskId| tasks.get(*id).is_some_and(|now| now.mark == Mark::Done);
    let unticks = changes.open.iter().chain(&changes.rejected).filter(is_ticked);
    let marks: Vec<_> = ticks.chain(unticks.map(|id| (id.clone(), false))).collect();
    ralph_plan::mark(grown.as_deref().unwrap_or(old), options, &marks).ok().flatten().or(grown)
}

/// `None` if every task has its entry.
fn with_progress(changes: &PlanFileEdits, mut bytes: Vec<u8>) -> Option<Vec<u8>> {
    let old = String::from_utf8_lossy(&bytes);
    let mut new = String::new();
    for TaskRecord { spec, progress, .. } in &changes.done {
        let Some(attempt) = progress.attempts.last().filter(|it| !old.contains(&it.id)) else {
            continue;
        };
        new += &format!("\n## {}: {}\n", spec.id, spec.title);
        let grade = progress.grade.map(|grade| grade.as_str()).unwrap_or_default();
        let when = attempt.started.strftime("%F");
        let fields = [
            ("Done", &progress.report.summary),
            ("Files", &progress.files),
            ("Learnt", &progress.report.handover),
            ("Grade", &format!("{grade} ({when}, attempt {})", attempt.id)),
        ];
        for (name, text) in fields.iter().filter(|(_, text)| !text.is_empty()) {
            new += &format!("- {name}: {}\n", one_line(text, 4000));
        }
    }
    let new = if old.is_empty() { new.trim_start() } else { &new };
    let new = if old.contains("\r\n") { new.replace('\n', "\r\n") } else { new.to_owned() };
    bytes.extend_from_slice(new.as_bytes());
    (!new.is_empty()).then_some(bytes)
}

/// Nothing if there is no such file yet. An agent may have left a link, and Ralph is not contained,
/// so one that leaves the plan's folder is an error.
fn read_progress(file: &Path) -> io::Result<Vec<u8>> {
    let real = match file.canonicalize() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        real => real.map_err(at(file))?,
    };
    let folder = file.parent().unwrap_or(file).canonicalize().map_err(at(file))?;
    if !real.starts_with(folder) || !real.is_file() {
        return Err(at(file)(io::Error::other(
            "it is no plain file in the plan's folder; remove it",
        )));
    }
    fs::read(real).map_err(at(file))
}

fn tasks_of(bytes: &[u8], options: &ReadOptions) -> HashMap<TaskId, Task> {
    let tasks = ralph_plan::read("", bytes, options).map(|reading| reading.plan.tasks);
    tasks.unwrap_or_default().into_iter().map(|task| (task.id.clone(), task)).collect()
}

/// Whether the task's box is ticked in `commit`; `None` if the plan commits no box for it.
pub(crate) async fn is_ticked(
    repo: &Repo,
    plan: &PlanRecord,
    commit: &Oid,
    task: &TaskId,
) -> Result<Option<bool>> {
    let setup = &plan.setup;
    let has_marks = setup.commits_marks && ralph_plan::has_marks(setup.outline.format);
    let (Some(file), Some(source), true) = (&plan.file, &setup.source, has_marks) else {
        return Ok(None);
    };
    let bytes = repo.read(commit, file).await?.unwrap_or_default();
    Ok(tasks_of(&bytes, &source.options).get(task).map(|task| task.mark == Mark::Done))
}

/// The tree of `commit`, with the plan's file and `progress.txt` as `base` has them.
pub(crate) async fn revert(
    repo: &Repo,
    plan: &PlanRecord,
    base: &Oid,
    commit: &Oid,
) -> Result<Oid> {
    let edits: Vec<Edit> =
        paths(plan).into_iter().map(|path| Edit::CopyFrom(path, base.clone())).collect();
    Ok(repo.edit_tree(&repo.tree_of(commit).await?, &edits).await?)
}
