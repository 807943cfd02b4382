//! All that a plan has landed, as one patch.

use std::collections::{HashMap, HashSet};

use ralph_git::{GitError, Repo};
use ralph_model::{Oid, Refusal, TaskProgress, TaskRecord};

use super::ProjectHandle;
use super::act::MAX_DIFF_BYTES;
use crate::dispatcher::TaskFilter;

/// A change: two commits or trees.
#[derive(Clone, Debug, PartialEq)]
struct Span {
    from: Oid,
    to: Oid,
}

impl ProjectHandle {
    /// What a plan has landed, delivered or not, as a patch. It leaves out rejected work, and the
    /// user's own commits. In place, it is what the plan's turns have changed.
    ///
    /// `plan` is a slug or a path; with `None`, the only unfinished plan, or else the last to finish.
    /// Work that changes lines which are left out starts a further patch, so a file may come twice.
    pub async fn plan_diff(&self, plan: Option<&str>) -> Result<Vec<u8>, Refusal> {
        let plans = self.plans().await?;
        let plan = self.choose(&plans, plan, |state| !state.is_finished(), true)?;
        let (record, mut tasks) = self.records(&plan.id, TaskFilter::All).await?;
        let repo = self.repo()?;
        tasks.retain(|task| task.progress.rejection.is_none());
        let (spans, lost) = match record.setup.branch {
            Some(_) => of_commits(repo, &tasks).await.map_err(Refusal::failed)?,
            None => (in_place(&tasks), Vec::new()),
        };
        let mut patch = Vec::new();
        for Span { from, to } in combined(repo, joined(spans)).await.map_err(Refusal::failed)? {
            let Some(room @ 1..) = MAX_DIFF_BYTES.checked_sub(patch.len()) else { break };
            patch.extend(repo.diff(&from, &to, room).await.map_err(Refusal::failed)?);
        }
        for commit in lost {
            patch.extend(format!("[{commit} is left out: git no longer has it]\n").as_bytes());
        }
        Ok(patch)
    }
}

/// Nothing is undone in place, so the files of a task that failed count too.
fn in_place(tasks: &[TaskRecord]) -> Vec<Span> {
    let mut all: Vec<&TaskProgress> = tasks.iter().map(|task| &task.progress).collect();
    all.sort_by_key(|progress| progress.attempts.last().map(|attempt| attempt.started));
    let work = all.into_iter().filter_map(|progress| progress.work.clone());
    work.map(|work| Span { from: work.base, to: work.commit }).collect()
}

/// The change of each of the tasks' commits, oldest first, and the commits that git has lost.
async fn of_commits(repo: &Repo, tasks: &[TaskRecord]) -> Result<(Vec<Span>, Vec<Oid>), GitError> {
    let mut commits = Vec::new();
    for TaskProgress { landings, attempts, commit, .. } in tasks.iter().map(|task| &task.progress) {
        let ended = |id: Option<&str>| {
            attempts.iter().rfind(|it| id.is_none_or(|id| it.id == id)).and_then(|it| it.ended)
        };
        // `commit` is the last landing as the branch has it now, after any replay.
        let earlier = landings.iter().take(landings.len().saturating_sub(1));
        commits.extend(earlier.map(|it| (ended(Some(&it.attempt)), it.commit.clone())));
        let last = landings.last().map(|it| it.attempt.as_str());
        // After a squash no branch has it.
        let commit = commit.as_ref().or(landings.last().map(|it| &it.commit));
        commits.extend(commit.map(|commit| (ended(last), commit.clone())));
    }
    commits.sort();
    let (mut spans, mut lost) = (Vec::new(), Vec::new());
    for (_, commit) in commits {
        match repo.resolve(&commit).await? {
            Some(to) => spans.push(Span { from: repo.before(&to).await?, to }),
            None => lost.push(commit),
        }
    }
    Ok((parents_first(&spans), lost))
}

/// Puts each commit right after its parent. Those that land together have the same time, so that
/// does not order them.
fn parents_first(spans: &[Span]) -> Vec<Span> {
    let own: HashSet<&Oid> = spans.iter().map(|span| &span.to).collect();
    let mut children: HashMap<&Oid, Vec<&Span>> = HashMap::new();
    for span in spans.iter().rev() {
        children.entry(&span.from).or_default().push(span);
    }
    let mut pending: Vec<&Span> = spans.iter().rev().filter(|it| !own.contains(&it.from)).collect();
    let mut ordered = Vec::new();
    while let Some(span) = pending.pop() {
        pending.extend(children.remove(&span.to).unwrap_or_default());
        ordered.push(span.clone());
    }
    ordered
}

/// Makes one span of each run that has nothing else in between.
fn joined(spans: Vec<Span>) -> Vec<Span> {
    let mut runs: Vec<Span> = Vec::new();
    for span in spans {
        match runs.last_mut() {
            Some(run) if run.to == span.from => run.to = span.to,
            _ => runs.push(span),
        }
    }
    runs
}

/// Applies each change to the one before, without what came between them, where that is clean.
async fn combined(repo: &Repo, spans: Vec<Span>) -> Result<Vec<Span>, GitError> {
    let mut all: Vec<Span> = Vec::new();
    for span in spans {
        if let Some(last) = all.last_mut() {
            let merged = repo.merge(&span.from, &last.to, &span.to).await?;
            if merged.conflicts.is_empty() {
                last.to = merged.tree;
                continue;
            }
        }
        all.push(span);
    }
    Ok(all)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commits_that_landed_together_are_one_span_in_whatever_order_they_are_listed() {
        let spans = |text: &str| {
            let span = |pair: &str| Span { from: pair[..1].into(), to: pair[1..].into() };
            text.split(' ').map(span).collect::<Vec<_>>()
        };
        assert_eq!(joined(parents_first(&spans("cd ab bc yz xy"))), spans("ad xz"));
        assert_eq!(joined(parents_first(&spans("ab bc bd"))), spans("ac bd"));
    }
}
