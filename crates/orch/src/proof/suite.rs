//! The project's own tests: once on the base, and then with each piece of work.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use ralph_model::text::{count, list};
use ralph_model::{Category, Failure, Oid};
use ralph_proof::{Outcome, TestRun, UNNAMED};

use super::history::Files;
use super::{quoted, results};
use crate::context::JobContext;
use crate::error::Result;
use crate::jobs::session::Session;
use crate::state::{Baseline, BaselineSpec, Check, Checked, SignalSpec, SuiteRule, SuiteSpec};
use crate::target::Revision;

/// A suite that takes longer on the base is too slow to run for each task.
const MAX_BASELINE: Duration = Duration::from_secs(120);
/// How many more runs a test that is known to flake must fail, before it counts as broken.
const FLAKY_RERUNS: usize = 3;

pub(crate) async fn baseline(job: &JobContext, spec: BaselineSpec) -> Result<Baseline> {
    let mut bounded = job.clone();
    bounded.control.cancel = job.control.cancel.child_token();
    let (mut session, mut files) = (Session::open(&bounded, spec.slot).await?, Files::Base);
    if let Some(base) = &spec.base {
        session.reset_to_base(base).await?;
        files = session.files_of(base).await?;
    }
    let check = Check::Command(spec.command.clone());
    let mut run = std::pin::pin!(session.run_one(&check, "suite on the base"));
    let Ok(checked) = tokio::time::timeout(MAX_BASELINE, &mut run).await else {
        bounded.control.cancel.cancel();
        drop(run.await);
        return job.control.check_cancelled().map(|()| Baseline::TooSlow);
    };
    let checked = checked?;
    let outcome = checked.outcome();
    match checked.failure.clone() {
        Some(failure) if failure.category == Category::TimedOut => Ok(Baseline::TooSlow),
        Some(failure) if failure.category != Category::CheckFailed || cannot_start(&checked) => {
            job.cx.require_free_space()?;
            Ok(Baseline::CannotStart(failure))
        }
        _ => {
            let run = Arc::new(checked);
            job.cx.history.put(files, &spec.command, run.clone());
            if spec.base.is_none() {
                job.cx.history.put(Files::Landed, &spec.command, run);
            }
            Ok(Baseline::Ran(outcome.red()))
        }
    }
}

fn cannot_start(checked: &Checked) -> bool {
    let Outcome { passed, tests } = checked.outcome();
    let ran_nothing = tests.passed + tests.failed == 0 && tests.unbuilt.is_empty();
    !passed && ran_nothing && (checked.could_not_start || tests.lacks_runner || tests.found_none)
}

/// The run of `command` on a landed or queued commit, which some job has usually made already.
pub(super) async fn on_commit(
    session: &mut Session<'_>,
    command: &str,
    commit: &Oid,
) -> Result<Arc<Checked>> {
    let slot = session.job.cx.history.slot(session.files_of(commit).await?, command);
    let run = slot.get_or_try_init(|| async {
        session.reset_to_base(commit).await?;
        session.run_one(&Check::Command(command.into()), "suite on the base").await.map(Arc::new)
    });
    run.await.cloned()
}

/// The suite's result on `commit`, or in place on the files as they were then.
async fn earlier(
    session: &mut Session<'_>,
    spec: &SuiteSpec,
    commit: Option<&Oid>,
    in_place: Files,
) -> Result<Outcome> {
    if let Some(commit) = commit {
        return Ok(on_commit(session, &spec.command, commit).await?.outcome());
    }
    // After a restart only the base's red tests are known.
    let stored = || Outcome {
        passed: spec.red_on_base.is_empty(),
        tests: TestRun {
            failing: spec.red_on_base.clone(),
            has_summary: !spec.red_on_base.is_empty(),
            ..TestRun::default()
        },
    };
    Ok(session.job.cx.history.get(in_place, &spec.command).map_or_else(stored, |run| run.outcome()))
}

/// What is red in `after` and was not `before`, less the tests that were red on the plan's base.
fn broken(after: &Outcome, before: &Outcome, spec: &SuiteSpec) -> BTreeSet<String> {
    let mut broken = after.broken_since(before);
    broken.retain(|name| !spec.red_on_base.contains(name) || !after.tests.failing.contains(name));
    broken
}

fn has_new_red(outcome: &Outcome, spec: &SuiteSpec) -> bool {
    !broken(outcome, &Outcome { passed: true, ..Outcome::default() }, spec).is_empty()
}

