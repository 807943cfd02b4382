//! What a change shows with no run.

use std::collections::HashSet;

use ralph_git::ChangeKind;
use ralph_model::text::{count, list};
use ralph_model::{Category, Doubt, Failure, Oid, Signal};
use ralph_proof::{SpecialCase, Suspect};

use super::change::{Change, MAX_FILE_BYTES, path_of, text};
use super::first_test;
use crate::context::{JobContext, PlanContext};
use crate::error::{Result, StepError};
use crate::state::{Check, InspectSpec, Inspected, Refused};
use crate::target::amend;

/// The endings of tests in languages whose text is not read.
const OTHER_TESTS: &str = "sh bats rb java kt scala cs php c cc cpp swift ex exs lua pl t dart";

/// These keep the search for a large change's special cases short.
const MAX_SPECIAL_CASES: usize = 16;
const MAX_FILES_PER_CASE: usize = 32;

pub(crate) async fn run(job: &JobContext, spec: InspectSpec) -> Result<Result<Inspected, Refused>> {
    let (cx, task, checks) = (&*job.cx, &spec.task, spec.checks.all());
    let work = task.progress.work.as_ref().ok_or(StepError::NoCommit)?;
    if let Some(refused) = super::kept_tests::refusal(job, task, work, &spec.kept_tests).await? {
        return Ok(Err(refused));
    }
    let change = Change::read(cx, (&work.base, &work.commit), &checks, &task.spec.text).await?;
    let task_text = task.spec.text.clone();
    let (restoring, mut suspects, cases, mut removed) = change
        .scan(move |it| {
            (
                it.old_tests(),
                ralph_proof::suspects(&it.files, &it.tests),
                ralph_proof::special_cases(&it.files, &it.tests, &task_text),
                ralph_proof::removed_tests(&it.files, &it.tests),
            )
        })
        .await?;
    let touches_tests = checks.iter().any(Check::reads_tests) && !restoring.is_empty();
    let mut worker_touches_tests = touches_tests;

    if let Some(frozen) = first_test::Frozen::read(cx, task, &checks).await? {
        worker_touches_tests = !frozen.restoring.is_empty();
        let mut edits = frozen.restoring;
        edits.retain(|edit| frozen.guarded.iter().any(|path| path == path_of(edit)));
        if !edits.is_empty() {
            let paths = list(edits.iter().map(|edit| path_of(edit).display()));
            let message = format!(
                "it changed the test that was written for it, in {paths}; if that test is wrong, \
                 report `failed` and say why"
            );
            let work = amend(job, task, work, &edits).await?;
            return Ok(Err(Refused { failure: Failure::new(Category::Tampered, message), work }));
        }
    }

    let mut doubts = Vec::new();
    suspects.extend(tested_special_cases(cx, &change, &work.base, cases).await?);
    if !suspects.is_empty() {
        let lines = suspects
            .iter()
            .map(|it| format!("{} at {}:{} (`{}`)", it.kind, it.path, it.line, it.text));
        doubts.push(Doubt::new(Signal::AddedCode, format!("it adds {}", list(lines))));
    }
    removed.extend(deleted_test_files(job, &change, work).await?);
    if !removed.is_empty() {
        // Tests in different groups may share a name.
        let mut seen = HashSet::new();
        let names = list(removed.iter().filter(|name| seen.insert(*name)));
        let message = format!("it removes or skips {}: {names}", count(removed.len(), "test"));
        doubts.push(Doubt::new(Signal::Suite, message));
    }
    Ok(Ok(Inspected { touches_tests, worker_touches_tests, doubts }))
}

/// Those of the `cases` whose input a test of the `base` gives.
async fn tested_special_cases(
    cx: &PlanContext,
    change: &Change,
    base: &Oid,
    cases: Vec<SpecialCase>,
) -> Result<Vec<Suspect>> {
    let (repo, mut tested) = (cx.repo()?, Vec::new());
    for case in cases.into_iter().take(MAX_SPECIAL_CASES) {
        let mut paths = repo.files_containing(base, case.search_text()).await?;
        paths.sort_by_cached_key(|path| !change.tests.is_test(&path.to_string_lossy()));
        for path in paths.iter().take(MAX_FILES_PER_CASE) {
            let found = text(repo, base, path).await?.filter(|it| it.len() <= MAX_FILE_BYTES);
            if found
                .is_some_and(|it| case.is_tested_by(&path.to_string_lossy(), &it, &change.tests))
            {
                tested.push(case.suspect);
                break;
            }
        }
    }
    Ok(tested)
}

/// The test files of other languages that are gone, and not just moved.
async fn deleted_test_files(
    job: &JobContext,
    change: &Change,
    work: &ralph_model::Candidate,
) -> Result<Vec<String>> {
    let of_kind = |kind| {
        let pairs = change.changes.iter().zip(&change.files).filter(move |(it, file)| {
            let ending = it.path.extension().unwrap_or_default();
            it.kind == kind
                && change.tests.is_test(&file.path)
                && OTHER_TESTS.split(' ').any(|it| ending == it)
        });
        pairs.map(|(it, _)| it.path.clone()).collect::<Vec<_>>()
    };
    let (repo, deleted) = (job.cx.repo()?, of_kind(ChangeKind::Deleted));
    let (mut added, mut gone) = (HashSet::new(), Vec::new());
    if !deleted.is_empty() {
        for path in of_kind(ChangeKind::Added) {
            added.insert(repo.read(&work.commit, &path).await?);
        }
    }
    for path in deleted {
        if !added.contains(&repo.read(&work.base, &path).await?) {
            gone.push(path.display().to_string());
        }
    }
    Ok(gone)
}
