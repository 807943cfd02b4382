//! Setting a plan going: for a user, or after a restart.

use std::sync::Arc;

use jiff::Timestamp;
use ralph_agent_pty::AwakeGuard;
use ralph_model::text::list;
use ralph_model::{Environment, PauseReason, PlanState, Refusal};
use tokio_util::sync::CancellationToken;

use super::Driver;
use super::run::Role;
use crate::context::Context;
use crate::intake::variables::{lacking, names, restricted};
use crate::steps::sync::take_over;

impl Driver<'_> {
    /// Refuses what would keep the plan from becoming active, `in_place` or not.
    pub(super) fn may_activate(&self, in_place: bool) -> Result<(), Refusal> {
        let slug = &self.run.record.slug;
        if self.commons.closing {
            return Err(Refusal::failed("the supervisor is stopping").hint("try again"));
        }
        if let Some(message) = self.halted_by() {
            return Err(Refusal::failed(format!("{slug} is halted: {message}")));
        }
        let mut rivals = self.neighbours().filter(|it| in_place && it.in_place() && it.is_active());
        match rivals.find(|it| it.checkout() == self.run.checkout()).map(|it| &it.record.slug) {
            Some(other) => Err(Refusal::invalid(format!(
                "the plan {other} is running in place in this directory"
            ))
            .hint(format!("wait for it with `radioactive_ralph plan wait {other}`, or pause it"))),
            None => Ok(()),
        }
    }

    /// Sets the plan going with `env`, or if it is going, has it take in the user's commits.
    pub(super) fn activate(&mut self, env: Environment) {
        let was = self.run.record.progress.clone();
        let waited = [PauseReason::RateLimited, PauseReason::Unavailable, PauseReason::Budget];
        self.forgive_providers(was.reason.is_some_and(|reason| waited.contains(&reason)));
        // What concerned the plan as a whole will be raised again if it still holds.
        self.clear_alerts(|alert| alert.task.is_none());
        if names(&env) != self.run.record.setup.variables {
            Arc::make_mut(&mut self.run.record.setup).variables = names(&env);
            self.run.unwritten.whole = true;
        }
        let progress = self.run.progress();
        progress.draining = false;
        progress.awaits_environment = false;
        if was.state != PlanState::Active {
            progress.state = PlanState::Active;
            progress.reason = None;
            progress.delivered = false;
            progress.started = Some(Timestamp::now());
            progress.stopped = None;
            progress.message = String::new();
            progress.turns = 0;
            progress.repairs = 0;
            progress.rejections = 0;
            progress.deadline = None;
            progress.remarks.clear();
            // A loop that was only kept from delivering has its verdict already.
            if was.reason != Some(PauseReason::Delivery) {
                self.renew_call();
            }
            let title = self.run.heading().title;
            self.announce("plan.active", None, &title);
        }
        self.take_up(env);
    }

    fn take_up(&mut self, env: Environment) {
        self.run.awake.get_or_insert_with(|| AwakeGuard::hold(&env));
        self.run.flights.values_mut().for_each(|flight| flight.stuck = false);
        self.run.wants_connect |= self.run.env.as_ref() != Some(&env);
        self.run.wants_sync = true;
        self.run.env = Some(env);
    }

    /// Goes on with a plan that an earlier engine left active, if `env` is no poorer than it had.
    pub(crate) fn recover(&mut self, env: &Environment) {
        if self.run.record.progress.state != PlanState::Active
            || self.run.env.is_some()
            || self.commons.closing
        {
            return;
        }
        let variables = &self.run.record.setup.variables;
        let (missing, env) = (lacking(variables, env), restricted(variables, env));
        self.take_up(env);
        if missing.is_empty() {
            self.announce(
                "plan.notice",
                None,
                "the supervisor has restarted, and goes on with the plan",
            );
        } else {
            self.run.progress().awaits_environment = true;
            self.pause(
                PauseReason::Environment,
                &format!("the restarted supervisor lacks {}", list(missing)),
            );
        }
    }

    /// Gives a client's variables to a plan that a restart left without.
    /// `false` asks to be called again.
    pub(crate) fn lend(&mut self, env: &Environment) -> bool {
        self.recover(env);
        let progress = &self.run.record.progress;
        if progress.awaits_environment && lacking(&self.run.record.setup.variables, env).is_empty()
        {
            if self.run.stop.is_some() {
                return false;
            }
            // It is the same run that goes on, with what is left of its time and its turns.
            let kept =
                (progress.deadline, progress.turns, progress.draining, progress.call.clone());
            if progress.state == PlanState::Paused && self.may_activate(self.run.in_place()).is_ok()
            {
                self.activate(env.clone());
                let progress = self.run.progress();
                (progress.deadline, progress.turns, progress.draining, progress.call) = kept;
            }
        }
        true
    }

    /// Sees to it that the plan has its context. Returns false while that is being made.
    pub(super) fn connect(&mut self) -> bool {
        let Some(env) =
            self.run.env.clone().filter(|_| self.run.wants_connect || self.run.cx.is_none())
        else {
            if self.run.cx.is_none() {
                self.come_to_rest();
            }
            return self.run.cx.is_some();
        };
        if self.run.has_chore() {
            return false;
        }
        let (host, plan, root) =
            (self.commons.host.clone(), self.run.record.clone(), self.run.root.clone());
        let is_first = self.run.cx.is_none();
        let step = async move {
            let cx = Context::new(host, plan, root, env).await?;
            if is_first {
                take_over(&cx).await?;
            }
            Ok(cx)
        };
        self.run.wants_connect = false;
        self.run.wants_reread = true;
        self.launch(
            Role::Chore,
            None,
            CancellationToken::new(),
            step,
            |driver, result| match result {
                Ok(cx) => driver.run.cx = Some(Arc::new(cx)),
                Err(setback) => {
                    driver.suffer(setback);
                    driver.run.env.take_if(|_| driver.run.cx.is_none());
                }
            },
        );
        false
    }
}
