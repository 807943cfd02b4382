//! Importing a plan: for the first time, or again with its edits.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use ralph_model::{
    Environment, PlanProgress, PlanRecord, PlanState, Refusal, Submission, Task, TaskState,
};

use super::run::Role;
use super::stop::Stop;
use super::{Dispatcher, Driver};
use crate::decide::reimport::reimport;
use crate::decide::selection::select;

/// A submission that has been surveyed and found sound.
pub(crate) struct Import {
    /// The plan's record. Of its progress, only a loop's state is of use here.
    pub(crate) record: PlanRecord,
    pub(crate) root: PathBuf,
    pub(crate) specs: Vec<Arc<Task>>,
    /// The submission, less its plan.
    pub(crate) submission: Submission,
    pub(crate) env: Environment,
}

impl Dispatcher {
    /// Whether the plan was running already; `None` while what its edits disturb is being stopped.
    pub(crate) fn import(&mut self, import: &Import) -> Result<Option<bool>, Refusal> {
        let id = &import.record.id;
        let is_new = !self.runs.contains_key(id);
        if is_new {
            let progress = PlanProgress { created: Timestamp::now(), ..PlanProgress::default() };
            self.admit(
                PlanRecord { progress, ..import.record.clone() },
                Vec::new(),
                import.root.clone(),
            );
        }
        let imported = self.drive(id, |driver| driver.import(import)).unwrap_or(Ok(None));
        if is_new && imported.is_err() {
            self.runs.remove(id);
        }
        imported
    }
}

impl Driver<'_> {
    fn import(&mut self, import: &Import) -> Result<Option<bool>, Refusal> {
        let (setup, submission) = (&import.record.setup, &import.submission);
        if self.run.removed {
            return Err(super::removed());
        }
        if self.run.stop.is_some() || self.run.errand.is_some() {
            return Ok(None);
        }
        let attached = self.run.record.progress.state == PlanState::Active;
        if !submission.staged || attached {
            self.may_activate(setup.branch.is_none())?;
        }
        let moves = setup.branch.is_none() != self.run.in_place();
        if (submission.fresh || moves) && self.run.is_active() {
            self.stop(Stop::letting_go());
            return Ok(None);
        }

        let earlier = if submission.fresh { &[][..] } else { &self.run.tasks };
        let mut result = reimport(earlier, &import.specs, self.run.record.progress.next_key);
        let selection =
            select(&result.tasks, &setup.outline.joins, &submission.only, submission.limit)?;
        let is_resettled =
            setup.settings != *self.run.settings() || setup.branch != self.run.record.setup.branch;
        let specs = |tasks: &[ralph_model::TaskRecord]| {
            tasks.iter().map(|it| it.spec.clone()).collect::<Vec<_>>()
        };
        if !self.make_way(
            &result.disturbed,
            is_resettled,
            specs(&result.tasks) != specs(&self.run.tasks),
        ) {
            return Ok(None);
        }

        if submission.fresh {
            self.clear_alerts(|_| true);
            let PlanProgress { state, created, .. } = self.run.record.progress;
            self.run.record.progress = PlanProgress { state, created, ..PlanProgress::default() };
        } else if moves {
            let progress = self.run.progress();
            progress.base = None;
            progress.tip = None;
            progress.graft = None;
            for task in result.tasks.iter_mut().filter(|task| !task.progress.state.is_cleared()) {
                task.progress.state = TaskState::Pending;
                task.progress.stage = None;
                task.progress.work = None;
            }
        }
        // Work that has landed but is not merged yet must pass a check that is added now.
        let has_new_check =
            !setup.settings.checks.iter().all(|it| self.run.settings().checks.contains(it));
        let has_unmerged = self.run.span().is_some_and(|(base, tip)| base != tip);
        self.run.progress().owes_recheck |= has_new_check && has_unmerged;
        let kept: HashSet<u32> = result.tasks.iter().map(|task| task.key).collect();
        let earlier = std::mem::replace(&mut self.run.tasks, result.tasks);
        let gone =
            earlier.iter().filter(|it| it.progress.commit.is_some() && !kept.contains(&it.key));
        let attempts = gone.flat_map(|task| &task.progress.attempts).map(|it| it.id.clone());
        self.run.progress().retired.extend(attempts.filter(|_| !submission.fresh));
        self.run.reindex();
        if let Some(given) = import.record.progress.goal.clone() {
            self.run.progress().goal.get_or_insert_with(|| given.clone()).terms =
                given.terms.clone();
            // On a branch, the next sync reads the record at its tip.
            if setup.branch.is_none() && !attached {
                self.adopt(given);
            }
        }
        let flying: Vec<u32> = self
            .run
            .tasks
            .iter()
            .filter(|it| it.progress.state.is_in_flight())
            .map(|it| it.key)
            .collect();
        self.run.flights.retain(|key, _| flying.contains(key));
        self.run.record.setup = setup.clone();
        self.run.record.file = import.record.file.clone();
        self.run.record.slug.clone_from(&import.record.slug);
        self.run.unwritten.whole = true;
        self.run.wants_connect = true;
        // No failed task is left, so neither is a reason for its alert.
        self.clear_alerts(|alert| {
            alert.task.is_some() && alert.severity == ralph_model::Severity::Blocker
        });

        let progress = self.run.progress();
        progress.next_key = result.next_key;
        progress.selection = selection;
        progress.no_wait = submission.no_wait;
        if submission.staged && !attached {
            let message =
                format!("`radioactive_ralph plan activate {}` starts it", import.record.slug);
            progress.state = PlanState::Staged;
            progress.reason = None;
            progress.delivered = false;
            progress.message.clone_from(&message);
            self.announce("plan.staged", None, &message);
        } else {
            self.activate(import.env.clone());
            self.run.progress().deadline =
                submission.timeout.and_then(|it| Timestamp::now().checked_add(it.get()).ok());
        }
        self.rebuild();
        Ok(Some(attached))
    }

    /// Stops what would go on under the old words or the old settings. Returns whether it has.
    fn make_way(&mut self, disturbed: &[u32], is_resettled: bool, is_edited: bool) -> bool {
        let mut keys = disturbed.to_vec();
        if is_resettled {
            let is_verifying = |key: &&u32| {
                self.run
                    .index(**key)
                    .is_some_and(|it| self.run.tasks[it].progress.state == TaskState::Verifying)
            };
            keys.extend(self.run.flights.keys().filter(is_verifying));
            self.run.flights.values_mut().for_each(|flight| flight.passed = false);
        }
        let mut is_still = keys.into_iter().filter(|key| !self.hold(*key)).count() == 0;
        if is_resettled || is_edited {
            self.cancel(|job| job.task.is_none() && job.role != Role::Land);
            self.run.finish.start_over();
            is_still &= !self.run.has_chore();
        }
        is_still
    }
}
