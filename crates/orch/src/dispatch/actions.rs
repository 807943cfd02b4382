//! What users do to plans, tasks and alerts.
//!
//! Each of these is called again after every message until it gives its answer, so one that must
//! wait for workers to stop simply asks them to, and says "not yet".

use ralph_model::text::{count, head};
use ralph_model::{
    Candidate, Category, Environment, Failure, PauseReason, PlanState, Refusal, Retry, Severity,
    Stage, TaskState, WorkReport,
};

use super::Driver;
use super::stop::Stop;
use crate::decide::reaction::{reopen, revive};
use crate::intake::variables::lacking;

const NOTE_LIMIT: usize = 8 << 10;
const MOST_NOTES: usize = 20;

/// An action, once its plan and its task have been found.
pub(crate) enum Order {
    Resume,
    Pause,
    Drain,
    Abandon,
    Remove,
    /// `asked` is set once this call's own errand has begun.
    Deliver {
        asked: bool,
    },
    /// What `Deliver` becomes, to be answered once the plan shows its new state.
    Delivered(Result<String, String>),
    Note(String),
    RetryFailed(Retry),
    ClearAlert(u64),
    Task(u32, TaskOrder),
}

pub(crate) enum TaskOrder {
    Approve,
    Skip,
    Kill,
    Retry(Retry),
    /// Check and land the user's own commit, which changes these files.
    Offer(Candidate, String),
}

/// A `plan deliver`, which runs whatever the plan's state and leaves that as it is.
pub(crate) enum Errand {
    Underway,
    Over(Result<String, String>),
}

type Answered = Result<Option<String>, Refusal>;

