//! A loop's course: what comes next, and what a landed round or audit changes.

use std::collections::HashSet;

use ralph_model::text::count;
use ralph_model::{Audit, Duty, GoalKind, LoopCall, LoopState, Table, TaskRecord};
use serde_json::Value;

/// So many rounds in a row that get nowhere stop the call.
const MAX_IDLE_ROUNDS: u32 = 3;

#[derive(Debug, PartialEq)]
pub(crate) enum NextStep {
    Take(Duty),
    Satisfied,
    /// The audit is not satisfied, and this is why no round follows.
    Stop(String),
}

/// What a call of at most `max_rounds` does when it has no task open.
pub(crate) fn next(state: &LoopState, call: &LoopCall, max_rounds: u32) -> NextStep {
    let ending = if call.idle >= MAX_IDLE_ROUNDS {
        Some(format!(
            "it stopped early, as {MAX_IDLE_ROUNDS} rounds in a row were blocked or changed nothing"
        ))
    } else {
        (call.rounds >= max_rounds)
            .then(|| format!("this call has had its {}", count(max_rounds as usize, "round")))
    };
    match ending {
        _ if call.audited && state.audit.as_ref().is_some_and(|audit| audit.satisfied) => {
            NextStep::Satisfied
        }
        Some(why) if call.audited => NextStep::Stop(why),
        None if !state.done_claimed => NextStep::Take(Duty::Round(state.rounds + 1)),
        _ => NextStep::Take(Duty::Audit(state.rounds)),
    }
}

/// Updates the loop's state for a round or an audit that lands.
pub(crate) fn advance(state: &mut LoopState, call: &mut LoopCall, task: &TaskRecord) {
    let (progress, report) = (&task.progress, &task.progress.report.round);
    state.runs = *call.run.get_or_insert(state.runs + 1);
    match task.spec.duty {
        Some(Duty::Round(number)) => {
            let is_idle = blocker(report).is_some() || !progress.made_progress;
            call.rounds += 1;
            call.idle = if is_idle { call.idle + 1 } else { 0 };
            call.audited = false;
            state.rounds = number;
            state.done_claimed = report.get("done") == Some(&Value::Bool(true));
            state.next = field(report, "next").into();
            state.comparison_due = progress.rederived.is_some();
        }
        Some(Duty::Audit(after_round)) => {
            state.done_claimed = false;
            call.audited = true;
            state.audit =
                Some(audit(task, after_round, state.terms.kind == Some(GoalKind::Design)));
        }
        _ => {}
    }
}

/// The audit that `task` made. Its gaps are the failed checks, which the task keeps as its
/// remarks, and the findings of each auditor who disagreed.
fn audit(task: &TaskRecord, after_round: u32, is_design: bool) -> Audit {
    let attempt = task.progress.attempts.last().cloned().unwrap_or_default();
    let agreed = !attempt.reviews.is_empty() && attempt.reviews.iter().all(|verdict| verdict.pass);
    let dissents = attempt.reviews.iter().filter(|verdict| !verdict.pass);
    let evidence =
        attempt.reviews.iter().map(|verdict| verdict.evidence.as_str()).filter(|it| !it.is_empty());
    let mut audit = Audit::default();
    audit.satisfied = Audit::is_satisfied_by(&attempt);
    audit.material = is_design.then_some(!agreed);
    audit.evidence = evidence.collect::<Vec<_>>().join("\n");
    audit.gaps = task
        .progress
        .remarks
        .iter()
        .chain(dissents.flat_map(|verdict| &verdict.findings))
        .cloned()
        .collect();
    let mut seen = HashSet::new();
    audit.gaps.retain(|gap| seen.insert(gap.clone()));
    audit.after_round = after_round;
    audit.checks = attempt.checks;
    audit.auditors = attempt.reviews;
    audit
}

pub(crate) fn field<'a>(report: &'a Table, name: &str) -> &'a str {
    report.get(name).and_then(Value::as_str).unwrap_or_default().trim()
}

pub(crate) fn wants_rederiving(report: &Table) -> bool {
    field(report, "mode").eq_ignore_ascii_case("rederive")
}

/// What a round says that it needs from a person, if it is blocked.
pub(crate) fn blocker(report: &Table) -> Option<&str> {
    let denials = ["", "false", "no", "none", "null", "n/a"];
    if report.get("blocked") == Some(&Value::Bool(true)) {
        return Some(field(report, "summary"))
            .filter(|it| !it.is_empty())
            .or(Some("it does not say why"));
    }
    Some(field(report, "blocked")).filter(|need| !denials.contains(&&*need.to_lowercase()))
}

#[cfg(test)]
mod tests {
    use ralph_model::{Attempt, Task, Verdict};
    use serde_json::json;

    use super::*;

    /// The course of a call of five rounds, each of which reports `report`, with audits that agree or not.
    fn course(report: Value, made_progress: bool, agrees: bool) -> String {
        let (mut state, mut call, mut course) =
            (LoopState::default(), LoopCall::default(), String::new());
        loop {
            let duty = match next(&state, &call, 5) {
                NextStep::Take(duty) => duty,
                NextStep::Satisfied => return course + "satisfied",
                NextStep::Stop(why) => return course + &why,
            };
            course += if matches!(duty, Duty::Round(_)) { "round " } else { "audit " };
            let (mut spec, mut attempt, mut verdict) =
                (Task::default(), Attempt::default(), Verdict::default());
            spec.duty = Some(duty);
            verdict.pass = agrees;
            attempt.reviews.push(verdict);
            let mut task = TaskRecord { spec: spec.into(), ..TaskRecord::default() };
            task.progress.report.round = report.as_object().unwrap().clone();
            task.progress.made_progress = made_progress;
            task.progress.attempts = vec![attempt];
            advance(&mut state, &mut call, &task);
        }
    }

    #[test]
    fn a_claim_to_be_done_brings_the_audit_forward() {
        assert_eq!(course(json!({"done": true}), true, true), "round audit satisfied");
        assert_eq!(
            course(json!({"done": true}), true, false),
            "round audit ".repeat(5) + "this call has had its 5 rounds"
        );
    }

    #[test]
    fn three_idle_rounds_stop_the_call() {
        for (report, made_progress) in [(json!({}), false), (json!({"blocked": "a key"}), true)] {
            assert!(
                course(report, made_progress, false)
                    .starts_with("round round round audit it stopped early")
            );
        }
        assert_eq!(
            course(json!({"blocked": ""}), true, true),
            "round ".repeat(5) + "audit satisfied"
        );
    }
}
