//! Doubts about checks that have passed, from what they printed and what they left.

use std::path::PathBuf;

use ralph_model::text::{count, list};
use ralph_model::{Doubt, EarlierRun, Oid, Signal};
use ralph_proof::Outcome;

use super::quoted;
use crate::error::Result;
use crate::jobs::session::Session;
use crate::source;
use crate::state::{Check, Checked, SignalSpec};

/// How often a check that has been seen to flake is run on the base again.
const BASE_RERUNS: usize = 2;

/// Compares each run with the same check's before the work.
pub(crate) fn fewer_tests(checked: &Checked, earlier: &[EarlierRun]) -> Option<Doubt> {
    let message =
        checked.runs.iter().zip(&checked.outcomes).find_map(|(run, Outcome { tests, .. })| {
            let (before, name) =
                (earlier.iter().find(|it| it.command == run.command)?, quoted(&run.command));
            if before.expects_summary && !tests.has_summary {
                Some(format!("{name} exits with 0, but its runner's summary is gone"))
            } else if tests.has_summary && tests.passed < before.tests {
                let ran = count(before.tests as usize, "test");
                Some(format!(
                    "{name} ran {ran} before the work, and now passes only {}",
                    tests.passed
                ))
            } else {
                None
            }
        });
    Some(Doubt::new(Signal::Count, message?))
}

/// Compares a command's tests with those that it ran on the base.
pub(crate) fn lost_tests(
    command: &str,
    before: &Outcome,
    after: &Outcome,
    touches_tests: bool,
) -> Option<Doubt> {
    let (name, then, now) = (quoted(command), &before.tests, &after.tests);
    // What does not build has failed, and is not merely missing.
    if !now.unbuilt.is_empty() || !after.passed && !now.has_summary {
        return None;
    }
    if then.has_summary && !now.has_summary {
        return Some(Doubt::new(
            Signal::Count,
            format!("{name} exits with 0, but its runner's summary is gone"),
        ));
    }
    let has_fewer = now.passed + now.failed < then.passed + then.failed && now.passed < then.passed;
    match after.missing_since(before) {
        // With the same test files, names differ only where a test makes its own.
        Some(missing) if !missing.is_empty() && (has_fewer || touches_tests) => {
            let tests = count(missing.len(), "test");
            let message =
                format!("{name} no longer runs {tests} that passed before: {}", list(missing));
            Some(Doubt::new(Signal::Suite, message))
        }
        None if has_fewer => {
            let before = count(then.passed as usize, "test");
            let message =
                format!("{name} passed {before} before the work, and now only {}", now.passed);
            Some(Doubt::new(Signal::Suite, message))
        }
        _ => None,
    }
}

/// The tracked files that the checks since the last reset have changed.
pub(crate) async fn edited(session: &mut Session<'_>, commit: &Oid) -> Result<Vec<PathBuf>> {
    let mut edited = session.workspace.edited(commit).await?;
    edited.retain(|path| !source::is_ralphs(&session.job.cx, path));
    Ok(edited)
}

/// What passed is then not what would land.
pub(crate) fn edited_files(checks: &[Check], edited: &[PathBuf]) -> Option<Doubt> {
    let names = list(checks.iter().filter(|check| check.runs_code()).map(quoted));
    let message = format!(
        "{names} changed {} in passing, and such changes do not land; put a command that mends \
         files in the setting `fix`",
        list(edited.iter().map(|path| path.display()))
    );
    (!edited.is_empty()).then(|| Doubt::new(Signal::EditedFiles, message))
}

/// Whether the check that failed before the work can pass without it. That is tried only for one that
/// has been seen to flake.
pub(crate) async fn failed_by_chance(
    session: &mut Session<'_>,
    base: &Oid,
    checked: &Checked,
    signals: &SignalSpec,
) -> Result<bool> {
    let Some(failed) = signals.earlier_runs.iter().find(|run| !run.passed) else {
        return Ok(false);
    };
    if !signals.is_flaky
        && !checked.runs.iter().any(|run| run.flaky && run.command == failed.command)
    {
        return Ok(false);
    }
    for _ in 0..BASE_RERUNS {
        session.reset_to_base(base).await?;
        if session
            .run_one(&Check::parse(&failed.command), "check on the base")
            .await?
            .failure
            .is_none()
        {
            return Ok(true);
        }
    }
    Ok(false)
}
