//! Choosing what takes a free slot.

use std::path::Path;

use jiff::Timestamp;
use ralph_model::{Attempt, TaskState};

use super::Driver;
use super::agents::Hold;
use super::run::{PlanRun, Role};
use crate::layout::random_id;
use crate::steps::prepare::{Assignment, prepare};

/// How far agents may run ahead of the checks. Work that waits longer only grows stale.
const MOST_WAITING_TO_LAND: usize = 64;

impl Driver<'_> {
    /// Starts one review or one attempt, if any can start.
    pub(super) fn start_one(&mut self) -> bool {
        let setup = &self.run.record.setup;
        let is_alone = self.run.in_place() && !setup.parallel_in_place;
        let width = if is_alone { 1 } else { setup.settings.max_parallel as usize };
        if self.run.agents() >= width || self.neighbours().any(PlanRun::is_sweeping) {
            return false;
        }
        // In place a task's checks need the files to keep still, so it holds its slot to its end.
        let most_in_flight = if self.run.in_place() { width } else { width + MOST_WAITING_TO_LAND };
        let graft = self.run.record.progress.graft.is_some();
        let has_room = !self.run.record.progress.draining
            && (graft || self.run.flights.len() < most_in_flight);
        let started = self.start_review() || has_room && self.start_attempt();
        if started {
            self.run.last_start = self.commons.jobs;
        }
        started
    }

    fn start_attempt(&mut self) -> bool {
        let mut next = self.run.ready.first().copied();
        while let Some(place @ (_, index)) = next {
            if self.run.is_free(index)
                && !self.shares_output(index)
                && self.hold_on(index).is_none()
            {
                self.begin(index);
                return true;
            }
            next = self.run.ready.range((place.0, index + 1)..).next().copied();
        }
        false
    }

    /// What keeps a ready task from getting an agent, if it needs one to begin.
    pub(super) fn hold_on(&mut self, index: usize) -> Option<Hold> {
        let task = &self.run.tasks[index];
        let has_checks = task.spec.has_checks() || !self.run.settings().checks.is_empty();
        if task.spec.run.is_some()
            || self.is_audit(index)
            || task.progress.check_first && has_checks
        {
            return None;
        }
        self.hire_worker(index).err()
    }

    fn shares_output(&self, index: usize) -> bool {
        let overlap = |a: &String, b: &String| {
            let [a, b] = [a, b].map(|path| Path::new(path.trim_start_matches("./")));
            a.starts_with(b) || b.starts_with(a)
        };
        self.run.tasks[index].spec.outputs.iter().any(|own| {
            let flying = self.run.flights.keys().filter_map(|key| self.run.index(*key));
            flying
                .flat_map(|other| &self.run.tasks[other].spec.outputs)
                .any(|theirs| overlap(own, theirs))
        })
    }

    fn begin(&mut self, index: usize) {
        if self.is_audit(index) {
            return self.begin_audit(index);
        }
        let last_slot =
            self.run.tasks[index].progress.attempts.last().and_then(|attempt| attempt.slot);
        let workspace = self.pool().warm(last_slot);
        self.open_attempt(index);
        self.run.attempt(index, |attempt| attempt.slot = Some(workspace.number()));
        let mut task = self.run.tasks[index].clone();
        let number = task.progress.attempts.len();
        let message = if number == 1 {
            task.spec.title.clone()
        } else {
            format!("{} (attempt {number})", task.spec.title)
        };
        self.set_state(index, TaskState::Running, &message);
        self.run.flight(index);
        // A command cannot go on from half of its own output, as an agent can.
        task.progress.work.take_if(|_| task.spec.run.is_some());
        if self.run.in_place() {
            // What any task has spoiled is spoiled for all that protect it.
            let spoiled = self.run.tasks.iter().flat_map(|task| task.progress.spoiled.clone());
            task.progress.spoiled = spoiled.collect();
        }
        let assignment = Assignment { task, tip: self.run.tip(), protect: self.protect(index) };
        self.spawn_for(
            index,
            Role::Prepare,
            |job| prepare(job, workspace, assignment),
            |it, index, result| it.prepared(index, result),
        );
    }

    /// Gives the task a new attempt, unless its last was cut short and can go on.
    pub(super) fn open_attempt(&mut self, index: usize) {
        let attempts = &mut self.run.task(index).attempts;
        if attempts.last().is_none_or(|attempt| attempt.ended.is_some()) {
            let mut attempt = Attempt::default();
            attempt.id = random_id();
            attempt.started = Timestamp::now();
            attempts.push(attempt);
        }
    }
}
