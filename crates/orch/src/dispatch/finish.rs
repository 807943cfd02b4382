//! From landed work to delivered work: replay, final recheck, final review, delivery.

use ralph_model::text::count;
use ralph_model::{Deliver, Oid, PauseReason, PlanState, TaskRecord, TaskState};
use ralph_observe::report::pull_request;

use super::reviews::Hearing;
use super::run::Role;
use super::stop::Stop;
use super::{Driver, Errand};
use crate::checks::Check;
use crate::decide::reaction::SECOND_CHANCES;
use crate::setback::Setback;
use crate::steps::deliver::{Delivered, Parcel, deliver};
use crate::steps::recheck::recheck;
use crate::steps::review::{needs_reasoning, whole_change};

/// How far the present tip has come. A restart does it all again, which is always safe.
#[derive(Default)]
pub(super) struct Finish {
    pub(super) synced: bool,
    rechecked: bool,
    /// Once known: what the final review compares with, and whether it takes the `reasoning_reviewer`.
    scope: Option<(Option<Oid>, bool)>,
    pub(super) hearing: Hearing,
    /// Deliveries in a row that found the target moved.
    overtaken: u32,
    /// It has the repository's one delivery.
    pub(super) underway: bool,
}

impl Finish {
    /// The tip has changed.
    pub(super) fn start_over(&mut self) {
        *self = Self { overtaken: self.overtaken, underway: self.underway, ..Self::default() };
    }
}

