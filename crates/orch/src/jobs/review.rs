//! A fresh agent judges work that it did not do, in a copy that is then thrown away.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ralph_git::Edit;
use ralph_model::text::{head, one_line, tail};
use ralph_model::{Oid, ReviewKind, TurnKind, Verdict};
use serde_json::Value;

use super::work::MAX_CONTEXT_BYTES;
use crate::context::{JobContext, PlanContext};
use crate::error::{Result, StepError};
use crate::executor::environment::within;
use crate::executor::{TurnSpec, Workspace};
use crate::prompt::{Sections, bullets, fenced, fill};
use crate::report;
use crate::source::{self, plan_file};
use crate::state::{Answer, ReviewScope, ReviewScopeSpec, ReviewSpec, Reviewed, TurnResult};

const MAX_DIFF_BYTES: usize = 96 << 10;
pub(crate) const MAX_CHECK_OUTPUT_BYTES: usize = 16 << 10;

pub(super) async fn run(job: &JobContext, spec: ReviewSpec) -> Result<Reviewed> {
    let mut workspace = job.fresh_workspace(spec.slot).await?;
    let turn = run_turn(job, &mut *workspace, &spec).await;
    workspace.discard().await?;
    Ok(read_verdict(job, turn?, |answer| report::verdict(answer, &spec.criteria)).await)
}

async fn run_turn(
    job: &JobContext,
    workspace: &mut dyn Workspace,
    spec: &ReviewSpec,
) -> Result<TurnResult> {
    let cx = &*job.cx;
    job.control.doing("preparing the review");
    let work = match (&spec.trusted, &spec.commit) {
        (Some(trusted), Some(commit)) => {
            checkout_for_review(job, workspace, trusted, commit).await?;
            Some(commit.clone())
        }
        _ => workspace.snapshot().await?.map(|snapshot| snapshot.tree),
    };
    let mut diff = Vec::new();
    if let Some((base, work)) = spec.base.as_ref().zip(work.as_ref()) {
        // `progress.txt` is the workers' own account, which a reviewer must not see.
        let work = plan_file::revert(cx.repo()?, &cx.plan, base, work).await?;
        diff = cx.repo()?.diff(base, &work, MAX_DIFF_BYTES).await?;
    }
    let prompt = prompt(cx, spec, &String::from_utf8_lossy(&diff), &workspace.report_path());
    let schema = Some(report::verdict_schema());
    workspace.run_turn(&spec.agent, TurnSpec::new(TurnKind::Review, prompt, schema)).await
}

/// The verdict that `read` finds in a turn's answer. It also goes to the log.
pub(crate) async fn read_verdict(
    job: &JobContext,
    turn: TurnResult,
    read: impl FnOnce(Option<&Value>) -> Result<Verdict, String>,
) -> Reviewed {
    let mut verdict = match turn.end.failure() {
        Some(failure) => Err(failure.message.clone()),
        None => read(turn.report.clone().or_else(|| report::object(&turn.last_message)).as_ref()),
    };
    let log = &job.control.log;
    match &mut verdict {
        Ok(verdict) => {
            verdict.reviewer = turn.provider.clone().unwrap_or_default();
            let word = if verdict.pass { "passed" } else { "rejected" };
            log.heading(format!("{} {word} it", verdict.reviewer)).await;
            log.write(bullets(&verdict.findings)).await;
        }
        Err(why) => log.heading(format!("no verdict: {why}")).await,
    }
    Reviewed { turn, answer: verdict.map(Answer::Verdict) }
}

/// Checks out `commit`, but with the files that configure agents as `trusted` has them. Otherwise a
/// worker could instruct its own reviewer.
pub(crate) async fn checkout_for_review(
    job: &JobContext,
    workspace: &mut dyn Workspace,
    trusted: &Oid,
    commit: &Oid,
) -> Result<()> {
    let (cx, repo) = (&*job.cx, job.cx.repo()?);
    // `CLAUDE.md` is often a link to a file of another name.
    let link_target =
        |name: &&str| within(&cx.checkout.join(name).canonicalize().ok()?, &cx.checkout);
    let linked: Vec<PathBuf> =
        ralph_provider::configuration_names().iter().filter_map(link_target).collect();
    let is_configuration =
        |path: &PathBuf| configures_agents(path) || linked.iter().any(|it| path.starts_with(it));
    let restore = async |tree: &Oid| {
        let paths = repo.changes(trusted, tree).await?.into_iter().map(|change| change.path);
        let edits: Vec<Edit> =
            paths.filter(is_configuration).map(|it| Edit::CopyFrom(it, trusted.clone())).collect();
        repo.edit_tree(tree, &edits).await
    };
    let tree = restore(&repo.tree_of(commit).await?).await?;
    workspace.reset(commit, Some(&tree)).await.map_err(StepError::blame_setup)?;
    // The set-up may have run the worker's code, which may have written such files again.
    let setup = &cx.plan.setup;
    if !(setup.install.is_empty()
        && setup.python.is_empty()
        && setup.settings.workspace.prepare.is_empty())
        && let Some(after) = workspace.snapshot().await?
    {
        workspace.checkout(commit, &restore(&after.tree).await?).await?;
        let planted = workspace.ignored().await?.into_iter().filter(is_configuration);
        workspace.write_files(planted.map(|path| (path, None)).collect()).await?;
    }
    workspace.copy_from_checkout(cx.plan.setup.reading.clone()).await
}

