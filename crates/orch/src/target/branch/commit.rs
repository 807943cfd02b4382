//! Making the commit that lands a task.

use ralph_model::TaskRecord;
use ralph_model::text::{list, one_line};

use super::{signed_commit, violations};
use crate::context::{JobContext, PlanContext};
use crate::error::{Result, StepError};
use crate::source::{self, FileSource, plan_file};
use crate::state::{Conflict, MergeResult, PlanFileEdits, TryMergeSpec, first_test};
use crate::target::guard::{self, paths_of};
use crate::target::{Merge, Revision};

pub(super) async fn build(job: &JobContext, spec: &TryMergeSpec) -> Result<Merge> {
    let (cx, repo, task) = (&*job.cx, job.cx.repo()?, &spec.task);
    let (work, onto) =
        task.progress.work.as_ref().zip(spec.onto.as_ref()).ok_or(StepError::NoCommit)?;
    let merged = repo.merge(&work.base, onto, &work.commit).await?;
    if !merged.conflicts.is_empty() {
        let paths: Vec<_> = merged.conflicts.iter().map(|it| it.to_string_lossy().into()).collect();
        job.control
            .log
            .heading(format!("it conflicts with what has landed, in {}", list(&paths)))
            .await;
        let changed = paths_of(&repo.changes(&work.base, &work.commit).await?);
        return Ok(Merge::Refused(MergeResult::Conflict(Conflict { paths, changed })));
    }
    if work.base != *onto && !spec.protect.is_empty() {
        // The work's own paths are guarded already. But the merge follows renames, so it can carry
        // an edit into a protected path that the work never touched.
        let own: Vec<String> = paths_of(&repo.changes(&work.base, &work.commit).await?);
        let carried = violations(repo, (onto, &merged.tree), &spec.protect, &own).await?;
        if let Some(failure) = guard::tampered(&carried) {
            return Ok(Merge::Refused(MergeResult::Failed(Vec::new(), failure)));
        }
    }

    let (done, discoveries) = (vec![task.clone()], spec.discoveries.clone());
    let marks = PlanFileEdits { done, discoveries, open: Vec::new() };
    let tree = plan_file::edit_tree(cx, &marks, merged.tree).await?;
    let edits = source::landing_edits(cx, spec.entry.as_ref(), FileSource::Tree(&tree)).await?;
    let tree = source::edit_tree(cx, tree, edits).await?;
    let commit = if tree == repo.tree_of(onto).await? {
        onto.clone()
    } else {
        let title = source::commit_title(&task.spec, spec.entry.as_ref());
        signed_commit(job, &tree, onto, &message(cx, task, &title)).await?
    };
    let is_same_tree_as_work = tree == repo.tree_of(&work.commit).await?;
    Ok(Merge::Made {
        revision: Some(Revision { base: onto.clone(), commit }),
        is_same_tree_as_work,
    })
}

fn message(cx: &PlanContext, task: &TaskRecord, title: &str) -> String {
    let (spec, progress) = (&task.spec, &task.progress);
    let attempt = progress.attempts.last().cloned().unwrap_or_default();
    let provider = attempt.provider.as_deref().unwrap_or("none");
    let grade = progress.grade.map(|grade| grade.as_str()).unwrap_or_default();
    let id = one_line(&spec.id, 500);
    let tokens = [
        ("title", title),
        ("id", &id),
        ("plan", &cx.plan.slug),
        ("provider", provider),
        ("grade", grade),
    ];
    let template = cx.settings().commit.template.replace('{', "{{").replace('}', "}}");
    let subject =
        Some(one_line(&crate::prompt::fill(&template, &tokens), 200)).filter(|it| !it.is_empty());
    // Nothing that an agent says may pass for one of our trailers, or end the message early.
    let summary = Some(one_line(&progress.report.summary, 1000));
    let body =
        summary.filter(|it| !it.is_empty() && !it.contains("Ralph-") && !it.starts_with("---"));
    let test = progress.test.as_ref().filter(|_| first_test::frozen(progress).is_some());
    format!(
        "{}\n\n{}Ralph-Plan: {}\nRalph-Task: {id}\nRalph-Provider: {provider}\n{}Ralph-Grade: {grade}\nRalph-Attempt: {}\n",
        subject.as_ref().unwrap_or(&id),
        body.map(|body| body + "\n\n").unwrap_or_default(),
        cx.plan.slug,
        test.map(|test| format!("Ralph-Test-By: {}\n", test.author)).unwrap_or_default(),
        attempt.id,
    )
}
