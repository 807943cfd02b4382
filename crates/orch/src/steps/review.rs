//! A fresh agent judges work that it did not do, in a copy that is then thrown away.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ralph_git::{Change, Edit};
use ralph_model::text::{head, one_line};
use ralph_model::{Oid, ReviewKind, TurnKind, Verdict};
use serde_json::Value;

use super::blame_environment;
use super::ledger::without_ledger;
use super::prepare::{give_reading, snapshot_in_place};
use super::turn::{Assignee, Question, Served, ask};
use super::work::{CONTEXT_LIMIT, title};
use crate::context::Job;
use crate::files::{blocking, remove};
use crate::prompt::{Sections, fenced, fill};
use crate::report;
use crate::setback::Setback;
use crate::workspace::Workspace;
use crate::workspace::environment::within;

const DIFF_LIMIT: usize = 96 << 10;
/// A final review of more files than this takes the `reasoning_reviewer`.
const MANY_FILES: usize = 20;

/// What a reviewer is shown. The worker's own words are no part of it.
pub(crate) struct Case {
    /// `None` for the final review.
    pub(crate) kind: Option<ReviewKind>,
    pub(crate) task: String,
    pub(crate) criteria: Vec<String>,
    /// What the work was made on; `None` outside git.
    pub(crate) base: Option<Oid>,
    /// The work; `None` in place.
    pub(crate) commit: Option<Oid>,
    /// The last commit that no worker wrote, whose agent configuration can be trusted.
    pub(crate) trusted: Option<Oid>,
    pub(crate) checks: String,
    pub(crate) notes: Vec<String>,
    /// What was wrong with the verdict, if this is the second asking.
    pub(crate) complaint: Option<String>,
}

pub(crate) struct Reviewed {
    pub(crate) served: Served,
    /// The verdict, or why there is none.
    pub(crate) verdict: Result<Verdict, String>,
}

pub(crate) async fn review(
    job: Job,
    mut workspace: Workspace,
    agent: Assignee,
    case: Case,
) -> Result<Reviewed, Setback> {
    let served = hear(&job, &mut workspace, &agent, &case).await;
    workspace.discard(&job).await?;
    Ok(Reviewed::of(&job, served?, |answer| report::verdict(answer, &case.criteria)).await)
}

impl Reviewed {
    /// The verdict that `read` finds in a turn's answer, which also goes to the log.
    pub(super) async fn of(
        job: &Job,
        served: Served,
        read: impl FnOnce(Option<&Value>) -> Result<Verdict, String>,
    ) -> Self {
        let answer = served.report.clone().or_else(|| report::object(&served.summary.last_message));
        let mut verdict = match &served.summary.failure {
            Some(failure) => Err(failure.message.clone()),
            None => read(answer.as_ref()),
        };
        match &mut verdict {
            Ok(verdict) => {
                verdict.reviewer = served.provider.clone().unwrap_or_default();
                let word = if verdict.pass { "passed" } else { "rejected" };
                job.leash.log.heading(format!("{} {word} it", verdict.reviewer)).await;
                job.leash.log.say(crate::prompt::bullets(&verdict.findings)).await;
            }
            Err(why) => job.leash.log.heading(format!("no verdict: {why}")).await,
        }
        Self { served, verdict }
    }
}

/// Fills a judge's workspace with `commit`, but with the agents' configuration as `trusted` has it.
pub(super) async fn furnish(
    job: &Job,
    workspace: &mut Workspace,
    trusted: &Oid,
    commit: &Oid,
) -> Result<(), Setback> {
    let repo = job.cx.repo()?;
    // `CLAUDE.md` is often a link to a file of another name.
    let names = ralph_provider::configuration_names().iter();
    let linked: Vec<PathBuf> = names
        .filter_map(|name| {
            within(&job.cx.checkout.join(name).canonicalize().ok()?, &job.cx.checkout)
        })
        .collect();
    let configures =
        |path: &PathBuf| configures_agents(path) || linked.iter().any(|it| path.starts_with(it));
    let restore = async |tree: &Oid| {
        let changes = repo.changes(trusted, tree).await?.into_iter().map(|change| change.path);
        let edits: Vec<Edit> =
            changes.filter(configures).map(|it| Edit::Take(it, trusted.clone())).collect();
        repo.edit_tree(tree, &edits).await
    };
    let tree = restore(&repo.tree_of(commit).await?).await?;
    workspace.reset(job, commit, Some(&tree)).await.map_err(blame_environment)?;
    if !job.cx.plan.setup.prepare.is_empty() {
        // The set-up may have run the worker's code.
        let (dir, worktree) = (workspace.dir(&job.cx), workspace.worktree(&job.cx).await?);
        let tree = restore(&worktree.snapshot().await?.tree).await?;
        worktree.checkout(commit, Some(&tree)).await?;
        let planted: Vec<PathBuf> =
            worktree.ignored().await?.into_iter().filter(configures).collect();
        blocking(move || planted.iter().try_for_each(|path| remove(&dir.join(path)))).await?;
    }
    give_reading(job, workspace).await.map(drop)
}

