//! Bringing a plan to rest.
//!
//! A plan shows its new state only once its workers are gone and their files are saved, so whoever
//! sees that it has stopped can rely on it.

use jiff::Timestamp;
use ralph_model::{Deliver, PauseReason, PlanState, Refusal, Severity};
use ralph_observe::report::pull_request;

use super::run::Role;
use super::{Driver, Errand};
use crate::files::{LEAST_ROOM, room};
use crate::setback::Setback;
use crate::steps::deliver::publish;
use crate::steps::sweep::{Leftovers, sweep};

/// The state that a plan is on its way to.
#[derive(Default)]
pub(super) struct Stop {
    /// `Active` lets go of the plan, and leaves its record as it is.
    state: PlanState,
    reason: Option<PauseReason>,
    message: String,
    delivered: bool,
    remove: bool,
    /// What is still to be done on the way.
    delivers: bool,
    publishes: bool,
    sweeps: bool,
    /// The plan's errand is this stop's own.
    has_errand: bool,
}

impl Stop {
    pub(super) fn new(state: PlanState, reason: Option<PauseReason>, message: String) -> Self {
        // A CI job that runs out of time or money takes its branch with it.
        let is_cut_short = reason.is_some_and(|it| {
            ![PauseReason::User, PauseReason::Delivery, PauseReason::Disk].contains(&it)
        });
        let publishes = is_cut_short || matches!(state, PlanState::Failed | PlanState::Halted);
        let sweeps = state.is_finished();
        Self { state, reason, message, publishes, sweeps, ..Self::default() }
    }

    pub(super) fn delivered(
        state: PlanState,
        reason: Option<PauseReason>,
        message: String,
    ) -> Self {
        Self { delivered: true, sweeps: true, ..Self::new(state, reason, message) }
    }

    pub(super) fn letting_go() -> Self {
        Self::new(PlanState::Active, None, String::new())
    }

    pub(super) fn after_errand() -> Self {
        Self { sweeps: true, ..Self::letting_go() }
    }

    /// Says how a loop's delivery went. One that failed matters more than the audit's verdict.
    fn take_in(&mut self, delivery: Result<String, String>) {
        self.has_errand = false;
        match delivery {
            Ok(said) => self.message = format!("{said}; {}", self.message),
            Err(cause) => {
                self.message = format!("{cause}; {}", self.message);
                if self.state == PlanState::Done || self.reason == Some(PauseReason::Audit) {
                    self.state = PlanState::Paused;
                    self.reason = Some(PauseReason::Delivery);
                    self.message += "; `radioactive_ralph plan resume` delivers the rounds";
                    self.delivered = false;
                }
            }
        }
    }

    pub(super) fn removal() -> Self {
        Self { remove: true, ..Self::new(PlanState::Abandoned, None, String::new()) }
    }
}

