//! The commands for a whole plan.

use std::sync::Arc;

use ralph_model::text::head;
use ralph_model::{Environment, PauseReason, PlanSetup, PlanState, Retry, Severity};

use super::{Step, StepResult, activation, import, reject, task};
use crate::advice;
use crate::state::event::EventKind;
use crate::state::message::{CommandError, PlanCommand, RequestId, TaskCommand};
use crate::state::plan::PlanMachine;
use crate::state::shared::Shared;
use crate::state::{StopCause, agents, output};

pub(crate) const MAX_NOTE_BYTES: usize = 8 << 10;
const MAX_NOTES: usize = 20;

pub(super) fn run(
    plan: &mut PlanMachine,
    command: &PlanCommand,
    request: RequestId,
    env: &Environment,
    shared: &mut Shared,
) -> StepResult {
    use PlanCommand::*;

    let (slug, state) = (plan.data.record().slug.clone(), plan.data.progress().state);
    let message = match command {
        Remove if plan.data.is_removed() => farewell(plan, "removed"),
        _ if plan.data.is_removed() => return Err(CommandError::PlanRemoved),
        LendEnvironment => return activation::lend_environment(plan, env, shared),
        // A command acts on the state that the plan is stopping for, so it waits for that.
        _ if plan.is_stopping() => {
            if matches!(command, Pause | Abandon | Task(_, TaskCommand::Kill)) {
                plan.hurry_stop(shared);
            }
            return Ok(Step::WAIT);
        }

        Import(given) => return import::import(plan, given, env, shared),
        Resume(setup) => return resume(plan, setup.as_ref(), env, shared),
        RetryFailed(retry) => return task::retry_failed(plan, retry, env, shared),
        Task(key, command) => return task::run(plan, *key, command, env, shared),
        ReportRejection(key) => return reject::report(plan, *key),
        PullRequest(news) => return super::pull_request::run(plan, news, env, shared),
        Deliver => return deliver(plan, request, env, shared),

        Pause if state == PlanState::Active || !plan.is_stopped() => {
            plan.pause(PauseReason::User, "you paused it", shared);
            return run(plan, command, request, env, shared);
        }
        Drain if state == PlanState::Active => {
            plan.data.progress_mut().draining = true;
            format!("{slug} starts nothing more, and pauses once its turns are over")
        }
        // Otherwise the next approval or answer would start it again.
        Pause | Drain if plan.data.progress().reason == Some(PauseReason::Approval) => {
            let cause = StopCause::Paused(output::Pause {
                reason: PauseReason::User,
                cause: "you paused it".into(),
            });
            let message = advice::stop_message(&cause, plan.data.record());
            plan.data.announce(EventKind::Plan(state), None, &message, shared);
            let progress = plan.data.progress_mut();
            (progress.reason, progress.message) = (Some(PauseReason::User), message);
            format!("{slug} is {state}")
        }
        Pause | Drain => format!("{slug} is {state}"),

        Abandon if state == PlanState::Abandoned => farewell(plan, "abandoned"),
        Abandon if state == PlanState::Done => return Err(CommandError::PlanDone { plan: slug }),
        Remove if state == PlanState::Active => {
            return Err(CommandError::PlanActive { plan: slug });
        }
        Remove if !plan.is_stopped() => return Ok(Step::WAIT),
        Abandon | Remove => {
            plan.data.env.get_or_insert_with(|| env.clone());
            if let Remove = command {
                for key in plan.data.tasks.keys() {
                    plan.pipeline.remove(key, &plan.data, shared);
                }
                plan.stop(StopCause::Removed, shared);
            } else {
                plan.stop(StopCause::Abandoned, shared);
            }
            return run(plan, command, request, env, shared);
        }

        Note(text) => {
            let notes = &mut plan.data.progress_mut().notes;
            notes.push(head(text.trim(), MAX_NOTE_BYTES));
            notes.drain(..notes.len().saturating_sub(MAX_NOTES));
            plan.data.announce(EventKind::PlanNote, None, text, shared);
            format!("every later turn and review of {slug} gets this note")
        }
        ClearAlert(id) => {
            plan.data.clear_alerts(|alert| alert.id == *id, shared);
            let mut alerts = plan.data.progress().alerts.iter();
            let mut message = format!("alert {id} is cleared");
            if state == PlanState::Halted && alerts.all(|it| it.severity != Severity::Critical) {
                message += &activation::restart_if_possible(plan, env, shared);
            }
            message
        }
    };
    Ok(Step::say(message))
}

fn resume(
    plan: &mut PlanMachine,
    setup: Option<&Arc<PlanSetup>>,
    env: &Environment,
    shared: &mut Shared,
) -> StepResult {
    let (slug, state) = (plan.data.record().slug.clone(), plan.data.progress().state);
    if state == PlanState::Done {
        return Ok(Step::say(format!("{slug} is done")));
    }
    activation::check_own(&plan.data, shared)?;
    if let Some(wait) = setup.and_then(|setup| import::change_settings(plan, setup, shared)) {
        return Ok(wait);
    }
    match state {
        PlanState::Failed => return task::retry_failed(plan, &Retry::default(), env, shared),
        PlanState::Active => agents::reset_providers(&mut plan.data, true, shared),
        PlanState::Staged => {}
        _ => plan.data.progress_mut().no_wait = false,
    }
    activation::activate(plan, env.clone(), shared);
    Ok(Step::say(format!("{slug} is active")))
}

fn deliver(
    plan: &mut PlanMachine,
    request: RequestId,
    env: &Environment,
    shared: &mut Shared,
) -> StepResult {
    if let Some(result) = plan.take_delivery_result(request) {
        return result.map(Step::say).map_err(CommandError::NotDelivered);
    }
    if shared.shutting_down {
        return Err(CommandError::ShuttingDown);
    }
    if plan.data.span().is_none() {
        return Err(CommandError::NoBranch { plan: plan.data.record().slug.clone() });
    }
    if plan.requested_delivery().is_none() {
        plan.request_delivery(request, env, shared);
    }
    Ok(Step::WAIT)
}

fn farewell(plan: &PlanMachine, fate: &str) -> String {
    let record = plan.data.record();
    match &record.setup.branch {
        Some(branch) if plan.data.has_undelivered_commits() => {
            format!("{} is {fate}; what landed stays on {branch}", record.slug)
        }
        _ => format!("{} is {fate}", record.slug),
    }
}