impl Driver<'_> {
    pub(crate) fn act(&mut self, order: &mut Order, env: &Environment) -> Answered {
        let (slug, state) = (self.run.record.slug.clone(), self.run.record.progress.state);
        if self.run.removed {
            return if matches!(order, Order::Remove) {
                Ok(Some(self.farewell("removed")))
            } else {
                Err(super::removed())
            };
        }
        if self.run.stop.is_some() && !matches!(order, Order::Deliver { asked: true }) {
            return Ok(None);
        }
        let answer = match order {
            Order::Resume => return self.resume(env),
            Order::Pause if state == PlanState::Active => {
                self.pause(PauseReason::User, "you paused it");
                return Ok(None);
            }
            Order::Drain if state == PlanState::Active => {
                self.run.progress().draining = true;
                format!("{slug} starts nothing more, and pauses once its turns are over")
            }
            Order::Pause | Order::Drain => format!("{slug} is {state}"),
            Order::Abandon if state == PlanState::Abandoned => self.farewell("abandoned"),
            Order::Abandon if state == PlanState::Done => {
                return Err(Refusal::invalid(format!("{slug} is done already")));
            }
            Order::Remove if state == PlanState::Active => {
                let hint = format!("stop it first with `radioactive_ralph plan abandon {slug}`");
                return Err(Refusal::invalid(format!("{slug} is active")).hint(hint));
            }
            Order::Abandon | Order::Remove => {
                let message =
                    format!("you abandoned it; `radioactive_ralph plan rm {slug}` forgets it");
                self.run.env.get_or_insert_with(|| env.clone());
                self.stop(if matches!(order, Order::Remove) {
                    Stop::removal()
                } else {
                    Stop::new(PlanState::Abandoned, None, message)
                });
                return Ok(None);
            }
            Order::Deliver { asked } => {
                let Some(result) = self.run_errand(asked, env)? else { return Ok(None) };
                *order = Order::Delivered(result);
                return self.act(order, env);
            }
            Order::Delivered(result) => result.clone().map_err(Refusal::failed)?,
            Order::Note(text) => {
                let notes = &mut self.run.progress().notes;
                notes.push(head(text.trim(), NOTE_LIMIT));
                notes.drain(..notes.len().saturating_sub(MOST_NOTES));
                self.announce("plan.note", None, text);
                format!("every later turn and review of {slug} gets this note")
            }
            Order::RetryFailed(retry) => self.retry_failed(retry, env)?,
            Order::ClearAlert(id) => {
                self.clear_alerts(|alert| alert.id == *id);
                let is_free = !self
                    .run
                    .record
                    .progress
                    .alerts
                    .iter()
                    .any(|it| it.severity == Severity::Critical);
                format!(
                    "alert {id} is cleared{}",
                    self.go_on_if(state == PlanState::Halted && is_free, env)
                )
            }
            Order::Task(key, order) => {
                let index = self
                    .run
                    .index(*key)
                    .ok_or_else(|| Refusal::failed("the task has left the plan"))?;
                return self.act_on(index, order, env);
            }
        };
        Ok(Some(answer))
    }

    fn resume(&mut self, env: &Environment) -> Answered {
        let slug = self.run.record.slug.clone();
        match self.run.record.progress.state {
            PlanState::Done => return Ok(Some(format!("{slug} is done"))),
            PlanState::Failed => return self.retry_failed(&Retry::default(), env).map(Some),
            PlanState::Active => self.forgive_providers(true),
            PlanState::Staged => {}
            _ => self.run.progress().no_wait = false,
        }
        self.may_activate(self.run.in_place())?;
        self.activate(env.clone());
        Ok(Some(format!("{slug} is active")))
    }

    /// Sets a stopped plan going as a side effect, which must not cost it any of its variables.
    fn go_on_if(&mut self, should: bool, env: &Environment) -> String {
        if !should || self.may_activate(self.run.in_place()).is_err() {
            return String::new();
        }
        let own = self.commons.environments.get(&self.run.record.id);
        match own
            .or(Some(env).filter(|env| lacking(&self.run.record.setup.variables, env).is_empty()))
        {
            Some(env) => {
                self.activate(env.clone());
                format!(", and {} goes on", self.run.record.slug)
            }
            None => format!("; `{}` goes on", self.rerun()),
        }
    }

    fn farewell(&self, fate: &str) -> String {
        let kept = self
            .run
            .record
            .setup
            .branch
            .as_ref()
            .filter(|_| self.run.span().is_some_and(|(base, tip)| base != tip));
        let kept = kept.map(|branch| format!("; what landed stays on {branch}"));
        format!("{} is {fate}{}", self.run.record.slug, kept.unwrap_or_default())
    }

    fn run_errand(
        &mut self,
        asked: &mut bool,
        env: &Environment,
    ) -> Result<Option<Result<String, String>>, Refusal> {
        if !*asked && self.run.errand.is_none() {
            if self.run.span().is_none() {
                return Err(Refusal::invalid(format!(
                    "{} has no branch to deliver",
                    self.run.record.slug
                )));
            }
            *asked = true;
            self.run.env.get_or_insert_with(|| env.clone());
            self.run.errand = Some(Errand::Underway);
        }
        let Some(Errand::Over(result)) =
            self.run.errand.take_if(|it| *asked && matches!(it, Errand::Over(_)))
        else {
            return Ok(None);
        };
        if self.run.record.progress.state != PlanState::Active {
            self.stop(Stop::after_errand());
        }
        Ok(Some(result))
    }

    fn retry_failed(&mut self, retry: &Retry, env: &Environment) -> Result<String, Refusal> {
        let is_failed = |it: &usize| self.run.tasks[*it].progress.state == TaskState::Failed;
        let failed: Vec<usize> = (0..self.run.tasks.len()).filter(is_failed).collect();
        if failed.is_empty() && self.run.record.progress.state != PlanState::Failed {
            return Err(Refusal::invalid(format!(
                "no task of {} has failed",
                self.run.record.slug
            )));
        }
        self.may_activate(self.run.in_place())?;
        failed.iter().for_each(|index| self.give_new_attempts(*index, retry));
        self.reopen_plan(env);
        Ok(format!(
            "{} is active, with {} to try again",
            self.run.record.slug,
            count(failed.len(), "task")
        ))
    }

    fn act_on(&mut self, index: usize, order: &TaskOrder, env: &Environment) -> Answered {
        let task = &self.run.tasks[index];
        let (id, key, state) = (task.spec.id.clone(), task.key, task.progress.state);
        let plan = &self.run.record.progress;
        let (at_gate, has_failed) =
            (plan.reason == Some(PauseReason::Approval), plan.state == PlanState::Failed);
        let refuse = |why: &str| Err(Refusal::invalid(format!("{id} {why}")));
        match order {
            TaskOrder::Retry(_) | TaskOrder::Offer(..)
                if state.is_cleared() && task.spec.duty.is_some() =>
            {
                return refuse("is in the loop's record, and is never repeated");
            }
            TaskOrder::Approve if !task.spec.approval => return refuse("needs no approval"),
            TaskOrder::Skip | TaskOrder::Kill if state == TaskState::Done => {
                return refuse("is done already");
            }
            TaskOrder::Kill if matches!(state, TaskState::Failed | TaskState::Skipped) => {
                return refuse(&format!("is {state} already"));
            }
            TaskOrder::Retry(_) | TaskOrder::Offer(..) if state == TaskState::Blocked => {
                return refuse(
                    "cannot run while a task before it has failed; retry or skip that one",
                );
            }
            TaskOrder::Offer(..) if state == TaskState::Pending => {
                return refuse("still waits for the tasks before it");
            }
            TaskOrder::Retry(_) | TaskOrder::Offer(..) => self.may_activate(self.run.in_place())?,
            _ => {}
        }
        if !matches!(order, TaskOrder::Approve) && !self.hold(key) {
            return Ok(None);
        }
        self.run.held.remove(&key);
        Ok(Some(match order {
            TaskOrder::Approve => {
                self.run.task(index).approved = true;
                self.announce("task.approved", Some(id.clone()), "you approved it");
                if state == TaskState::ReadyPendingApproval {
                    self.requeue(index);
                }
                format!("{id} is approved{}", self.go_on_if(at_gate, env))
            }
            TaskOrder::Skip => {
                self.skip(index, "you skipped it");
                format!("{id} is skipped{}", self.go_on_if(at_gate || has_failed, env))
            }
            TaskOrder::Kill => {
                self.fail(index, Failure::new(Category::Killed, "you killed it"));
                format!("{id} is killed; `radioactive_ralph retry {id}` goes on from its files")
            }
            TaskOrder::Retry(retry) => {
                self.give_new_attempts(index, retry);
                self.reopen_plan(env);
                format!("{id} gets a new attempt")
            }
            TaskOrder::Offer(work, files) => {
                self.give_new_attempts(index, &Retry::default());
                self.open_attempt(index);
                self.set_state(index, TaskState::Verifying, "your own commit");
                self.run.flight(index);
                let progress = self.run.task(index);
                progress.work = Some(work.clone());
                progress.stage = Some(Stage::Landing);
                progress.by_hand = true;
                progress.files = files.clone();
                progress.report = WorkReport::default();
                progress.remarks = Vec::new();
                self.reopen_plan(env);
                format!("{id} lands if its checks pass on your commit")
            }
        }))
    }

    fn give_new_attempts(&mut self, index: usize, retry: &Retry) {
        let spec = self.run.tasks[index].spec.clone();
        self.end_attempt(index, None);
        self.run.flights.remove(&self.run.tasks[index].key);
        self.clear_alerts(|alert| alert.task.as_ref() == Some(&spec.id));
        if let Some(mut selection) = self.run.progress().selection.take() {
            let needed = self.run.graph.with_prerequisites(&[index]).into_iter();
            selection.extend(needed.map(|index| self.run.tasks[index].spec.id.clone()));
            self.run.progress().selection = Some(selection);
        }
        let is_graft = self.run.record.progress.graft.as_ref().is_some_and(|it| it.task == spec.id);
        let progress = self.run.task(index);
        let was_done = progress.state == TaskState::Done;
        if was_done {
            reopen(progress, &spec)
        } else {
            revive(progress, &spec)
        }
        // The files of a conflict's repair are the plan's own work.
        progress.work.take_if(|_| retry.clean && !is_graft);
        if let Some(note) = &retry.note {
            // A note is for an agent, so the checks must not spare it.
            progress.note = Some(head(note.trim(), NOTE_LIMIT));
            progress.check_first = false;
        }
        self.run.finish.start_over();
    }

    fn reopen_plan(&mut self, env: &Environment) {
        match self.run.record.progress.state {
            PlanState::Staged => {}
            PlanState::Active if self.run.is_active() => self.run.wants_sync = true,
            _ => self.activate(env.clone()),
        }
        self.rebuild();
    }
}
