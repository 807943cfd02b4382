//! What a plan does when nothing of it is running: wait, pause, fail or finish.

use jiff::Timestamp;
use ralph_model::text::{count, list};
use ralph_model::{PauseReason, PlanState, Severity, TaskState};

use super::agents::Hold;
use super::stop::Stop;
use super::{Driver, Errand};

impl Driver<'_> {
    pub(super) fn settle(&mut self) {
        if self.run.is_working() && self.run.jobs.is_empty() && self.run.held.is_empty() {
            self.decide_idle();
        }
        let is_finishing = self.run.has_chore() || self.commons.stirred;
        if !is_finishing && std::mem::take(&mut self.run.finish.underway) {
            self.commons.stirred = true;
        }
    }

    fn decide_idle(&mut self) {
        let mut holds = Vec::new();
        for index in self.awaiting_review() {
            holds.push(self.hire_reviewer_of(index).err());
        }
        let is_checking = self
            .run
            .flights
            .keys()
            .filter_map(|key| self.run.index(*key))
            .filter(|it| self.run.is_free(*it))
            .count()
            > holds.len();
        // What waits only for a slot that another plan has, will get it.
        if is_checking || holds.contains(&None) {
            return;
        }
        if self.run.record.progress.draining {
            return self.pause(PauseReason::User, "it was drained");
        }
        let ready: Vec<usize> =
            self.run.ready.iter().map(|it| it.1).filter(|it| self.run.is_free(*it)).collect();
        let is_reviewing = !holds.is_empty();
        for index in ready {
            match self.hold_on(index) {
                None if !is_reviewing => return,
                hold => holds.push(hold),
            }
        }
        if let Some(hold) = holds.into_iter().flatten().min() {
            return self.wait_for(hold);
        }

        let those = |state| -> Vec<_> {
            let tasks = (0..self.run.tasks.len())
                .filter(|it| self.run.is_selected(*it))
                .map(|it| &self.run.tasks[it]);
            tasks
                .filter(|task| task.progress.state == state)
                .map(|task| task.spec.id.clone())
                .collect()
        };
        let (gated, failed) = (those(TaskState::ReadyPendingApproval), those(TaskState::Failed));
        if let Some(first) = gated.first() {
            if self.run.record.progress.no_wait {
                let message = format!(
                    "it waits for approval of {}: `radioactive_ralph approve {first}`",
                    list(&gated)
                );
                self.stop(Stop::new(PlanState::Paused, Some(PauseReason::Approval), message));
            }
        } else if let Some(first) = failed.first() {
            let retry = if failed.len() == 1 { first } else { "--failed" };
            let see = format!(
                "see `radioactive_ralph logs {first}`, then `radioactive_ralph retry {retry}`"
            );
            self.stop_failed(&format!("{} failed; {see}", list(&failed)));
        } else if self.run.record.progress.goal.is_some() {
            self.go_round();
        } else {
            self.finish();
        }
    }

    /// Waits for what holds the next turn up, if waiting can help and is wanted.
    pub(super) fn wait_for(&mut self, hold: Hold) {
        match hold {
            Hold::Parked(..) if !self.run.record.progress.no_wait => {}
            Hold::Parked(reason, message) | Hold::Dead(reason, message) => {
                self.pause(reason, &message)
            }
            Hold::Budget => {
                let (spent, budget) =
                    (self.spent(), self.run.settings().budget_usd.unwrap_or_default());
                let again = match self.run.record.progress.goal {
                    Some(_) => "the same call and a higher --budget".to_owned(),
                    None => format!("`{} --budget USD`", self.rerun()),
                };
                let message = format!(
                    "it has cost ${spent:.2} of a budget of ${budget:.2}; go on with {again}"
                );
                self.stop(Stop::new(PlanState::Paused, Some(PauseReason::Budget), message));
            }
            Hold::Turns => {
                let cause = format!(
                    "it has taken {}, which is its max_turns",
                    count(self.max_turns(), "turn")
                );
                self.raise(Severity::Critical, None, &cause);
                self.stop(Stop::new(
                    PlanState::Halted,
                    None,
                    format!("{cause}; `{}` gives it as many again", self.rerun()),
                ));
            }
        }
    }

    /// Stops a plan that is out of time, or that a worker has called a halt to.
    pub(super) fn heed_limits(&mut self) {
        if let Some(message) = self.halted_by() {
            self.stop(Stop::new(PlanState::Halted, None, message));
        } else if self
            .run
            .record
            .progress
            .deadline
            .is_some_and(|deadline| deadline <= Timestamp::now())
        {
            self.pause(PauseReason::Timeout, "its --timeout is up");
        }
    }

    /// The critical report that must be cleared before anything starts.
    pub(super) fn halted_by(&self) -> Option<String> {
        let mut critical =
            self.run.record.progress.alerts.iter().filter(|it| it.severity == Severity::Critical);
        let (alert, task) = critical.find_map(|alert| Some((alert, alert.task.as_ref()?)))?;
        Some(format!(
            "{task} reported: {}; once that is dealt with, `radioactive_ralph alerts clear {}`",
            alert.message, alert.id
        ))
    }

    pub(super) fn stop_failed(&mut self, cause: &str) {
        let mut message = cause.to_owned();
        if let Some((branch, (base, tip))) =
            self.run.record.setup.branch.as_ref().zip(self.run.span())
            && base != tip
            && self.run.record.progress.goal.is_none()
            && !self.publishes()
        {
            let slug = &self.run.record.slug;
            message += &format!(
                "; what landed is on {branch}, and `radioactive_ralph plan deliver {slug}` delivers it"
            );
        }
        self.stop(Stop::new(PlanState::Failed, None, message));
    }

    pub(super) fn end_errand(&mut self, cause: String) {
        self.run.errand = Some(Errand::Over(Err(cause)));
        self.run.finish = Default::default();
        self.commons.stirred = true;
    }
}
