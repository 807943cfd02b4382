//! An attempt's second half: its checks, its place in the queue, and its landing.

use ralph_model::text::list;
use ralph_model::{Oid, PauseReason, Stage, Task, TaskRecord};
use ralph_observe::Activity;

use super::Driver;
use super::reviews::Hearing;
use super::run::{PlanRun, Role};
use crate::checks::Checked;
use crate::decide::discovery::{MOST_DISCOVERED, discoveries};
use crate::decide::queue::{Order, Ticket};
use crate::decide::reaction::grade;
use crate::layout::attempt_ref;
use crate::setback::Setback;
use crate::steps::land::{Stack, advance_branch, check, try_on};
use crate::workspace::Workspace;

impl Driver<'_> {
    /// Checks and lands as much as the limit on checks allows.
    pub(super) fn verify(&mut self) {
        let mut unchecked = Vec::new();
        for index in self.idle_flights() {
            let (key, stage) =
                (self.run.tasks[index].key, self.run.tasks[index].progress.stage.clone());
            match stage {
                _ if !self.run.is_free(index) => drop(self.run.queue.withdraw(key)),
                Some(Stage::Review) if self.run.flight(index).hearing.is_none() => {
                    unchecked.push(index)
                }
                Some(Stage::Landing) if !self.run.in_place() => self.enqueue(index),
                Some(Stage::Landing) if self.run.flight(index).passed || self.is_audit(index) => {
                    self.complete_in_place(index)
                }
                Some(Stage::Landing) => unchecked.push(index),
                _ => {}
            }
        }
        if let Some(tip) = self.run.tip() {
            let free = self.free_checks();
            self.run.queue.advance(&tip, free).into_iter().for_each(|order| self.obey(order));
        }
        unchecked.into_iter().take(self.free_checks()).for_each(|index| self.check_alone(index));
    }

    fn free_checks(&self) -> usize {
        let limit = |run: &PlanRun| {
            run.settings().max_checks.unwrap_or(run.settings().max_parallel) as usize
        };
        let used = |run: &PlanRun| run.count(|role| matches!(role, Role::Check(_)));
        let all = || self.others.values().map(|run| &**run).chain([&*self.run]);
        let shared = all().filter(|run| run.is_active()).map(limit).max().unwrap_or(0);
        shared
            .saturating_sub(all().map(used).sum())
            .min(limit(self.run).saturating_sub(used(self.run)))
    }

    /// The workspace that the task worked in is the warmest for its checks.
    fn workspace_for(&mut self, index: usize) -> Workspace {
        let slot = self.run.tasks[index].progress.attempts.last().and_then(|attempt| attempt.slot);
        let workspace = self.pool().warm(slot);
        self.run.attempt(index, |attempt| attempt.slot = Some(workspace.number()));
        workspace
    }

    /// Checks work where it stands: before a review is spent on it, or in place.
    fn check_alone(&mut self, index: usize) {
        if self.is_audit(index) {
            return self.check_goal(index);
        }
        let task = &self.run.tasks[index];
        let (spec, work) =
            (task.spec.clone(), task.progress.work.clone().filter(|_| !self.run.in_place()));
        let mut workspace = self.workspace_for(index);
        let step = |job| async move {
            check(&job, &mut workspace, &spec, work.as_ref().map(|it| (&it.base, &it.commit))).await
        };
        self.spawn_for(index, Role::Check(None), step, |driver, index, result| match result {
            Ok(checked) if checked.failure.is_some() => driver.reject(index, checked),
            Ok(Checked { runs, evidence, .. }) => {
                driver.run.attempt(index, |attempt| attempt.checks = runs);
                let hearing = Hearing::new(driver.seats(index), evidence);
                let is_reviewed = driver.run.tasks[index].progress.stage == Some(Stage::Review);
                let flight = driver.run.flight(index);
                flight.passed = true;
                flight.hearing = is_reviewed.then_some(hearing);
            }
            Err(setback) => driver.suffer(setback),
        });
    }

    fn reject(&mut self, index: usize, checked: Checked) {
        self.run.attempt(index, |attempt| attempt.checks = checked.runs);
        if let Some(mut failure) = checked.failure {
            failure.message += &self.run.flight(index).aside;
            self.fall_short(index, failure);
        }
        self.commons.stirred = true;
    }

    fn complete_in_place(&mut self, index: usize) {
        if let Some(entry) = self.entry(index) {
            return self.record_in_place(index, entry);
        }
        self.promise_discoveries(index);
        self.complete(index, None);
        self.commons.stirred = true;
    }

    fn enqueue(&mut self, index: usize) {
        let key = self.run.tasks[index].key;
        if !self.run.queue.contains(key) {
            self.promise_discoveries(index);
            self.run.queue.push(key);
            self.show(Some(key), Activity::new("waiting to land", Default::default()));
        }
    }

    /// Settles which of the tasks that it proposes will join the plan when it lands.
    pub(super) fn promise_discoveries(&mut self, index: usize) {
        let task = &self.run.tasks[index];
        let proposed = &task.progress.report.new_tasks;
        let others =
            self.run.flights.iter().filter(|(key, _)| !proposed.is_empty() && **key != task.key);
        let promised: Vec<&Task> = others.flat_map(|(_, flight)| &flight.discoveries).collect();
        let (taken, beyond) = discoveries(&self.run.tasks, &promised, &task.spec, proposed);
        self.run.flight(index).discoveries = taken;
        let remark = format!(
            "not added, as a plan takes {MOST_DISCOVERED} discovered tasks: {}",
            list(&beyond)
        );
        if !beyond.is_empty() && !self.run.tasks[index].progress.remarks.contains(&remark) {
            self.run.task(index).remarks.push(remark);
        }
    }

    fn obey(&mut self, order: Order<Oid>) {
        match order {
            Order::Cancel(ticket) => self.cancel(|job| job.role == Role::Check(Some(ticket))),
            Order::Try { task, onto, ticket } => {
                if let Some(index) = self.run.index(task) {
                    self.try_on(index, onto, ticket);
                }
            }
            Order::Reject(task) => {
                if let Some(index) = self.run.index(task) {
                    let flight = self.run.flight(index);
                    match (flight.hindrance.take(), flight.checked.take()) {
                        (Some(setback), _) => self.suffer(setback),
                        (None, checked) => self.reject(index, checked.unwrap_or_default()),
                    }
                }
            }
            Order::Land(landings) => self.land(landings),
        }
    }

    fn try_on(&mut self, index: usize, onto: Oid, ticket: Ticket) {
        let mut task = self.run.tasks[index].clone();
        task.progress.grade = Some(grade(&task));
        let Some(work) = task.progress.work.clone() else { return };
        let (entry, protect) = (self.entry(index), self.protect(index));
        let flight = self.run.flight(index);
        flight.hindrance = None;
        let stack = Stack {
            task,
            entry,
            protect,
            discoveries: flight.discoveries.clone(),
            work,
            onto,
            passed: flight.passed,
        };
        let workspace = self.workspace_for(index);
        self.spawn_for(
            index,
            Role::Check(Some(ticket)),
            |job| try_on(job, workspace, stack),
            move |driver, index, result| match result {
                Ok(checked) => {
                    if driver
                        .run
                        .queue
                        .judged(ticket, checked.as_ref().is_none_or(|it| it.failure.is_none()))
                    {
                        driver.run.flight(index).checked = checked;
                        let waiting = Activity::new("waiting to land", Default::default());
                        driver.show(Some(driver.run.tasks[index].key), waiting);
                    }
                }
                // Like a failed check, it counts only on the landed tip.
                Err(setback @ Setback::Pause(PauseReason::Environment, _)) => {
                    if driver.run.queue.judged(ticket, false) {
                        driver.run.flight(index).hindrance = Some(setback);
                    }
                }
                Err(setback) => {
                    driver.run.queue.abandoned(ticket);
                    driver.suffer(setback);
                }
            },
        );
    }

    fn land(&mut self, landings: Vec<(u32, Oid)>) {
        let (Some(onto), Some((_, from)), Some((_, to))) =
            (self.run.tip(), self.run.span(), landings.last().cloned())
        else {
            return;
        };
        let mut kept = Vec::new();
        for index in landings.iter().filter_map(|(key, _)| self.run.index(*key)).collect::<Vec<_>>()
        {
            if let Some(checked) = self.run.flight(index).checked.take() {
                self.run.attempt(index, |attempt| attempt.checks = checked.runs);
            }
            let TaskRecord { key, progress, .. } = &self.run.tasks[index];
            let name = attempt_ref(&self.run.record.id, *key, progress.attempts.len());
            kept.extend(
                progress.work.clone().filter(|it| it.commit != it.base).map(|it| (name, it.commit)),
            );
        }
        self.spawn(
            Role::Land,
            |job| advance_branch(job, from, to, kept),
            |driver, result| {
                driver.run.queue.landed(matches!(result, Ok(true)));
                match result {
                    Ok(true) => driver.landed(onto, landings),
                    // Someone else has moved the branch, or it moved but we cannot tell.
                    other => {
                        driver.run.wants_sync = true;
                        if let Err(setback) = other {
                            driver.suffer(setback);
                        }
                    }
                }
            },
        );
    }

    fn landed(&mut self, mut tip: Oid, landings: Vec<(u32, Oid)>) {
        if let Some(graft) = self.run.progress().graft.take() {
            self.run.progress().base = Some(graft.onto);
            self.run.wants_sync = true;
            self.run.wants_reread = true;
        }
        for (key, commit) in landings {
            let is_new = std::mem::replace(&mut tip, commit.clone()) != commit;
            if let Some(index) = self.run.index(key) {
                self.complete(index, is_new.then_some(commit));
            }
        }
        self.run.progress().tip = Some(tip);
    }
}
