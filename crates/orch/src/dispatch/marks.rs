//! Done marks: what the plan's own file is still to be told.

use ralph_model::{Mark, Origin, TaskId, TaskRecord, TaskState};

use super::Driver;
use super::run::Role;
use crate::setback::Setback;
use crate::steps::ledger::Ledger;

impl Driver<'_> {
    /// The done tasks that pass `is_due`, and all that was discovered.
    pub(super) fn ledger(&self, is_due: impl Fn(&TaskRecord) -> bool) -> Ledger {
        if !ralph_plan::has_marks(self.run.record.setup.outline.format) {
            return Ledger::default();
        }
        let is_done = |task: &&TaskRecord| {
            task.progress.state == TaskState::Done && task.progress.grade.is_some()
        };
        let found = self.run.tasks.iter().filter(|task| task.progress.origin == Origin::Discovered);
        Ledger {
            done: self
                .run
                .tasks
                .iter()
                .filter(is_done)
                .filter(|task| is_due(task))
                .cloned()
                .collect(),
            discoveries: found.map(|task| (*task.spec).clone()).collect(),
            open: Vec::new(),
        }
    }

    /// What the user's own file does not show yet.
    pub(super) fn unmarked(&self) -> Ledger {
        self.ledger(|task| task.progress.mark != Mark::Done)
    }

    /// In place there is no delivery to wait for, so marks are written as tasks finish.
    /// A tick that appears during a turn is the agent's word, and is taken out again.
    pub(super) fn write_marks(&mut self) {
        if self.run.count(|role| role == Role::Marks) > 0
            || !std::mem::take(&mut self.run.wants_marks)
        {
            return;
        }
        let mut ledger = self.unmarked();
        if ralph_plan::has_marks(self.run.record.setup.outline.format) {
            let is_open = |it: &&TaskRecord| {
                it.progress.state != TaskState::Done && it.progress.mark != Mark::Done
            };
            ledger.open =
                self.run.tasks.iter().filter(is_open).map(|it| it.spec.id.clone()).collect();
            self.spawn(
                Role::Marks,
                |job| async move { ledger.in_checkout(&job.cx, true).await },
                |driver, result: Result<_, Setback>| match result {
                    Ok(marks) => driver.note_marks(marks),
                    Err(setback) => driver.suffer(setback),
                },
            );
        }
    }

    pub(super) fn note_marks(&mut self, marks: Vec<(TaskId, Mark)>) {
        for (id, mark) in marks {
            if let Some(index) = self.run.index_of(&id) {
                let progress = self.run.task(index);
                progress.filed = true;
                // Any other mark is the user's doing, which the next import must still find.
                if mark == Mark::Done && progress.state == TaskState::Done {
                    progress.mark = mark;
                }
            }
        }
    }
}
