//! The work in a task's commit: which files it changes, whether a tree has it, and taking it out.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ralph_git::{Edit, Merged, Repo};
use ralph_model::{Oid, PlanRecord, TaskId};

use crate::error::Result;
use crate::source;
use crate::state::RejectedWork;

/// A plan's repository. Its done marks and a loop's record count as no part of any task's work.
#[derive(Clone, Copy)]
pub(crate) struct TaskWork<'a> {
    pub(super) repo: &'a Repo,
    pub(super) plan: &'a PlanRecord,
}

impl<'a> TaskWork<'a> {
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

    /// The paths of work that `commit` changes; none if git has lost it.
    pub(super) async fn paths(self, commit: &Oid) -> Result<BTreeSet<PathBuf>> {
        if self.repo.resolve(commit).await?.is_none() {
            return Ok(BTreeSet::new());
        }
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

    pub(super) async fn changes_nothing(self, merged: Merged, tree: &Oid) -> Result<bool> {
        Ok(merged.conflicts.is_empty() && merged.tree == self.repo.tree_of(tree).await?)
    }

    /// Whether `commit` did some work, and `tree` has all of it.
    pub(super) async fn is_in(self, commit: &Oid, tree: &Oid) -> Result<bool> {
        Ok(!self.paths(commit).await?.is_empty()
            && self.changes_nothing(self.apply(commit, tree).await?, tree).await?)
    }

    /// The task whose rejected work `after` has, and `before` lacks.
    pub(super) async fn brought_back<'r>(
        self,
        rejected: &'r [RejectedWork],
        before: &Oid,
        after: &Oid,
    ) -> Result<Option<&'r TaskId>> {
        if rejected.is_empty() {
            return Ok(None);
        }
        let changed = self.differences(before, after).await?;
        for RejectedWork { id, commit, .. } in rejected {
            if !self.paths(commit).await?.is_disjoint(&changed)
                && self.is_in(commit, after).await?
                && !self.is_in(commit, before).await?
            {
                return Ok(Some(id));
            }
        }
        Ok(None)
    }
}
