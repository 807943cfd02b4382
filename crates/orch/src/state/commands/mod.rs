//! What callers ask of the engine.
//!
//! A command that must wait, as `kill` does for its worker to stop, cancels the jobs in its way and
//! stays pending. It runs again from the top after each input, until it can reply.

mod activation;
mod import;
mod plan;
mod pull_request;
mod reject;
mod task;

use ralph_model::{PauseReason, PlanId, PlanProgress, PlanRecord};

pub(crate) use self::plan::MAX_NOTE_BYTES;
use super::message::{Command, CommandError, Effect, PlanCommand, Reply, RequestId};
use super::plan::PlanMachine;
use super::scheduler::Held;
use super::shared::Shared;
use super::{Plans, StopCause, TaskKey};

pub(super) struct Pending {
    request: RequestId,
    command: Command,
}

impl Pending {
    pub(super) fn new(request: RequestId, command: Command) -> Self {
        Self { request, command }
    }

    pub(super) fn plan(&self) -> Option<&PlanId> {
        if let Command::Plan { plan, .. } = &self.command { Some(plan) } else { None }
    }
}

/// How far a command got.
enum Step {
    Reply(Reply),
    /// It waits for jobs to end. These tasks must not start another meanwhile.
    Wait(Vec<TaskKey>),
    /// It has done its part, and this command gives the reply.
    Then(PlanCommand),
}

impl Step {
    const WAIT: Self = Self::Wait(Vec::new());

    fn say(message: String) -> Self {
        Self::Reply(Reply::Message(message))
    }
}

type StepResult = Result<Step, CommandError>;

/// Replies to every command that can finish now. Returns the tasks that the others wait for.
pub(super) fn run_pending(
    pending: &mut Vec<Pending>,
    plans: &mut Plans,
    shared: &mut Shared,
) -> Held {
    let (mut held, mut next) = (Held::new(), 0);
    while let Some(command) = pending.get(next) {
        let reply = match run(command, plans, shared) {
            Ok(Step::Wait(tasks)) => {
                if let Some(plan) = command.plan() {
                    held.entry(plan.clone()).or_default().extend(tasks);
                }
                next += 1;
                continue;
            }
            Ok(Step::Then(rest)) => {
                if let Command::Plan { command, .. } = &mut pending[next].command {
                    *command = rest;
                }
                (held, next) = (Held::new(), 0);
                continue;
            }
            Ok(Step::Reply(reply)) => Ok(reply),
            Err(error) => Err(error),
        };
        shared.emit(Effect::Reply(pending.remove(next).request, reply));
        // It may have ended what an older command waits for.
        (held, next) = (Held::new(), 0);
    }
    held
}

fn run(pending: &Pending, plans: &mut Plans, shared: &mut Shared) -> StepResult {
    let reply = match &pending.command {
        // The first import creates the plan. Later ones go the way of any other command.
        Command::Plan { plan: id, env, command: PlanCommand::Import(import) }
            if !plans.contains_key(id) =>
        {
            // The first sync finds what a branch that the plan takes up has beyond its base.
            let (base, created) = (import.record.progress.base.clone(), shared.timestamp());
            let progress =
                PlanProgress { tip: base.clone(), base, created, ..PlanProgress::default() };
            let record = PlanRecord { progress, ..import.record.clone() };
            let mut plan = PlanMachine::load(record, Vec::new(), import.root.clone(), shared);
            let step = import::import(&mut plan, import, env, shared)?;
            plans.insert(id.clone(), plan);
            return Ok(step);
        }
        Command::Plan { plan, env, command } => {
            let plan = plans.get_mut(plan).ok_or(CommandError::PlanRemoved)?;
            return plan::run(plan, command, pending.request, env, shared);
        }
        Command::Recover(env) => {
            plans.values_mut().for_each(|plan| activation::recover(plan, env, shared));
            Reply::Done
        }
        Command::Shutdown { pause } => {
            // Only the first request stops the plans, and so decides whether they pause.
            if !std::mem::replace(&mut shared.shutting_down, true) {
                plans.values_mut().for_each(|plan| shut_down(plan, *pause, shared));
            }
            if plans.values().any(|plan| !plan.is_stopped()) {
                return Ok(Step::WAIT);
            }
            Reply::Done
        }
        Command::LeaseSlot(project) if shared.jobs.is_sweeping(project) => return Ok(Step::WAIT),
        Command::LeaseSlot(project) => {
            let slots = shared.slots(project);
            let slot = slots.pick_cold();
            slots.acquire(slot);
            Reply::Slot(slot)
        }
        Command::ReleaseSlot(project, slot) => {
            shared.slots(project).release(*slot);
            Reply::Done
        }
    };
    Ok(Step::Reply(reply))
}

fn shut_down(plan: &mut PlanMachine, pause: bool, shared: &mut Shared) {
    if pause {
        plan.pause(PauseReason::User, "the supervisor was stopped", shared);
    } else if !plan.is_stopped() {
        plan.stop(StopCause::Detach { sweep: false }, shared);
    }
    plan.hurry_stop(shared);
}
