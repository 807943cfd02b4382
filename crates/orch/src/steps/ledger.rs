//! Done marks and `progress.txt`: applied to a file's current text, never merged.

use std::collections::HashMap;
use std::path::Path;
use std::{fs, io};

use ralph_git::{Edit, Repo};
use ralph_model::text::one_line;
use ralph_model::{Mark, Oid, PlanRecord, ReadOptions, Task, TaskId, TaskRecord};

use crate::context::{Context, PROGRESS_FILE};
use crate::files::{at, blocking, replace};
use crate::setback::Setback;

/// What there is to write down.
#[derive(Clone, Default)]
pub(crate) struct Ledger {
    pub(crate) done: Vec<TaskRecord>,
    pub(crate) discoveries: Vec<Task>,
    /// In place: tasks that are not done, whatever an agent may have ticked.
    pub(crate) open: Vec<TaskId>,
}

impl Ledger {
    /// `tree`, with whichever of the two files the plan commits.
    pub(super) async fn in_tree(&self, cx: &Context, tree: Oid) -> Result<Oid, Setback> {
        let (setup, repo) = (&cx.plan.setup, cx.repo()?);
        let mut edits = Vec::new();
        if let Some((file, source)) = cx
            .plan_file()
            .zip(setup.source.as_ref())
            .filter(|_| setup.commits_marks && ralph_plan::has_marks(setup.outline.format))
        {
            let marked =
                repo.read(&tree, file).await?.and_then(|old| self.marked(&old, &source.options));
            edits.extend(marked.map(|new| Edit::Write(file.to_owned(), new)));
        }
        if let Some(file) = cx.progress_file().filter(|_| setup.commits_progress) {
            let old = repo.read(&tree, &file).await?.unwrap_or_default();
            edits.extend(self.progressed(old).map(|new| Edit::Write(file, new)));
        }
        if edits.is_empty() { Ok(tree) } else { Ok(repo.edit_tree(&tree, &edits).await?) }
    }

    /// Writes, in the user's checkout, whichever of the two files the plan does not commit; and if
    /// the checkout `has_work` on its branch, whatever that did not bring.
    ///
    /// Returns the mark that the plan's file there now has, for each task of the ledger that is in it.
    pub(crate) async fn in_checkout(
        self,
        cx: &Context,
        has_work: bool,
    ) -> Result<Vec<(TaskId, Mark)>, Setback> {
        let setup = cx.plan.setup.clone();
        let source = setup.source.clone().filter(|_| ralph_plan::has_marks(setup.outline.format));
        let Some((file, source)) = cx.plan.file.as_ref().zip(source) else { return Ok(Vec::new()) };
        let file = cx.checkout.join(file);
        let progress_file = cx.progress_file().map(|it| cx.checkout.join(it));
        let write = move || {
            let Ok(mut bytes) = fs::read(&file) else { return Ok(Vec::new()) };
            if let Some(file) = progress_file.filter(|_| has_work || !setup.commits_progress)
                && let Some(new) = self.progressed(read_progress(&file)?)
            {
                replace(&file, &new)?;
            }
            let marked = self.marked(&bytes, &source.options);
            if let Some(new) = marked.filter(|_| has_work || !setup.commits_marks) {
                replace(&file, &new)?;
                bytes = new;
            }
            let tasks = tasks_of(&bytes, &source.options);
            let ids = self
                .done
                .iter()
                .map(|task| &task.spec.id)
                .chain(self.discoveries.iter().map(|task| &task.id));
            Ok(ids.filter_map(|id| Some((id.clone(), tasks.get(id)?.mark))).collect())
        };
        Ok(blocking(write).await?)
    }

    /// `None` if nothing changes. A file that no longer reads as a plan is left as it is.
    fn marked(&self, old: &[u8], options: &ReadOptions) -> Option<Vec<u8>> {
        let grown = ralph_plan::append(old, options, &self.discoveries).ok().flatten();
        let tasks = tasks_of(grown.as_deref().unwrap_or(old), options);
        // The user may have given a task's id to other words since.
        let is_same = |it: &&TaskRecord| {
            tasks
                .get(&it.spec.id)
                .is_some_and(|now| now.text.split_whitespace().eq(it.spec.text.split_whitespace()))
        };
        let ticks = self.done.iter().filter(is_same).map(|task| (task.spec.id.clone(), true));
        let is_ticked = |id: &&TaskId| tasks.get(*id).is_some_and(|now| now.mark == Mark::Done);
        let marks: Vec<_> =
            ticks.chain(self.open.iter().filter(is_ticked).map(|id| (id.clone(), false))).collect();
        ralph_plan::mark(grown.as_deref().unwrap_or(old), options, &marks).ok().flatten().or(grown)
    }

    /// `None` if every task has its entry.
    fn progressed(&self, mut bytes: Vec<u8>) -> Option<Vec<u8>> {
        let old = String::from_utf8_lossy(&bytes);
        let mut new = String::new();
        for TaskRecord { spec, progress, .. } in &self.done {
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

/// The tree of `commit`, with the plan's file and `progress.txt` as `base` has them.
pub(crate) async fn without_ledger(
    repo: &Repo,
    plan: &PlanRecord,
    base: &Oid,
    commit: &Oid,
) -> Result<Oid, Setback> {
    let file =
        plan.file.clone().filter(|file| file.is_relative() && plan.setup.outline.goal.is_none());
    let progress_file = file
        .as_ref()
        .filter(|_| plan.setup.outline.keeps_progress)
        .map(|it| it.with_file_name(PROGRESS_FILE));
    let edits: Vec<Edit> =
        file.into_iter().chain(progress_file).map(|path| Edit::Take(path, base.clone())).collect();
    Ok(repo.edit_tree(&repo.tree_of(commit).await?, &edits).await?)
}
