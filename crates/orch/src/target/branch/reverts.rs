//! Reading from git whether a task's work is there, and whether the user has reverted it.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use ralph_git::{Edit, Merged, Repo};
use ralph_model::{Landing, Oid, PlanRecord, TaskId};

use crate::error::Result;
use crate::source;
use crate::state::{LandedWork, RejectedWork};

/// A revert that does not say so is looked for among this many of the user's latest commits, and of
/// the plan's latest tasks. Each costs a comparison of trees.
const MAX_USERS_COMMITS: usize = 100;
const MAX_TASKS: usize = 500;

/// A plan's repository. Its done marks and a loop's record count as no part of any task's work.
#[derive(Clone, Copy)]
pub(crate) struct History<'a> {
    repo: &'a Repo,
    plan: &'a PlanRecord,
}

/// The reverts in some range of commits.
#[derive(Default)]
pub(crate) struct Reverted {
    /// Each with the index of its task, and the commit that reverts it.
    pub(crate) own: Vec<(usize, Landing, Oid)>,
    /// The tasks of other plans.
    pub(super) elsewhere: Vec<String>,
}

impl<'a> History<'a> {
    pub(crate) fn new(repo: &'a Repo, plan: &'a PlanRecord) -> Self {
        Self { repo, plan }
    }

    pub(super) fn is_work(self, path: &Path) -> bool {
        let source = source::of_plan(self.plan);
        !source.owns(self.plan, path) && source.is_progress(self.plan, path)
    }

    /// The paths of work that differ between two trees.
    pub(super) async fn differences(self, from: &Oid, to: &Oid) -> Result<BTreeSet<PathBuf>> {
        let paths = self.repo.changes(from, to).await?.into_iter().map(|change| change.path);
        Ok(paths.filter(|path| self.is_work(path)).collect())
    }

    pub(super) async fn work_of(self, commit: &Oid) -> Result<BTreeSet<PathBuf>> {
        self.differences(&self.repo.before(commit).await?, commit).await
    }

    /// `tree` without the work of `commit`. A path in conflict stays as it is.
    pub(super) async fn revert(self, commit: &Oid, tree: &Oid) -> Result<Merged> {
        self.work_only(self.repo.revert(commit, tree).await?, tree).await
    }

    /// Likewise, with that work.
    pub(super) async fn apply(self, commit: &Oid, tree: &Oid) -> Result<Merged> {
        self.work_only(self.repo.cherry_pick(commit, tree).await?, tree).await
    }

    async fn work_only(self, mut merged: Merged, before: &Oid) -> Result<Merged> {
        let changed = self.repo.changes(before, &merged.tree).await?.into_iter().map(|it| it.path);
        let kept = changed.filter(|path| !self.is_work(path) || merged.conflicts.contains(path));
        let edits: Vec<Edit> = kept.map(|path| Edit::CopyFrom(path, before.clone())).collect();
        merged.tree = self.repo.edit_tree(&merged.tree, &edits).await?;
        merged.conflicts.retain(|path| self.is_work(path));
        Ok(merged)
    }

    async fn changes_nothing(self, merged: Merged, tree: &Oid) -> Result<bool> {
        Ok(merged.conflicts.is_empty() && merged.tree == self.repo.tree_of(tree).await?)
    }

    /// Whether `commit` did some work, and `tree` has all of it.
    pub(super) async fn has_work(self, commit: &Oid, tree: &Oid) -> Result<bool> {
        Ok(self.repo.resolve(commit).await?.is_some()
            && !self.work_of(commit).await?.is_empty()
            && self.changes_nothing(self.apply(commit, tree).await?, tree).await?)
    }

