//! What a worker answers, cut down to what it could honestly have said. It is stored and shown here.

use ralph_git::Snapshot;
use ralph_model::text::{head, one_line, tail};
use ralph_model::{Failure, Usage};
use ralph_observe::Activity;
use serde_json::Value;

use crate::report;
use crate::shell::MAX_OUTPUT_BYTES;
use crate::state::{Check, Checked, TurnEnd, TurnResult};

const MAX_TEXT_BYTES: usize = 4000;
pub(super) const MAX_REMARKS: usize = 20;

pub(super) fn text(text: &str) -> String {
    head(text, MAX_TEXT_BYTES)
}

pub(super) fn remarks(remarks: &[String]) -> Vec<String> {
    remarks.iter().take(MAX_REMARKS).map(|remark| text(remark)).collect()
}

pub(super) fn failure(failure: &Failure) -> Failure {
    Failure::new(failure.category, text(&failure.message))
        .with_output(tail(&failure.output, 2 * MAX_OUTPUT_BYTES))
}

/// A negative cost would add to the budget.
fn usage(usage: Usage) -> Usage {
    Usage::new(usage.input_tokens, usage.cached_tokens, usage.output_tokens, usage.cost_usd)
}

pub(super) fn activity(activity: &Activity) -> Activity {
    Activity::new(one_line(&activity.doing, 400), usage(activity.usage))
}

pub(super) fn snapshot(snapshot: Snapshot) -> Snapshot {
    Snapshot { warnings: remarks(&snapshot.warnings), ..snapshot }
}

pub(super) fn report(report: Option<Value>) -> Option<Value> {
    report.filter(|it| it.to_string().len() as u64 <= 2 * report::MAX_BYTES)
}

/// A turn that `provider` was asked to take, and so is charged to no other.
pub(super) fn turn(turn: TurnResult, provider: Option<&String>) -> TurnResult {
    let end = match turn.end {
        TurnEnd::Failed(it) => TurnEnd::of(Some(failure(&it)), None),
        TurnEnd::ProviderUnavailable { failure: it, retry_at } => {
            TurnEnd::of(Some(failure(&it)), retry_at)
        }
        end => end,
    };

    let mut session =
        turn.session.filter(|it| Some(&it.provider) == provider && it.id.len() <= MAX_TEXT_BYTES);
    session.iter_mut().for_each(|it| it.usage = usage(it.usage));
    TurnResult {
        provider: provider.cloned(),
        end,
        usage: usage(turn.usage),
        report: report(turn.report),
        last_message: tail(&turn.last_message, MAX_TEXT_BYTES),
        denied: remarks(&turn.denied),
        session,
    }
}

/// Adds to `checked` how `checks` went. Fails unless `ran` accounts for just those, in order, up to
/// the first that failed.
pub(super) fn add_checks(
    checked: &mut Checked,
    checks: &[Check],
    ran: Checked,
) -> Result<(), &'static str> {
    let count = ran.runs.len();
    let is_complete = if ran.failure.is_some() {
        (1..=checks.len()).contains(&count)
    } else {
        count == checks.len()
    };
    let is_as_asked = ran.runs.iter().zip(checks).enumerate().all(|(index, (run, check))| {
        run.command == check.to_string()
            && run.passed == (ran.failure.is_none() || index + 1 < count)
    });
    if !is_complete || !is_as_asked || ran.outcomes.len() != count {
        return Err("it told of other checks than it was asked to run");
    }
    checked.runs.extend(ran.runs);
    checked.outcomes.extend(ran.outcomes);
    checked.output += &tail(&ran.output, 2 * MAX_TEXT_BYTES * count);
    checked.failure = ran.failure.as_ref().map(failure);
    checked.could_not_start = ran.could_not_start;
    checked.absent = ran.absent.as_deref().map(text);
    Ok(())
}
