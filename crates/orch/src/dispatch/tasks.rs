//! A task's changes of state, and what each means for the tasks after it.

use jiff::Timestamp;
use ralph_model::{Category, Failure, Oid, Origin, Severity, Stage, Task, TaskState};

use super::Driver;
use crate::decide::graph::Change;
use crate::decide::reaction::{Reaction, grade, react, unanswered};
use crate::decide::reimport::new_task;
use crate::files::blocking;

impl Driver<'_> {
    pub(super) fn set_state(&mut self, index: usize, state: TaskState, message: &str) {
        let (id, place) =
            (self.run.tasks[index].spec.id.clone(), (self.run.tasks[index].spec.priority, index));
        if state == TaskState::Ready && self.run.is_selected(index) {
            self.run.ready.insert(place);
        } else {
            self.run.ready.remove(&place);
        }
        if !state.is_in_flight() {
            self.run.flights.remove(&self.run.tasks[index].key);
            self.run.tasks[index].progress.stage = None;
        }
        if self.run.tasks[index].progress.state != state {
            // Remarks are about what lands.
            let is_void =
                matches!(state, TaskState::Failed | TaskState::Skipped | TaskState::Ready)
                    && !self.run.in_place();
            let progress = self.run.task(index);
            progress.state = state;
            progress.remarks.retain(|_| !is_void);
            let event = self.announce(format!("task.{state}"), Some(id), message);
            if state == TaskState::ReadyPendingApproval && self.run.is_selected(index) {
                self.notify(event);
            }
        }
    }

    /// Puts a task that has still to run in the state that the graph gives it.
    pub(super) fn requeue(&mut self, index: usize) {
        let task = &self.run.tasks[index];
        let (spec, is_gated) = (task.spec.clone(), task.spec.approval && !task.progress.approved);
        if task.progress.state == TaskState::Blocked {
            self.run.task(index).failure = None;
        }
        match self.run.graph.standing(index) {
            None => self.set_state(index, TaskState::Pending, &spec.title),
            Some(Change::Ready(_)) if is_gated => {
                let message = format!("waits for `radioactive_ralph approve {}`", spec.id);
                self.set_state(index, TaskState::ReadyPendingApproval, &message);
            }
            Some(Change::Ready(_)) => self.set_state(index, TaskState::Ready, &spec.title),
            Some(Change::Blocked { by, .. }) => {
                let message = format!("cannot run: {} failed", self.run.tasks[by].spec.id);
                self.set_state(index, TaskState::Blocked, &message);
                self.run.task(index).failure = Some(Failure::new(Category::Dependency, message));
            }
        }
    }

    /// Works out again where every task stands, after a change that the graph cannot follow.
    pub(super) fn rebuild(&mut self) {
        self.run.reindex();
        (0..self.run.tasks.len()).for_each(|index| self.requeue_if_waiting(index));
    }

    fn requeue_if_waiting(&mut self, index: usize) {
        let state = self.run.tasks[index].progress.state;
        if !state.is_in_flight() && !state.is_cleared() && state != TaskState::Failed {
            self.requeue(index);
        }
    }

    fn release_dependents(&mut self, index: usize, cleared: bool) {
        for Change::Ready(task) | Change::Blocked { task, .. } in self.run.graph.end(index, cleared)
        {
            self.requeue_if_waiting(task);
        }
    }

    /// Ends the attempt under way, if there is one.
    pub(super) fn end_attempt(&mut self, index: usize, failure: Option<Failure>) {
        let task = &self.run.tasks[index];
        if task.progress.attempts.last().is_some_and(|attempt| attempt.ended.is_none()) {
            let host = self.commons.host.clone();
            let log = host
                .layout
                .log(&self.run.record.id, Some((task.key, task.progress.attempts.len())));
            self.run.attempt(index, |attempt| {
                (attempt.ended, attempt.failure) = (Some(Timestamp::now()), failure)
            });
            self.commons.after_writing(async move {
                host.scribe.settle().await;
                if let Err(error) = blocking(move || crate::log::compress(&log)).await {
                    tracing::warn!(%error, "a log could not be compressed");
                }
            });
        }
    }

    /// A turn, a check or a review did not get there.
    pub(super) fn fall_short(&mut self, index: usize, failure: Failure) {
        let (max_attempts, in_place) = (self.run.settings().max_attempts, self.run.in_place());
        let has_worker =
            self.run.tasks[index].spec.run.is_some() || !self.candidates(index).is_empty();
        let progress = self.run.task(index);
        if failure.category == Category::CheckFailed
            && has_worker
            && !progress.by_hand
            && std::mem::take(&mut progress.check_first)
        {
            // Its checks passed before other work landed, so no agent has had a go at it yet.
            progress.work = None;
            progress.failure = Some(failure);
            return self.requeue(index);
        }
        match react(progress, failure.category, max_attempts, in_place) {
            Reaction::GoOn => self.run.task(index).failure = Some(failure),
            Reaction::TryAgain if has_worker => {
                let (id, message) = (self.run.tasks[index].spec.id.clone(), describe(&failure));
                self.announce("attempt.failed", Some(id), &message);
                self.end_attempt(index, Some(failure.clone()));
                self.run.task(index).failure = Some(failure);
            }
            _ => return self.fail(index, failure),
        }
        self.requeue(index);
    }

    /// The task has failed for good.
    pub(super) fn fail(&mut self, index: usize, failure: Failure) {
        let id = self.run.tasks[index].spec.id.clone();
        self.end_attempt(index, Some(failure.clone()));
        self.set_state(index, TaskState::Failed, &describe(&failure));
        let severity = if failure.category == Category::Critical {
            Severity::Critical
        } else {
            Severity::Blocker
        };
        self.raise(severity, Some(id), &failure.message);
        self.run.task(index).failure = Some(failure);
        self.release_dependents(index, false);
    }

    pub(super) fn skip(&mut self, index: usize, why: &str) {
        let id = self.run.tasks[index].spec.id.clone();
        self.end_attempt(index, None);
        self.run.task(index).failure = None;
        self.set_state(index, TaskState::Skipped, why);
        self.clear_alerts(|alert| {
            alert.severity == Severity::Blocker && alert.task.as_ref() == Some(&id)
        });
        self.run.wants_sync |=
            self.run.progress().graft.take_if(|graft| graft.task == id).is_some();
        self.rebuild();
    }

    /// The task's work has landed, as `commit` if it changed anything.
    pub(super) fn complete(&mut self, index: usize, commit: Option<Oid>) {
        self.note_in_record(index);
        let discoveries = std::mem::take(&mut self.run.flight(index).discoveries);
        let task = &self.run.tasks[index];
        let (id, grade) = (task.spec.id.clone(), grade(task));
        let runs = task.progress.attempts.last().into_iter().flat_map(|attempt| &attempt.checks);
        let flaky = runs
            .filter(|run| run.flaky)
            .map(|run| format!("flaky: `{}` passed only when it was run again", run.command));
        let by_hand =
            unanswered(&task.progress).map(|criterion| format!("check by hand: {criterion}"));
        let remarks: Vec<String> = flaky.chain(by_hand).collect();
        let ran_blind = self.run.cx.as_ref().is_some_and(|cx| cx.repo.is_none())
            && task.progress.work.is_none();
        let took_turn = task.spec.run.is_some()
            || task.progress.attempts.iter().any(|it| it.provider.is_some());
        let (in_place, has_duty) = (self.run.in_place(), task.spec.duty.is_some());

        self.end_attempt(index, None);
        let progress = self.run.task(index);
        progress.remarks.extend(remarks);
        // Outside git nobody can tell.
        progress.unchanged = (progress.files.is_empty() || commit.is_none() && !in_place)
            && !(ran_blind && took_turn)
            && !has_duty;
        progress.commit = commit.or(progress.commit.take());
        progress.unchanged &= progress.commit.is_none();
        progress.grade = Some(grade);
        progress.failure = None;
        progress.check_first = false;
        let message =
            format!("{grade}{}", if progress.unchanged { ", and changed nothing" } else { "" });
        self.set_state(index, TaskState::Done, &message);

        // A loop's audit is its recheck.
        let plan = self.run.progress();
        plan.owes_recheck = plan.owes_recheck || !in_place && !has_duty;
        plan.owes_review = true;
        plan.last_landed = Some(id);
        plan.origin = plan.origin.take().or(plan.base.clone());
        self.run.finish.start_over();
        self.run.wants_marks |= in_place;
        self.release_dependents(index, true);
        for task in discoveries {
            self.announce("task.discovered", Some(task.id.clone()), &task.title);
            self.add(task, Origin::Discovered);
        }
    }

    /// Adds a task to the end of the plan, and returns its index.
    pub(super) fn add(&mut self, task: Task, origin: Origin) -> usize {
        let plan = self.run.progress();
        plan.next_key += 1;
        if let Some(selection) = plan.selection.as_mut().filter(|_| origin == Origin::Repair) {
            selection.insert(task.id.clone());
        }
        let record = new_task(plan.next_key - 1, task.into(), origin);
        self.run.tasks.push(record);
        self.run.unwritten.whole = true;
        self.rebuild();
        self.run.tasks.len() - 1
    }

    /// Stops whatever a task is doing, and keeps it stopped while the present call waits.
    ///
    /// Returns whether it is still, with its files saved.
    pub(super) fn hold(&mut self, key: u32) -> bool {
        self.run.held.insert(key);
        self.cancel(|job| job.task == Some(key));
        let stage =
            self.run.index(key).and_then(|index| self.run.tasks[index].progress.stage.as_ref());
        let can_save =
            self.run.is_active() && self.run.flights.get(&key).is_some_and(|it| !it.stuck);
        let is_unsaved = can_save && matches!(stage, Some(Stage::InTurn(_) | Stage::TurnOver(..)));
        self.run.queue.withdraw(key) && !self.run.has_job(key) && !is_unsaved
    }

    /// The globs that a task must leave alone.
    pub(super) fn protect(&self, index: usize) -> Vec<String> {
        let task = &self.run.tasks[index];
        let own = if task.progress.origin == Origin::Plan {
            &task.spec.protect
        } else {
            &self.run.protected
        };
        own.iter().chain(&self.run.settings().protect).cloned().collect()
    }
}

fn describe(failure: &Failure) -> String {
    format!("{}: {}", failure.category, failure.message)
}