    /// The task whose rejected work `after` has, and `before` lacks.
    pub(super) async fn brought_back<'r>(
        self,
        rejected: &'r [RejectedWork],
        before: &Oid,
        after: &Oid,
    ) -> Result<Option<&'r TaskId>> {
        for RejectedWork { id, commit, .. } in rejected {
            if self.repo.resolve(commit).await?.is_some()
                && !self.work_of(commit).await?.is_disjoint(&self.differences(before, after).await?)
                && self.has_work(commit, after).await?
                && !self.has_work(commit, before).await?
            {
                return Ok(Some(id));
            }
        }
        Ok(None)
    }

    /// What the commits in `after..head` revert of `work`, unless it has been put back since.
    pub(crate) async fn reverted(
        self,
        work: &[LandedWork],
        after: &Oid,
        head: &Oid,
    ) -> Result<Reverted> {
        if after == head || work.is_empty() {
            return Ok(Reverted::default());
        }
        let mut found = self.named_reverts(work, after, head).await?;
        for (task, landing, revert) in self.silent_reverts(work, after, head).await? {
            let is_new = found.own.iter().all(|(_, it, _)| it.attempt != landing.attempt);
            if is_new && !self.has_work(&landing.commit, head).await? {
                found.own.push((task, landing, revert));
            }
        }
        Ok(found)
    }

    /// Those whose message names the commit, as that of `git revert` does.
    async fn named_reverts(self, work: &[LandedWork], after: &Oid, head: &Oid) -> Result<Reverted> {
        let (mut found, mut undone) = (Reverted::default(), HashSet::new());
        for revert in self.repo.reverts(after, head).await?.into_iter().rev() {
            if undone.contains(&revert.commit) {
                continue;
            }
            for commit in revert.reverted.into_iter().filter(|it| undone.insert(it.clone())) {
                let Some(entry) = self.repo.log_entry(&commit).await? else { continue };
                if self.has_work(&commit, head).await? {
                    continue;
                }
                if let Some(task) = work.iter().position(|it| it.attempts.contains(&entry.attempt))
                {
                    let landing = Landing { attempt: entry.attempt, commit };
                    found.own.push((task, landing, revert.commit.clone()));
                } else if entry.plan != self.plan.slug {
                    found.elsewhere.push(format!("{} of {}", entry.task, entry.plan));
                }
            }
        }
        Ok(found)
    }

    /// Those that undo all of a commit, done mark and all, and add no file that it did not delete.
    /// One that adds a file may only have moved the work there.
    async fn silent_reverts(
        self,
        work: &[LandedWork],
        after: &Oid,
        head: &Oid,
    ) -> Result<Vec<(usize, Landing, Oid)>> {
        let (repo, mut found) = (self.repo, Vec::new());
        let commits = repo.users_commits(after, head, MAX_USERS_COMMITS).await?;
        if commits.is_empty() {
            return Ok(found);
        }
        let (mut landed, mut of_any) = (Vec::new(), HashSet::new());
        for (task, work) in work.iter().enumerate().rev().take(MAX_TASKS) {
            for landing in &work.landings {
                if repo.resolve(&landing.commit).await?.is_some() {
                    let paths = self.paths_of(&landing.commit).await?.0;
                    of_any.extend(paths.iter().cloned());
                    landed.push((task, landing, paths));
                }
            }
        }
        for commit in commits {
            let (changed, added) = self.paths_of(&commit).await?;
            if !added.iter().all(|path| of_any.contains(path)) {
                continue;
            }
            let before = repo.before(&commit).await?;
            for (task, landing, _) in landed.iter().filter(|it| it.2.is_subset(&changed)) {
                if self.has_work(&landing.commit, &before).await?
                    && self
                        .changes_nothing(self.revert(&landing.commit, &commit).await?, &commit)
                        .await?
                {
                    found.push((*task, (*landing).clone(), commit.clone()));
                }
            }
        }
        Ok(found)
    }

    /// Every path that `commit` changes, and those of them that it adds.
    pub(super) async fn paths_of(self, commit: &Oid) -> Result<(HashSet<PathBuf>, Vec<PathBuf>)> {
        let changes = self.repo.changes(&self.repo.before(commit).await?, commit).await?;
        let added = changes.iter().filter(|change| change.kind == ralph_git::ChangeKind::Added);
        let added = added.map(|change| change.path.clone()).collect();
        Ok((changes.into_iter().map(|change| change.path).collect(), added))
    }
}
