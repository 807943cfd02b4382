//! A test that another agent wrote before the work: trying it, and holding the worker to it.

use std::path::PathBuf;

use ralph_git::Edit;
use ralph_model::text::list;
use ralph_model::{Category, EarlierRun, Failure, TaskRecord};

use super::change::Change;
use super::quoted;
use crate::context::{JobContext, PlanContext};
use crate::error::{Result, StepError};
use crate::jobs::session::Session;
use crate::state::{Check, ProofSpec, Refused, first_test};
use crate::target::amend;

/// Sees that the author changed only tests, and that its command fails because of them.
pub(crate) async fn try_test(
    job: &JobContext,
    spec: ProofSpec,
) -> Result<Result<EarlierRun, Refused>> {
    let (cx, task) = (&*job.cx, &spec.task);
    let work = task.progress.work.as_ref().ok_or(StepError::NoCommit)?;
    let check = Check::Command(first_test::proposed(&task.progress).unwrap_or_default().to_owned());
    let checks = [spec.checks.all(), vec![check.clone()]].concat();
    let change = Change::read(cx, (&work.base, &work.commit), &checks, "").await?;
    let refuse = |why: String, output: &str| {
        let failure = Failure::new(Category::CheckFailed, format!("its test was sent back: {why}"));
        Refused { failure: failure.with_output(output), work: work.clone() }
    };

    let code = change.scan(Change::code_paths).await?;
    if !code.is_empty() {
        let paths = list(code.iter().map(|path| path.display()));
        let refused = refuse(format!("its author changed more than tests, in {paths}"), "");
        let edits: Vec<_> =
            code.into_iter().map(|it| Edit::CopyFrom(it, work.base.clone())).collect();
        return Ok(Err(Refused { work: amend(job, task, work, &edits).await?, ..refused }));
    }
    if change.files.is_empty() {
        return Ok(Err(refuse("its author wrote no test".into(), "")));
    }

    let (mut session, name) = (Session::open(job, spec.slot).await?, quoted(&check));
    let revision = cx.target.revision(work);
    if let Some(revision) = &revision {
        match session.reset_to_work(revision).await {
            Err(StepError::Failed(failure)) => {
                return Ok(Err(refuse(failure.message, &failure.output)));
            }
            other => other?,
        }
    }
    let with = session.run_one(&check, "the new test").await?;
    let (Some(failure), Some(run)) = (&with.failure, with.earlier_runs().next()) else {
        return Ok(Err(refuse(format!("{name} passes without the work"), "")));
    };
    if run.lacks_test
        || with.outcome().tests.lacks_runner
        || failure.category != Category::CheckFailed
    {
        return Ok(Err(refuse(
            format!("{name} fails, but runs no test: {failure}"),
            &failure.output,
        )));
    }
    if let Some(revision) = &revision {
        session.reset_to_base(&revision.base).await?;
        let without = session.run_one(&check, "without the new test").await?;
        let had_none =
            without.earlier_runs().any(|run| run.lacks_test) || change.adds_test_named_by(&check);
        if !had_none && with.outcome().red().is_subset(&without.outcome().red()) {
            let why = format!("{name} fails in the same way without the new tests");
            return Ok(Err(refuse(why, &failure.output)));
        }
    }
    Ok(Ok(EarlierRun { written: super::kept_tests::written(job, work, &change).await?, ..run }))
}

/// How a task's work stands to the test that was written for it.
pub(super) struct Frozen {
    /// The edits that give the work the author's tests, and otherwise its base's.
    pub(super) restoring: Vec<Edit>,
    /// The author's files, less those in which other work has landed since. There a difference need
    /// not be the worker's.
    pub(super) guarded: Vec<PathBuf>,
}

impl Frozen {
    /// `None` if the task has no such test.
    pub(super) async fn read(
        cx: &PlanContext,
        task: &TaskRecord,
        checks: &[Check],
    ) -> Result<Option<Self>> {
        let Some(((files, _), work)) =
            first_test::frozen(&task.progress).zip(task.progress.work.as_ref())
        else {
            return Ok(None);
        };
        let repo = cx.repo()?;
        let written = repo.changes(&files.base, &files.commit).await?.into_iter().map(|it| it.path);
        let mut guarded: Vec<PathBuf> = written.collect();
        let edits: Vec<_> =
            guarded.iter().map(|it| Edit::CopyFrom(it.clone(), files.commit.clone())).collect();
        let reference = repo.edit_tree(&work.base, &edits).await?;
        let landed = repo.changes(&files.base, &work.base).await?;
        guarded.retain(|path| landed.iter().all(|change| change.path != *path));
        let restoring = Change::read(cx, (&reference, &work.commit), checks, "")
            .await?
            .scan(Change::old_tests)
            .await?;
        Ok(Some(Self { restoring, guarded }))
    }
}