impl Driver<'_> {
    /// Takes in a setback that is no task's own.
    pub(super) fn suffer(&mut self, setback: Setback) {
        let (reason, cause) = match setback {
            Setback::Cancelled => return,
            Setback::Failed(failure) => (PauseReason::Environment, failure.message),
            Setback::Pause(reason, cause) => (reason, cause),
        };
        // Git often fails on a full disk without saying so.
        let full = [self.run.checkout(), &self.commons.host.layout.0]
            .into_iter()
            .find(|dir| room(dir) < LEAST_ROOM);
        let (reason, cause) = match full {
            Some(dir) => (
                PauseReason::Disk,
                format!("the disk that holds {} is full; free some space", dir.display()),
            ),
            None => (reason, cause),
        };
        let cause = self.run.cx.as_ref().map_or(cause.clone(), |cx| cx.secrets.redact(&cause));
        if matches!(self.run.errand, Some(Errand::Underway)) {
            return self.end_errand(cause);
        }
        if reason == PauseReason::Disk {
            self.raise(Severity::Blocker, None, &cause);
        }
        self.pause(reason, &cause);
    }

    pub(super) fn pause(&mut self, reason: PauseReason, cause: &str) {
        if self.run.record.progress.state == PlanState::Active {
            let message = format!("{cause}; `{}` goes on", self.rerun());
            self.stop(Stop::new(PlanState::Paused, Some(reason), message));
        }
    }

    /// The command that takes the plan up again.
    pub(super) fn rerun(&self) -> String {
        let file =
            self.run.record.file.as_ref().filter(|_| self.run.record.progress.goal.is_none());
        match file.map(|file| file.to_string_lossy()) {
            Some(file) if file.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c)) => {
                format!("radioactive_ralph run {file}")
            }
            Some(file) => format!("radioactive_ralph run '{}'", file.replace('\'', r"'\''")),
            None => format!("radioactive_ralph plan resume {}", self.run.record.slug),
        }
    }

    /// The first cause to stop is the one that is shown, unless the work got there after all.
    pub(super) fn stop(&mut self, mut stop: Stop) {
        // A loop delivers its completed rounds however it stops.
        stop.delivers = self.run.record.progress.goal.is_some()
            && self.run.span().is_some()
            && !matches!(stop.state, PlanState::Active | PlanState::Abandoned)
            && stop.reason != Some(PauseReason::Disk);
        stop.sweeps |= stop.delivers;
        stop.publishes &= !stop.delivers;
        if self.run.stop.is_none() || stop.delivered {
            self.run.stop = Some(stop);
        }
        if matches!(self.run.errand, Some(Errand::Underway)) {
            self.end_errand("it was interrupted".into());
        }
        self.cancel(|job| job.role != Role::Sweep);
        self.commons.stirred = true;
    }

    pub(super) fn close(&mut self, pause: bool) {
        if pause {
            self.pause(PauseReason::User, "the supervisor was stopped");
        }
        if self.run.env.is_some() {
            self.stop(Stop::letting_go());
        }
    }

    /// Once no job is left, publishes and sweeps as the stop asks, and then comes to rest.
    pub(super) fn wind_down(&mut self) {
        let publishes = self.publishes();
        let Some(stop) = self.run.stop.as_mut().filter(|_| self.run.jobs.is_empty()) else {
            return;
        };
        if stop.delivers && self.run.errand.is_none() {
            stop.delivers = false;
            stop.has_errand = true;
            self.run.errand = Some(Errand::Underway);
            self.run.finish.start_over();
            self.finish();
        } else if stop.has_errand {
            match self.run.errand.take_if(|errand| matches!(errand, Errand::Over(_))) {
                Some(Errand::Over(result)) => stop.take_in(result),
                _ => return self.finish(),
            }
            self.commons.stirred = true;
        } else if stop.delivers {
            // The user's own errand is over, and its answer is about to be fetched.
        } else if std::mem::take(&mut stop.publishes) && publishes {
            self.publish();
        } else if std::mem::take(&mut stop.sweeps) {
            let (history, is_done) = (stop.remove, stop.state == PlanState::Done);
            self.sweep(history, is_done);
        } else {
            self.come_to_rest();
        }
    }

    /// Whether a plan that stops short is still to be shown as a pull request.
    pub(super) fn publishes(&self) -> bool {
        self.run.record.setup.deliver == Deliver::Pr
            && self.run.span().is_some_and(|(base, tip)| base != tip)
    }

    fn publish(&mut self) {
        let summary = pull_request(&self.run.view());
        self.spawn(
            Role::Chore,
            |job| async move { publish(&job, summary).await },
            |driver, result| match result {
                Ok(url) => {
                    if let Some((stop, url)) = driver.run.stop.as_mut().zip(url.as_ref()) {
                        stop.message += &format!("; what landed is in the draft {url}");
                    }
                    driver.run.progress().pull_request = url;
                }
                Err(setback) => {
                    driver.remark(format!("no pull request was opened: {}", Refusal::from(setback)))
                }
            },
        );
    }

    /// With `history`, the plan's logs and kept attempts go too.
    fn sweep(&mut self, history: bool, is_done: bool) {
        if history {
            self.run.flights.clear();
        }
        let is_last = !self
            .neighbours()
            .any(|run| run.is_active() && run.stop.is_none() || run.is_sweeping());
        let is_wanted = is_done && self.run.record.setup.deliver != Deliver::Merge;
        let leftovers = Leftovers {
            worktrees: is_last && !self.run.settings().workspace.keep && self.pool().is_unused(),
            branch: self
                .run
                .span()
                .filter(|(base, tip)| base == tip && !is_wanted)
                .map(|span| span.1),
            history,
        };
        if leftovers.worktrees {
            self.commons.pools.remove(&self.run.record.project);
        }
        self.spawn(
            Role::Sweep,
            |job| sweep(job, leftovers),
            |driver, result| {
                if let Err(setback) = result {
                    driver
                        .remark(format!("not all could be cleaned up: {}", Refusal::from(setback)));
                }
            },
        );
    }

    pub(super) fn come_to_rest(&mut self) {
        let Some(stop) = self.run.stop.take_if(|_| self.run.jobs.is_empty()) else { return };
        if matches!(stop.state, PlanState::Done | PlanState::Abandoned) {
            self.clear_alerts(|_| true);
        }
        self.run.removed = stop.remove;
        if stop.remove {
            self.announce("plan.removed", None, "it was removed");
        } else if stop.state != PlanState::Active {
            let progress = self.run.progress();
            progress.state = stop.state;
            progress.reason = stop.reason;
            progress.delivered = stop.delivered;
            progress.stopped = Some(Timestamp::now());
            progress.draining = false;
            progress.message.clone_from(&stop.message);
            let event = self.announce(format!("plan.{}", stop.state), None, &stop.message);
            self.notify(event);
        }
        let may_go_on = !matches!(stop.state, PlanState::Done | PlanState::Abandoned);
        let env = self
            .run
            .env
            .take()
            .filter(|_| may_go_on && !self.run.record.progress.awaits_environment);
        match env {
            Some(env) => self.commons.environments.insert(self.run.record.id.clone(), env),
            None => self.commons.environments.remove(&self.run.record.id),
        };
        self.run.cx = None;
        self.run.awake = None;
        (self.run.queue, self.run.finish) = Default::default();
        self.run.flights.values_mut().for_each(|flight| flight.activity = None);
        self.commons.stirred = true;
    }
}
