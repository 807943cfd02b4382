//! A loop's course: what comes next, and what a landed round or audit changes.

use std::collections::HashSet;

use ralph_model::text::count;
use ralph_model::{Audit, Duty, GoalKind, LoopCall, LoopState, Table, TaskRecord};
use serde_json::Value;

/// So many rounds in a row that get nowhere stop the call.
const MOST_IDLE: u32 = 3;

#[derive(Debug, PartialEq)]
pub(crate) enum Next {
    Take(Duty),
    Satisfied,
    /// The audit is not satisfied, and this is why no round follows.
    Stop(String),
}

/// What a call of at most `most_rounds` does when it has no task open.
pub(crate) fn next(state: &LoopState, call: &LoopCall, most_rounds: u32) -> Next {
    let ending = if call.idle >= MOST_IDLE {
        Some(format!(
            "it stopped early, as {MOST_IDLE} rounds in a row were blocked or changed nothing"
        ))
    } else {
        (call.rounds >= most_rounds)
            .then(|| format!("this call has had its {}", count(most_rounds as usize, "round")))
    };
    match ending {
        _ if call.audited && state.audit.as_ref().is_some_and(|audit| audit.satisfied) => {
            Next::Satisfied
        }
        Some(why) if call.audited => Next::Stop(why),
        None if !state.done_claimed => Next::Take(Duty::Round(state.rounds + 1)),
        _ => Next::Take(Duty::Audit(state.rounds)),
    }
}

/// Takes in a round or an audit that lands.
pub(crate) fn advance(state: &mut LoopState, call: &mut LoopCall, task: &TaskRecord) {
    let (progress, report) = (&task.progress, &task.progress.report.round);
    state.runs = *call.run.get_or_insert(state.runs + 1);
    match task.spec.duty {
        Some(Duty::Round(number)) => {
            let is_idle = blocker(report).is_some() || !progress.made_headway;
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

/// The failing checks and every dissent's findings are its gaps.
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
    fn course(report: Value, made_headway: bool, agrees: bool) -> String {
        let (mut state, mut call, mut course) =
            (LoopState::default(), LoopCall::default(), String::new());
        loop {
            let duty = match next(&state, &call, 5) {
                Next::Take(duty) => duty,
                Next::Satisfied => return course + "satisfied",
                Next::Stop(why) => return course + &why,
            };
            course += if matches!(duty, Duty::Round(_)) { "round " } else { "audit " };
            let (mut spec, mut attempt, mut verdict) =
                (Task::default(), Attempt::default(), Verdict::default());
            spec.duty = Some(duty);
            verdict.pass = agrees;
            attempt.reviews.push(verdict);
            let mut task = TaskRecord { spec: spec.into(), ..TaskRecord::default() };
            task.progress.report.round = report.as_object().unwrap().clone();
            task.progress.made_headway = made_headway;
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
        for (report, made_headway) in [(json!({}), false), (json!({"blocked": "a key"}), true)] {
            assert!(
                course(report, made_headway, false)
                    .starts_with("round round round audit it stopped early")
            );
        }
        assert_eq!(
            course(json!({"blocked": ""}), true, true),
            "round ".repeat(5) + "audit satisfied"
        );
    }
}
