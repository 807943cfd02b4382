//! Done marks and `progress.txt`: applied to a file's current text, never merged.

use std::collections::HashSet;
use std::fs;

use ralph_git::Edit;
use ralph_model::text::one_line;
use ralph_model::{Mark, Oid, ReadOptions, Task, TaskId, TaskRecord};

use crate::context::Context;
use crate::files::{blocking, replace};
use crate::setback::Setback;

/// What there is to write down.
#[derive(Clone, Default)]
pub(crate) struct Ledger {
    pub(crate) done: Vec<TaskRecord>,
    pub(crate) discoveries: Vec<Task>,
}

impl Ledger {
    /// `tree`, with whichever of the two files the plan commits.
    pub(super) async fn in_tree(&self, cx: &Context, tree: Oid) -> Result<Oid, Setback> {
        let (setup, repo) = (&cx.plan.setup, cx.repo()?);
        let mut edits = Vec::new();
        if let Some((file, source)) =
            cx.plan_file().zip(setup.source.as_ref()).filter(|_| setup.commits_marks)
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

    /// Writes, in the user's checkout, whichever of the two files the plan does not commit.
    ///
    /// Returns the keys of the tasks that the plan's file there now has marked done.
    pub(crate) async fn in_checkout(self, cx: &Context) -> Result<Vec<u32>, Setback> {
        let setup = cx.plan.setup.clone();
        let Some((file, source)) = cx.plan.file.as_ref().zip(setup.source.clone()) else {
            return Ok(Vec::new());
        };
        if !ralph_plan::has_marks(setup.outline.format) {
            return Ok(Vec::new());
        }
        let file = cx.checkout.join(file);
        let progress_file = cx.progress_file().map(|it| cx.checkout.join(it));
        let write = move || {
            if let Some(file) = progress_file
                .filter(|it| !setup.commits_progress && it.parent().is_some_and(|dir| dir.is_dir()))
                && let Some(new) = self.progressed(fs::read(&file).unwrap_or_default())
            {
                replace(&file, &new)?;
            }
            let mut bytes = fs::read(&file).unwrap_or_default();
            if let Some(new) = self.marked(&bytes, &source.options).filter(|_| !setup.commits_marks)
            {
                replace(&file, &new)?;
                bytes = new;
            }
            let tasks = ralph_plan::read("", &bytes, &source.options)
                .map(|it| it.plan.tasks)
                .unwrap_or_default();
            let ticked: HashSet<TaskId> =
                tasks.into_iter().filter(|it| it.mark == Mark::Done).map(|it| it.id).collect();
            Ok(self
                .done
                .iter()
                .filter(|task| ticked.contains(&task.spec.id))
                .map(|task| task.key)
                .collect())
        };
        Ok(blocking(write).await?)
    }

    /// `None` if nothing changes. A file that no longer reads as a plan is left as it is.
    fn marked(&self, old: &[u8], options: &ReadOptions) -> Option<Vec<u8>> {
        let grown = ralph_plan::append(old, options, &self.discoveries).ok().flatten();
        let marks: Vec<(TaskId, bool)> =
            self.done.iter().map(|task| (task.spec.id.clone(), true)).collect();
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