impl Driver<'_> {
    /// Takes the next step toward delivery.
    pub(super) fn finish(&mut self) {
        if self.neighbours().any(|run| run.finish.underway) {
            return;
        }
        self.run.finish.underway = true;
        let (progress, finish) = (&self.run.record.progress, &self.run.finish);
        let is_whole = self.run.errand.is_none()
            && self.run.tasks.iter().all(|task| task.progress.state.is_cleared());
        if !finish.synced || self.run.wants_sync {
            self.sync();
        } else if let Some(graft) = &progress.graft {
            self.give_up(format!(
                "it conflicts with its target, and the task {} has not mended that yet",
                graft.task
            ));
        } else if progress.owes_recheck && !finish.rechecked {
            self.recheck();
        } else if is_whole && progress.owes_review && self.run.record.setup.outline.final_review {
            self.final_review();
        } else {
            self.deliver();
        }
    }

    fn recheck(&mut self) {
        let is_due = |task: &&TaskRecord| task.progress.grade.is_some() && !task.spec.skip_recheck;
        let own = self.run.tasks.iter().filter(is_due).map(|task| Check::of(&task.spec));
        let checks: Vec<_> =
            [Check::commands(&self.run.settings().checks)].into_iter().chain(own).collect();
        if checks.iter().all(Vec::is_empty) {
            self.run.finish.rechecked = true;
            return self.finish();
        }
        let last =
            self.run.record.progress.last_landed.as_ref().and_then(|id| self.run.index_of(id));
        let slot = last.and_then(|index| self.run.tasks[index].progress.attempts.last()?.slot);
        let warm = self.pool().warm(slot);
        let (workspaces, tip) = ((self.pool().fresh(), warm), self.run.tip());
        self.spawn(
            Role::Chore,
            |job| recheck(job, workspaces, tip, checks),
            |driver, result| match result {
                Ok(rechecked) if rechecked.failures.is_empty() => {
                    for check in
                        rechecked.runs.into_iter().filter(|run| run.flaky).map(|run| run.command)
                    {
                        driver.remark(format!(
                            "flaky: `{check}` passed the final recheck only when it was run again"
                        ));
                    }
                    driver.run.finish.rechecked = true;
                    driver.run.finish.hearing.evidence = rechecked.evidence;
                }
                Ok(rechecked) => driver.repair_checks(&rechecked),
                Err(setback) => driver.suffer(setback),
            },
        );
    }

    fn final_review(&mut self) {
        if let Some((base, reasoning)) = self.run.finish.scope.clone() {
            if let Err(hold) = self.start_final_review(base, reasoning) {
                self.run.finish.underway = false;
                self.wait_for(hold);
            }
            return;
        }
        let (origin, span) = (self.run.record.progress.origin.clone(), self.run.span());
        let merged = self.run.tasks.iter().filter(|task| task.progress.merged);
        let delivered = merged.filter_map(|task| task.progress.commit.clone()).collect();
        let workspace = self.pool().fresh();
        self.spawn(
            Role::Chore,
            |job| whole_change(job, workspace, origin, span, delivered),
            |driver, result| match result {
                Ok((base, changes)) => {
                    let outline = &driver.run.record.setup.outline;
                    let tasks = driver.run.tasks.iter().map(|task| &*task.spec.text);
                    let texts = tasks.chain([&*outline.title, &*outline.context]);
                    driver.run.finish.scope = Some((base, needs_reasoning(&changes, texts)));
                }
                Err(setback) => driver.suffer(setback),
            },
        );
    }

    fn deliver(&mut self) {
        let is_pr = self.run.record.setup.deliver == Deliver::Pr;
        let summary = if is_pr { pull_request(&self.run.view()) } else { String::new() };
        let parcel = Parcel { span: self.run.span(), ledger: self.unmarked(), summary };
        // This write is the record that a delivery has begun.
        self.run.unwritten.plan = true;
        self.spawn(
            Role::Chore,
            |job| deliver(job, parcel),
            |driver, result| match result {
                Ok(Some(delivered)) => driver.delivered(delivered),
                Ok(None) => {
                    driver.run.finish.start_over();
                    driver.run.finish.overtaken += 1;
                    if driver.run.finish.overtaken >= SECOND_CHANCES {
                        let target = driver.run.record.setup.target.as_deref().unwrap_or_default();
                        driver.suffer(Setback::undeliverable(format!(
                            "{target} keeps moving faster than the plan can be rechecked"
                        )));
                    }
                }
                Err(setback) => driver.suffer(setback),
            },
        );
    }

    fn delivered(&mut self, delivered: Delivered) {
        self.note_marks(delivered.marks);
        let is_new = |task: &TaskRecord| {
            task.progress.state == TaskState::Done
                && task.progress.commit.is_some()
                && !task.progress.merged
        };
        let new: Vec<usize> =
            (0..self.run.tasks.len()).filter(|it| is_new(&self.run.tasks[*it])).collect();
        let setup = self.run.record.setup.clone();
        let progress = self.run.progress();
        progress.owes_recheck = false;
        progress.pull_request = delivered.pull_request.or(progress.pull_request.take());
        let message = match (&setup.branch, &setup.target, &progress.pull_request) {
            (None, ..) => "the work is in your directory, uncommitted".to_owned(),
            _ if progress.base == progress.tip => "there was nothing to deliver".to_owned(),
            (_, Some(target), _) if delivered.merged.is_some() && new.is_empty() => {
                format!("the work is merged into {target}")
            }
            (_, Some(target), _) if delivered.merged.is_some() => {
                format!("{} merged into {target}", count(new.len(), "commit"))
            }
            (Some(branch), _, Some(url)) if setup.deliver == Deliver::Pr => {
                format!("the work is on {branch}, and in {url}")
            }
            (Some(branch), ..) => format!("the work is on the branch {branch}"),
        };
        if let Some(tip) = delivered.merged {
            progress.base = Some(tip.clone());
            progress.tip = Some(tip);
            new.into_iter().for_each(|index| self.run.task(index).merged = true);
        }
        self.run.finish = Finish::default();
        self.commons.stirred = true;

        let open = |it: &usize| !self.run.tasks[*it].progress.state.is_cleared();
        let left: Vec<usize> = (0..self.run.tasks.len()).filter(open).collect();
        if self.run.errand.is_some() {
            self.run.errand = Some(Errand::Over(Ok(message.clone())));
            let is_loop = self.run.record.progress.goal.is_some();
            if left.is_empty() && !is_loop && self.run.record.progress.state != PlanState::Active {
                self.stop(Stop::delivered(PlanState::Done, None, message));
            }
        } else if left.is_empty() {
            self.run.progress().selection = None;
            self.stop(Stop::delivered(PlanState::Done, None, message));
        } else if !left.iter().any(|index| self.run.is_selected(*index)) {
            let message =
                format!("{message}; {} left for `{}`", count(left.len(), "task"), self.rerun());
            self.run.progress().selection = None;
            self.stop(Stop::delivered(PlanState::Paused, Some(PauseReason::User), message));
        }
    }
}
