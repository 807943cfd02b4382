//! The project's own tests: once on the base, and then with each piece of work.

use std::sync::Arc;
use std::time::Duration;

use ralph_model::text::list;
use ralph_model::{Category, Doubt, Oid, Signal};
use ralph_proof::{Outcome, TestRun};

use super::breakage::Judge;
use super::history::Files;
use super::results;
use crate::context::JobContext;
use crate::error::Result;
use crate::jobs::session::Session;
use crate::state::{Baseline, BaselineSpec, Check, Checked, SignalSpec, SuiteRule, SuiteSpec};
use crate::target::Revision;

/// A suite that takes longer on the base is too slow to run for each task.
const MAX_BASELINE: Duration = Duration::from_secs(120);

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
            if !spec.is_refresh {
                job.cx.history.put(files, &spec.command, run.clone());
            }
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
    if let Some(run) = session.job.cx.history.get(in_place.clone(), &spec.command) {
        return Ok(run.outcome());
    }
    // After a restart only the red tests are known.
    let failing = if in_place == Files::Base {
        spec.red_on_base.clone()
    } else {
        &spec.red_on_base | &spec.left_red
    };
    let passed = failing.is_empty();
    Ok(Outcome { passed, tests: TestRun { failing, has_summary: !passed, ..TestRun::default() } })
}

/// Runs the suite on a task's work, and adds the result to `checked`.
pub(crate) async fn check(
    session: &mut Session<'_>,
    spec: &SuiteSpec,
    revision: Option<&Revision>,
    signals: Option<&SignalSpec>,
    checked: &mut Checked,
) -> Result<()> {
    let (files, first) = match revision {
        Some(revision) => {
            (session.files_of(&revision.commit).await?, on_work(session, spec, revision).await?)
        }
        None => (
            Files::Work,
            session.run_one(&Check::Command(spec.command.clone()), "suite").await?.into(),
        ),
    };
    let (base, in_place) = match spec.rule {
        SuiteRule::AllMended => (spec.origin.as_ref(), Files::Base),
        SuiteRule::MayBreak | SuiteRule::BreaksNone => (revision.map(|it| &it.base), Files::Landed),
    };
    let mut before = earlier(session, spec, base, in_place).await?;
    let judge = Judge { spec, work: revision, base, before: &before };
    let last = judge.confirm(session, first.clone(), checked).await?;
    session.job.cx.history.put(files, &spec.command, last.clone());
    if spec.rule == SuiteRule::MayBreak {
        checked.failure = None;
    }

    let (outcome, findings) = (last.outcome(), &mut checked.findings);
    let mut red = findings.broke.clone();
    if spec.has_new_red(&outcome) {
        let origin = earlier(session, spec, spec.origin.as_ref(), Files::Base).await?;
        red.extend(spec.without_old_red(outcome.broken_since(&origin), &outcome));
        red.retain(|name| !findings.flaky.contains(name));
        // An earlier task's broken build hid these, so they may well be this one's doing.
        findings.broke.extend(
            red.iter()
                .filter(|name| !before.red().contains(*name) && !spec.left_red.is_empty())
                .cloned(),
        );
    }
    if let (Some(signals), None) = (signals, &checked.failure) {
        findings.doubts.extend(first.findings.doubts.clone());
        // A repair is compared with the plan's base, since when other tasks may have removed tests.
        if spec.rule != SuiteRule::AllMended {
            let mut revealed = &outcome.tests.failing - &before.red();
            revealed.retain(|name| {
                ![&red, &findings.flaky, &spec.red_on_base].iter().any(|it| it.contains(name))
            });
            if spec.is_last && !revealed.is_empty() && !before.tests.unbuilt.is_empty() {
                let message = format!(
                    "the suite fails in tests that could not run before the work: {}",
                    list(revealed)
                );
                findings.doubts.push(Doubt::new(Signal::Suite, message));
            }
            // What the plan broke has to pass again, and not merely go away.
            before
                .tests
                .passing
                .iter_mut()
                .for_each(|it| it.extend(&spec.left_red & &before.tests.failing));
            findings.doubts.extend(results::lost_tests(
                &spec.command,
                &before,
                &outcome,
                signals.touches_tests,
            ));
        }
    }
    findings.suite_red = Some(red);
    Ok(())
}

/// The first run on a task's commit. The task behind it in the queue may have made that already.
async fn on_work(
    session: &mut Session<'_>,
    spec: &SuiteSpec,
    revision: &Revision,
) -> Result<Arc<Checked>> {
    let slot =
        session.job.cx.history.slot(session.files_of(&revision.commit).await?, &spec.command);
    let run = slot.get_or_try_init(|| async {
        let check = Check::Command(spec.command.clone());
        session.reset_to_work(revision).await?;
        let mut run = session.run_one(&check, "suite").await?;
        // The user may not have chosen this command, so what it does to other files is no doubt.
        let mut edited = results::edited(session, &revision.commit).await?;
        if !edited.is_empty() {
            let changes = session.job.cx.repo()?.changes(&revision.base, &revision.commit).await?;
            edited.retain(|path| changes.iter().any(|change| change.path == *path));
            run.findings.doubts.extend(results::edited_files(&[check], &edited));
        }
        Ok(Arc::new(run))
    });
    run.await.cloned()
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
    let mut before = earlier(session, spec, None, Files::Base).await?;
    // If it was too slow on the base as well, a second wait would tell no more.
    let has_timed_out = first.failure.as_ref().is_some_and(|it| it.category == Category::TimedOut);
    let is_hopeless = has_timed_out && spec.red_on_base.contains(ralph_proof::UNNAMED);
    // The user's branch may have moved, and this workspace may lack what the others had.
    if let (Some(revision), true, false) =
        (&revision, spec.has_new_red(&first.outcome()), is_hopeless)
    {
        session.reset_to_base(&revision.base).await?;
        before = session.run_one(&check, "suite on the base").await?.outcome();
    }
    let (judge, mut checked) =
        (Judge { spec, work: revision.as_ref(), base: None, before: &before }, Checked::default());
    judge.confirm(session, first.into(), &mut checked).await?;
    Ok(checked)
}
