//! Finding the commits by which the user has reverted a task's work.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;

use ralph_model::{Landing, Oid};

use super::task_work::TaskWork;
use crate::error::Result;
use crate::source::plan_file;
use crate::state::LandedWork;

/// A revert that does not say so is looked for among this many of the user's latest commits, and of
/// the plan's latest tasks. Each costs a comparison of trees.
pub(super) const MAX_USERS_COMMITS: usize = 100;
const MAX_TASKS: usize = 500;

/// The reverts in some range of commits.
#[derive(Default)]
pub(crate) struct Reverts {
    pub(crate) own: Vec<Reverted>,
    /// The commits of other plans, by their task's name.
    pub(super) elsewhere: BTreeMap<String, Oid>,
}

/// One commit of a task's that the user has reverted.
pub(crate) struct Reverted {
    /// The task's index in the landed work.
    pub(crate) task: usize,
    pub(super) landing: Landing,
    /// The commit that reverts it.
    pub(super) by: Oid,
}

/// What the commits in `after..head` revert of `landed`, unless it has been put back since.
pub(crate) async fn find(
    work: TaskWork<'_>,
    landed: &[LandedWork],
    after: &Oid,
    head: &Oid,
) -> Result<Reverts> {
    if after == head || landed.is_empty() {
        return Ok(Reverts::default());
    }
    let mut found = named(work, landed, after, head).await?;
    for reverted in silent(work, landed, after, head).await? {
        let is_new = found.own.iter().all(|it| it.landing.attempt != reverted.landing.attempt);
        if is_new && !work.is_in(&reverted.landing.commit, head).await? {
            found.own.push(reverted);
        }
    }
    Ok(found)
}

/// Those whose message names the commit, or a merge of it, as that of `git revert` does.
async fn named(
    work: TaskWork<'_>,
    landed: &[LandedWork],
    after: &Oid,
    head: &Oid,
) -> Result<Reverts> {
    let (mut found, mut undone) = (Reverts::default(), HashSet::new());
    for revert in work.repo.reverts(after, head).await?.into_iter().rev() {
        if undone.contains(&revert.commit) {
            continue;
        }
        for commit in revert.reverted.into_iter().filter(|it| undone.insert(it.clone())) {
            for entry in work.repo.tasks_in(&commit).await? {
                if work.is_in(&entry.commit, head).await? {
                    continue;
                }
                if let Some(task) =
                    landed.iter().position(|it| it.attempts.contains(&entry.attempt))
                {
                    let landing = Landing { attempt: entry.attempt, commit: entry.commit };
                    found.own.push(Reverted { task, landing, by: revert.commit.clone() });
                } else if entry.plan != work.plan.slug {
                    found
                        .elsewhere
                        .insert(format!("{} of {}", entry.task, entry.plan), entry.commit);
                }
            }
        }
    }
    Ok(found)
}

/// A task's commit, with its task's index and the paths of its work.
struct Landed<'a> {
    task: usize,
    landing: &'a Landing,
    paths: BTreeSet<PathBuf>,
}

/// Those that undo all of a commit's work, and either untick its box or, where it has none, do
/// nothing else. Any other commit may only have moved the work.
async fn silent(
    work: TaskWork<'_>,
    landed: &[LandedWork],
    after: &Oid,
    head: &Oid,
) -> Result<Vec<Reverted>> {
    let (repo, mut found) = (work.repo, Vec::new());
    let commits = repo.users_commits(after, head, MAX_USERS_COMMITS).await?;
    let mut newest_first = Vec::new();
    let tasks = if commits.is_empty() { 0 } else { MAX_TASKS };
    for (task, LandedWork { landings, .. }) in landed.iter().enumerate().rev().take(tasks) {
        for landing in landings.iter().rev() {
            newest_first.push(Landed { task, landing, paths: work.paths(&landing.commit).await? });
        }
    }
    for commit in commits {
        let (before, changed) = (repo.before(&commit).await?, work.paths(&commit).await?);
        let within =
            newest_first.iter().filter(|it| !it.paths.is_empty() && it.paths.is_subset(&changed));
        let undone = undone_by(work, &commit, within.collect()).await?;
        let does_nothing_else =
            changed.iter().all(|path| undone.iter().any(|it| it.paths.contains(path)));
        for Landed { task, landing, .. } in undone {
            let is_ticked =
                |commit| plan_file::is_ticked(repo, work.plan, commit, &landed[*task].id);
            let is_revert = match is_ticked(&before).await? {
                Some(true) => is_ticked(&commit).await? == Some(false),
                Some(false) | None => does_nothing_else,
            };
            if is_revert {
                found.push(Reverted {
                    task: *task,
                    landing: (*landing).clone(),
                    by: commit.clone(),
                });
            }
        }
    }
    Ok(found)
}

/// Those of `candidates` whose work was there before `commit`, and is not in it. Several may have
/// changed the same lines, so they are taken off in turn, newest first, until their files are as
/// `commit` has them.
async fn undone_by<'a>(
    work: TaskWork<'_>,
    commit: &Oid,
    candidates: Vec<&'a Landed<'a>>,
) -> Result<Vec<&'a Landed<'a>>> {
    let (mut tree, mut open, mut undone) =
        (work.repo.before(commit).await?, Vec::new(), Vec::new());
    for landed in candidates {
        let own = &landed.landing.commit;
        if !work.is_in(own, &tree).await? {
            continue;
        }
        tree = work.revert(own, &tree).await?.tree;
        if work.changes_nothing(work.revert(own, commit).await?, commit).await? {
            undone.push(landed);
        } else {
            open.push(landed);
        }
        let differences = work.differences(&tree, commit).await?;
        undone.extend(open.extract_if(.., |it| it.paths.is_disjoint(&differences)));
    }
    Ok(undone)
}