async fn hear(
    job: &Job,
    workspace: &mut Workspace,
    agent: &Assignee,
    case: &Case,
) -> Result<Served, Setback> {
    let cx = &*job.cx;
    job.leash.doing("preparing the review");
    let judged = match (&case.commit, &case.trusted) {
        (Some(commit), Some(trusted)) => {
            furnish(job, workspace, trusted, commit).await?;
            Some(commit.clone())
        }
        _ => snapshot_in_place(job, workspace).await?,
    };
    let mut diff = String::new();
    if let Some((base, judged)) = case.base.as_ref().zip(judged.as_ref()) {
        // `progress.txt` is the workers' own account.
        let judged = &without_ledger(cx.repo()?, &cx.plan, base, judged).await?;
        diff =
            String::from_utf8_lossy(&cx.repo()?.diff(base, judged, DIFF_LIMIT).await?).into_owned();
    }
    let prompt = prompt(job, workspace, case, &diff);
    ask(
        job,
        workspace,
        agent,
        Question { kind: TurnKind::Review, prompt, schema: Some(report::verdict_schema()) },
    )
    .await
}

fn prompt(job: &Job, workspace: &Workspace, case: &Case, diff: &str) -> String {
    let cx = &*job.cx;
    let mut sections = Sections::default();
    sections.add(if case.kind.is_some() { "The task" } else { "The tasks" }, &case.task);
    sections.add_numbered("Criteria", &case.criteria);
    sections
        .add("The plan's goal and context", &head(&cx.plan.setup.outline.context, CONTEXT_LIMIT));
    sections.add_list("Guidance from the user", &case.notes);
    sections.add("The checks that Ralph ran", &ralph_model::text::tail(&case.checks, 16 << 10));
    sections.add("The change", &fenced(diff));
    if case.kind.is_none() {
        sections.add("Added lines that look unfinished", &fenced(&unfinished(diff)));
    }
    if let Some(complaint) = &case.complaint {
        sections.add("Asked again", &format!("The last answer could not be used: {complaint}."));
    }
    let place = match (&case.base, &case.commit) {
        (Some(base), Some(_)) => format!(
            "You are in a throwaway copy of the work: run the tests, and try things. Nothing that you \
             change is kept. `git diff {base} HEAD` is the whole change. Files that configure agents, \
             such as CLAUDE.md, are here as they were before it."
        ),
        _ => "You are in the user's own directory. Read, and change nothing.".into(),
    };
    let question = match case.kind {
        None => include_str!("../../prompts/ask-final.md"),
        Some(ReviewKind::Quality) => include_str!("../../prompts/ask-quality.md"),
        Some(_) => include_str!("../../prompts/ask-requirements.md"),
    };
    let report = workspace.report_file(cx);
    let values = [
        ("plan", title(cx)),
        ("question", question),
        ("sections", sections.as_str()),
        ("place", &place),
        ("report", &report.to_string_lossy()),
    ];
    fill(include_str!("../../prompts/review.md"), &values)
}

fn configures_agents(path: &Path) -> bool {
    path.iter().any(|part| {
        ralph_provider::configuration_names().iter().any(|name| part.eq_ignore_ascii_case(name))
    })
}

fn unfinished(diff: &str) -> String {
    let signs =
        ["TODO", "FIXME", "XXX", "todo!(", "unimplemented!(", "NotImplemented", "not implemented"];
    let added = diff.lines().filter_map(|line| line.strip_prefix('+'));
    let found = added.filter(|line| signs.iter().any(|sign| line.contains(sign)));
    found.take(40).map(|line| one_line(line, 200) + "\n").collect()
}

/// What the plan's whole change stands on, and the files of that change.
///
/// That is `origin` in place. On a branch it is the base of `span`, which has the user's own commits,
/// with the files of the plan's `delivered` commits as `origin` had them.
pub(crate) async fn whole_change(
    job: Job,
    workspace: Workspace,
    origin: Option<Oid>,
    span: Option<(Oid, Oid)>,
    delivered: Vec<Oid>,
) -> Result<(Option<Oid>, Vec<Change>), Setback> {
    let Some((origin, repo)) = origin.zip(job.cx.repo.as_ref()) else {
        return Ok((None, Vec::new()));
    };
    let (from, to) = match span {
        Some((base, tip)) => {
            let mut paths = BTreeSet::new();
            for commit in delivered {
                if let Some(parent) = repo.resolve(&format!("{commit}^")).await? {
                    paths.extend(
                        repo.changes(&parent, &commit).await?.into_iter().map(|change| change.path),
                    );
                }
            }
            let edits: Vec<Edit> =
                paths.into_iter().map(|path| Edit::Take(path, origin.clone())).collect();
            (repo.edit_tree(&repo.tree_of(&base).await?, &edits).await?, tip)
        }
        None => (origin.clone(), snapshot_in_place(&job, &workspace).await?.unwrap_or(origin)),
    };
    let mut changes = repo.changes(&from, &to).await?;
    changes.retain(|change| !job.cx.is_ledger(&change.path));
    Ok((Some(from), changes))
}

/// Whether a change is large or delicate enough for the `reasoning_reviewer`.
pub(crate) fn needs_reasoning<'a>(
    changes: &[Change],
    mut texts: impl Iterator<Item = &'a str>,
) -> bool {
    let stems = [
        "securit",
        "architect",
        "authenticat",
        "authoriz",
        "authoris",
        "crypt",
        "password",
        "vulnerab",
    ];
    let is_delicate = |text: &str| {
        let text = text.to_lowercase();
        let mut words = text.split(|c: char| !c.is_alphanumeric());
        stems.iter().any(|stem| text.contains(stem))
            || words.any(|it| ["auth", "oauth"].contains(&it))
    };
    changes.len() > MANY_FILES
        || changes.iter().any(|change| is_delicate(&change.path.to_string_lossy()))
        || texts.any(is_delicate)
}