fn configures_agents(path: &Path) -> bool {
    let parts: Vec<_> = path.iter().collect();
    ralph_provider::configuration_names().iter().any(|name| {
        let name: Vec<_> = name.split('/').collect();
        let mut runs = parts.windows(name.len());
        runs.any(|run| run.iter().zip(&name).all(|(part, name)| part.eq_ignore_ascii_case(name)))
    })
}

fn prompt(cx: &PlanContext, spec: &ReviewSpec, diff: &str, report: &str) -> String {
    let mut sections = Sections::default();
    sections.add(if spec.kind.is_some() { "The task" } else { "The tasks" }, &spec.task);
    sections.add_numbered("Criteria", &spec.criteria);
    let context = head(&cx.plan.setup.outline.context, MAX_CONTEXT_BYTES);
    sections.add("The plan's goal and context", &context);
    sections.add_list("Guidance from the user", &spec.notes);
    if !spec.doubts.is_empty() {
        let doubts =
            format!("{}\n{}", include_str!("../../prompts/ask-doubts.md"), bullets(&spec.doubts));
        sections.add("Ralph's doubts", &doubts);
    }
    sections.add("The checks that Ralph ran", &tail(&spec.check_output, MAX_CHECK_OUTPUT_BYTES));
    sections.add("The change", &fenced(diff));
    if spec.kind.is_none() {
        sections.add("Added lines that look unfinished", &fenced(&unfinished_lines(diff)));
    }
    if let Some(error) = &spec.last_error {
        sections.add("Asked again", &format!("The last answer could not be used: {error}."));
    }
    let place = match (&spec.base, &spec.trusted) {
        (Some(base), Some(_)) => format!(
            "You are in a throwaway copy of the work: run the tests, and try things. Nothing that you \
             change is kept. `git diff {base} HEAD` is the whole change. Files that configure agents, \
             such as CLAUDE.md, are here as they were before it."
        ),
        _ => "You are in the user's own directory. Read, and change nothing.".into(),
    };
    let question = match spec.kind {
        None => include_str!("../../prompts/ask-final.md"),
        Some(ReviewKind::Quality) => include_str!("../../prompts/ask-quality.md"),
        Some(_) => include_str!("../../prompts/ask-requirements.md"),
    };
    let values = [
        ("plan", cx.title()),
        ("question", question),
        ("sections", sections.as_str()),
        ("place", &place),
        ("report", report),
    ];
    fill(include_str!("../../prompts/review.md"), &values)
}

fn unfinished_lines(diff: &str) -> String {
    let signs =
        ["TODO", "FIXME", "XXX", "todo!(", "unimplemented!(", "NotImplemented", "not implemented"];
    let added = diff.lines().filter_map(|line| line.strip_prefix('+'));
    let found = added.filter(|line| signs.iter().any(|sign| line.contains(sign)));
    found.take(40).map(|line| one_line(line, 200) + "\n").collect()
}

/// What the final review covers: all that the plan has changed since `origin`.
///
/// On a branch the user's own commits must stay out of that. So the diff starts at the branch's
/// base, which has them, with only the files of the plan's delivered commits set back to `origin`.
pub(super) async fn scope(job: &JobContext, spec: ReviewScopeSpec) -> Result<ReviewScope> {
    let Some((origin, repo)) = spec.origin.zip(job.cx.repo.as_ref()) else {
        return Ok(ReviewScope { base: None, changed: Vec::new() });
    };
    let (from, to) = if let Some((base, tip)) = spec.span {
        let mut paths = BTreeSet::new();
        for commit in spec.delivered {
            if let Some(parent) = repo.resolve(&format!("{commit}^")).await? {
                paths.extend(repo.changes(&parent, &commit).await?.into_iter().map(|it| it.path));
            }
        }
        let edits: Vec<Edit> =
            paths.into_iter().map(|it| Edit::CopyFrom(it, origin.clone())).collect();
        (repo.edit_tree(&repo.tree_of(&base).await?, &edits).await?, tip)
    } else {
        let now = job.fresh_workspace(spec.slot).await?.snapshot().await?;
        (origin.clone(), now.map_or(origin, |snapshot| snapshot.tree))
    };
    let changed = repo.changes(&from, &to).await?.into_iter().map(|change| change.path);
    let changed = changed.filter(|path| !source::is_ralphs(&job.cx, path)).collect();
    Ok(ReviewScope { base: Some(from), changed })
}