/// Runs the suite on a task's work, and adds the result to `checked`.
pub(crate) async fn check(
    session: &mut Session<'_>,
    spec: &SuiteSpec,
    revision: Option<&Revision>,
    signals: Option<&SignalSpec>,
    checked: &mut Checked,
) -> Result<()> {
    let (history, check) = (session.job.cx.history.clone(), Check::Command(spec.command.clone()));
    let (files, slot) = match revision {
        Some(revision) => {
            let files = session.files_of(&revision.commit).await?;
            (files.clone(), history.slot(files, &spec.command))
        }
        None => (Files::Work, Default::default()),
    };
    let first = slot.get_or_try_init(|| async {
        let Some(revision) = revision else {
            return session.run_one(&check, "suite").await.map(Arc::new);
        };
        session.reset_to_work(revision).await?;
        let mut run = session.run_one(&check, "suite").await?;
        // The user may not have chosen this command, so what it does to other files is no doubt.
        let mut edited = results::edited(session, &revision.commit).await?;
        if !edited.is_empty() {
            let changes = session.job.cx.repo()?.changes(&revision.base, &revision.commit).await?;
            edited.retain(|path| changes.iter().any(|change| change.path == *path));
            run.findings
                .doubts
                .extend(results::edited_files(std::slice::from_ref(&check), &edited));
        }
        Ok(Arc::new(run))
    });
    let first = first.await?.clone();

    let before = match spec.rule {
        SuiteRule::AllMended => earlier(session, spec, spec.origin.as_ref(), Files::Base).await?,
        _ => earlier(session, spec, revision.map(|it| &it.base), Files::Landed).await?,
    };
    let last = confirm(session, spec, revision, &before, first.clone(), checked).await?;
    history.put(files, &spec.command, last.clone());

    let outcome = last.outcome();
    let mut red = checked.findings.broke.clone();
    if has_new_red(&outcome, spec) {
        red = broken(
            &outcome,
            &earlier(session, spec, spec.origin.as_ref(), Files::Base).await?,
            spec,
        );
        red.retain(|name| !checked.findings.flaky.contains(name));
    }
    checked.findings.suite_red = Some(red);
    if spec.rule == SuiteRule::MayBreak {
        checked.failure = None;
    }
    if let Some(signals) = signals {
        // A repair is compared with the plan's base, since when other tasks may have removed tests.
        let lost = results::lost_tests(&spec.command, &before, &outcome, signals.touches_tests);
        checked.findings.doubts.extend(lost.filter(|_| spec.rule != SuiteRule::AllMended));
        checked.findings.doubts.extend(first.findings.doubts.clone());
    }
    Ok(())
}

/// Runs the suite on the final tree, in a workspace that nothing has used.
pub(crate) async fn recheck(
    session: &mut Session<'_>,
    spec: &SuiteSpec,
    tip: Option<&Oid>,
) -> Result<Checked> {
    let check = Check::Command(spec.command.clone());
    let revision =
        spec.origin.clone().zip(tip.cloned()).map(|(base, commit)| Revision { base, commit });
    if let Some(tip) = tip {
        session.reset_to_base(tip).await?;
    }
    let first = session.run_one(&check, "final recheck").await?;
    // The user's branch may have moved, and this workspace may lack what the others had.
    let before = match &revision {
        Some(revision) if has_new_red(&first.outcome(), spec) => {
            session.reset_to_base(&revision.base).await?;
            session.run_one(&check, "suite on the base").await?.outcome()
        }
        _ => earlier(session, spec, None, Files::Base).await?,
    };
    let mut checked = Checked::default();
    confirm(session, spec, revision.as_ref(), &before, first.into(), &mut checked).await?;
    Ok(checked)
}

/// Runs the suite again, with no other check running, until nothing that `first` broke is left or it
/// has failed often enough. Adds the verdict to `checked`, and returns the last run.
async fn confirm(
    session: &mut Session<'_>,
    spec: &SuiteSpec,
    revision: Option<&Revision>,
    before: &Outcome,
    first: Arc<Checked>,
    checked: &mut Checked,
) -> Result<Arc<Checked>> {
    let (mut left, mut last) = (broken(&first.outcome(), before, spec), first);
    let (suspected, mut reruns) = (left.clone(), 0);
    // One that the watchdog has ended would only take as long again.
    let has_ended =
        |run: &Checked| run.failure.as_ref().is_none_or(|it| it.category == Category::CheckFailed);
    while !left.is_empty()
        && has_ended(&last)
        && (reruns == 0 || reruns < FLAKY_RERUNS && left.is_subset(&spec.flaky))
    {
        reruns += 1;
        if let Some(revision) = revision {
            session.reset_to_work(revision).await?;
        }
        let again =
            session.run_alone(&Check::Command(spec.command.clone()), "suite, once more").await?;
        let (outcome, was_named) = (again.outcome(), left.is_subset(&last.outcome().tests.failing));
        let now = broken(&outcome, before, spec);
        // Only named tests can be told apart. A build that fails twice has failed, wherever it stops.
        let are_named = was_named && now.is_subset(&outcome.tests.failing);
        left = if are_named { &left & &now } else { now };
        last = again.into();
    }

    let (outcome, mut run) = (last.outcome(), last.runs.first().cloned().unwrap_or_default());
    run.passed = left.is_empty();
    run.flaky = left.is_empty() && !suspected.is_empty();
    checked.output += &last.output;
    if !left.is_empty() {
        session.job.cx.require_free_space()?;
        checked.failure = Some(failure(&left, &last, &spec.command));
    } else if !outcome.passed {
        checked.output += "None of that is this work's doing: it was red before, or is flaky.\n";
    }
    checked.findings.flaky = &suspected - &left;
    checked.findings.flaky.remove(UNNAMED);
    checked.findings.broke = left;
    checked.runs.push(run);
    checked.outcomes.push(outcome);
    Ok(last)
}

fn failure(broken: &BTreeSet<String>, run: &Checked, command: &str) -> Failure {
    let (tests, name) = (run.outcome().tests, quoted(command));
    let mut failure = run.failure.clone().unwrap_or(Failure::new(Category::CheckFailed, ""));
    let (unbuilt, failing) = (broken & &tests.unbuilt, broken & &tests.failing);
    failure.message = if !unbuilt.is_empty() {
        format!(
            "the work breaks the build: the suite {name} cannot build or load {}",
            list(unbuilt)
        )
    } else if !failing.is_empty() {
        format!(
            "the work breaks {} of the suite {name}: {}",
            count(failing.len(), "test"),
            list(failing)
        )
    } else {
        format!("the work breaks the suite: {}, and did not before", failure.message)
    };
    failure
}
