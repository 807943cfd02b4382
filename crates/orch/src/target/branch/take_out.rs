//! Taking rejected work out of a plan's branch, as part of a sync.
//!
//! What the files become is always what `git revert` would make them. If the target lacks the work,
//! its commit is dropped too. That happens before the replay, so that rejected work causes no
//! conflict there. Delivered work is reverted after the replay, on top of the user's latest commit.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use ralph_git::{CommitPurpose, LogEntry, Repo};
use ralph_model::text::one_line;
use ralph_model::{Candidate, Landing, Oid};

use super::reverts::History;
use super::signed_commit;
use crate::context::JobContext;
use crate::error::Result;
use crate::layout::plan_refs;
use crate::source::plan_file;
use crate::state::{
    LandedWork, Obstacle, PlanFileEdits, RejectedWork, Removals, Removed, Standing, SyncSpec,
};

pub(super) struct TakeOut<'a> {
    job: &'a JobContext,
    repo: &'a Repo,
    history: History<'a>,
    spec: &'a SyncSpec,
    /// The delivered commits that are still to go, by their task's index in `spec.work`.
    delivered: Vec<(usize, Vec<Commit>)>,
    found: Removals,
}

/// One of a task's commits.
struct Commit {
    /// As it first landed, with all of its change.
    landing: Landing,
    /// As a branch has it now.
    present: Oid,
}

/// Where the branches are.
pub(super) struct Heads<'a> {
    /// The base and the tip that the database has.
    pub(super) known: (&'a Oid, &'a Oid),
    /// The plan's own commits are those after `base`.
    pub(super) base: &'a Oid,
    pub(super) tip: &'a Oid,
    pub(super) target: Option<&'a Oid>,
}

impl<'a> TakeOut<'a> {
    pub(super) fn new(job: &'a JobContext, spec: &'a SyncSpec) -> Result<Self> {
        let repo = job.cx.repo()?;
        let history = History::new(repo, &job.cx.plan);
        Ok(Self { job, repo, history, spec, delivered: Vec::new(), found: Removals::default() })
    }

    /// Finds the user's reverts, and takes out what is not delivered. Returns the branch's new tip.
    pub(super) async fn before_replay(&mut self, heads: Heads<'_>) -> Result<Oid> {
        let (by_hand, mut tip) = (self.find_reverts(&heads).await?, heads.tip.clone());
        for (index, work) in self.spec.work.iter().enumerate().rev() {
            let is_reverted = work.standing == Standing::Kept && by_hand.contains(&index);
            if work.standing != Standing::Rejected && !is_reverted {
                continue;
            }
            let own = self.repo.log(Some(heads.base), &tip).await?;
            let Some((undelivered, mut delivered)) = self.commits_of(work, &own, &heads).await?
            else {
                // It is said once. No later sync could do better, so the plan may then go on.
                self.found.obstacle.get_or_insert(Obstacle::Lost(work.id.clone()));
                self.found.removed.push(Removed {
                    task: work.key,
                    landings: work.landings.clone(),
                    ..Removed::default()
                });
                continue;
            };
            // What else of the task's is on their branch, the user has chosen to leave there.
            if is_reverted {
                delivered.clear();
            }
            let base = Some(heads.base).filter(|_| !self.spec.keeps_history);
            if self.take_out(index, &undelivered, &mut tip, base, delivered.is_empty()).await?
                && !delivered.is_empty()
            {
                self.delivered.push((index, delivered));
            }
        }
        Ok(tip)
    }

    /// Reverts the delivered work on `tip`, which has all that the target has.
    pub(super) async fn after_replay(&mut self, tip: &mut Oid) -> Result<()> {
        for (index, commits) in std::mem::take(&mut self.delivered) {
            self.take_out(index, &commits, tip, None, true).await?;
        }
        Ok(())
    }

    /// The plan conflicts with its target in `paths`. If they parted at `base` with rejected work that
    /// one has since taken out of those, an agent who resolves that may put it back.
    pub(super) async fn on_conflict(&mut self, paths: &[PathBuf], base: &Oid) -> Result<()> {
        let mut rejected = self.spec.rejected.clone();
        for Removed { task, landings, is_revert_undelivered, .. } in &self.found.removed {
            let work = self
                .spec
                .work
                .iter()
                .find(|it| it.key == *task && it.standing != Standing::Retried);
            rejected.extend(landings.iter().filter_map(|landing| {
                let (id, commit) = (work?.id.clone(), landing.commit.clone());
                Some(RejectedWork { id, commit, is_revert_undelivered: *is_revert_undelivered })
            }));
        }
        for RejectedWork { id, commit, is_revert_undelivered } in rejected {
            if self.repo.resolve(&commit).await?.is_none() {
                continue;
            }
            let own = self.history.work_of(&commit).await?;
            let paths: Vec<PathBuf> =
                paths.iter().filter(|it| own.contains(*it)).cloned().collect();
            if !paths.is_empty()
                && (is_revert_undelivered || self.history.has_work(&commit, base).await?)
            {
                self.found.obstacle.get_or_insert(Obstacle::TargetConflict { task: id, paths });
            }
        }
        Ok(())
    }

    pub(super) fn finish(self) -> Removals {
        self.found
    }

    /// Returns the indices of the tasks that the user has reverted. After a crash, a revert of
    /// Ralph's own is found so too.
    async fn find_reverts(&mut self, heads: &Heads<'_>) -> Result<HashSet<usize>> {
        let ((known_base, known_tip), work) = (heads.known, &self.spec.work);
        let on_target =
            self.history.reverted(work, known_base, heads.target.unwrap_or(known_base)).await?;
        let on_branch = self.history.reverted(work, known_tip, heads.tip).await?;
        if heads.base != heads.tip {
            self.found.elsewhere = on_target.elsewhere;
        }
        let mut tasks = HashSet::new();
        for (reverts, is_on_target) in [(on_target.own, true), (on_branch.own, false)] {
            for (index, landing, revert) in reverts {
                if self.is_out(&landing.attempt) {
                    continue;
                }
                let changed = self.history.paths_of(&revert).await?.0;
                let changes_plan =
                    self.job.cx.plan.file.as_ref().is_some_and(|it| changed.contains(it));
                let landings = vec![landing];
                self.found.removed.push(Removed {
                    task: work[index].key,
                    work: self.keep(&work[index], &landings).await?,
                    landings,
                    by_hand: true,
                    is_revert_undelivered: !is_on_target,
                    is_unticked: is_on_target && changes_plan,
                    is_complete: false,
                });
                tasks.insert(index);
            }
        }
        Ok(tasks)
    }

    fn is_out(&self, attempt: &str) -> bool {
        self.found.removed.iter().flat_map(|it| &it.landings).any(|it| it.attempt == attempt)
    }

    /// The task's commits that the target lacks, and those that it has; oldest first. `own` are the
    /// branch's commits. `None` if git has lost one.
    async fn commits_of(
        &self,
        work: &LandedWork,
        own: &[LogEntry],
        heads: &Heads<'_>,
    ) -> Result<Option<(Vec<Commit>, Vec<Commit>)>> {
        let (mut undelivered, mut delivered) = (Vec::new(), Vec::new());
        // With a landing that a crash has hidden.
        let mut seen = self.repo.log(Some(heads.known.0), heads.tip).await?;
        seen.retain(|entry| work.attempts.contains(&entry.attempt));
        let mut landings = work.landings.clone();
        for LogEntry { attempt, commit, .. } in &seen {
            if landings.iter().all(|it| it.attempt != *attempt && it.commit != *commit) {
                landings.push(Landing { attempt: attempt.clone(), commit: commit.clone() });
            }
        }
        for mut landing in landings.into_iter().filter(|it| !self.is_out(&it.attempt)) {
            let find = |entries: &[LogEntry]| {
                entries.iter().find(|it| it.attempt == landing.attempt).map(|it| it.commit.clone())
            };
            let is_last = work.landings.last() == Some(&landing);
            let (on_branch, seen) = (find(own), find(&seen));
            let stored = work.commit.clone().filter(|_| is_last);
            // A sync that a crash has hidden dropped it.
            let is_dropped = seen.is_none() && stored.is_some() && !work.is_merged;
            let mut existing = Vec::new();
            for commit in
                [&on_branch, &seen, &stored].into_iter().flatten().chain([&landing.commit])
            {
                existing.extend(self.repo.resolve(commit).await?);
            }
            let (Some(present), Some(oldest)) = (existing.first().cloned(), existing.pop()) else {
                return Ok(None);
            };
            landing.commit = oldest;
            // The user may have squashed or picked it into their branch.
            let is_on_target = match heads.target {
                Some(target) => self.history.has_work(&landing.commit, target).await?,
                None => false,
            };
            let is_undelivered = (on_branch.is_some() || is_dropped) && !is_on_target;
            let list = if is_undelivered { &mut undelivered } else { &mut delivered };
            list.push(Commit { landing, present });
        }
        Ok(Some((undelivered, delivered)))
    }

    /// Moves `tip` to a commit without the work of `commits`. With a `base`, they are dropped from
    /// the history since then, if the rest replays. Returns false if the revert conflicts.
    async fn take_out(
        &mut self,
        index: usize,
        commits: &[Commit],
        tip: &mut Oid,
        base: Option<&Oid>,
        is_complete: bool,
    ) -> Result<bool> {
        let (work, mut tree) = (&self.spec.work[index], self.repo.tree_of(tip).await?);
        for commit in commits.iter().rev() {
            let reverted = self.history.revert(&commit.landing.commit, &tree).await?;
            if let Some(obstacle) = self.obstacle(index, commit, reverted.conflicts).await? {
                self.found.obstacle.get_or_insert(obstacle);
                return Ok(false);
            }
            tree = reverted.tree;
        }
        let landings: Vec<Landing> = commits.iter().map(|commit| commit.landing.clone()).collect();
        let mut is_revert_undelivered = false;
        if !commits.is_empty() {
            self.job.control.doing(format!("taking out the work of {}", work.id));
            if let Some(base) = base {
                let attempts = landings.iter().map(|landing| landing.attempt.clone()).collect();
                let replayed = self.repo.replay_without(base, tip, base, &attempts).await?;
                if !replayed.conflicts.iter().any(|path| self.history.is_work(path)) {
                    *tip = replayed.head;
                }
            }
            is_revert_undelivered = self.commit_rest(work, commits, tree, tip).await?;
        }
        self.found.removed.push(Removed {
            task: work.key,
            work: self.keep(work, &landings).await?,
            landings,
            by_hand: false,
            is_revert_undelivered,
            is_unticked: false,
            is_complete,
        });
        Ok(true)
    }

    /// Commits what `tip` lacks of `tree`, with the task's box unticked. Returns whether that is a
    /// revert, and not only done marks.
    async fn commit_rest(
        &self,
        work: &LandedWork,
        commits: &[Commit],
        tree: Oid,
        tip: &mut Oid,
    ) -> Result<bool> {
        let untick = PlanFileEdits { rejected: vec![work.id.clone()], ..PlanFileEdits::default() };
        let tree = plan_file::edit_tree(&self.job.cx, &untick, tree).await?;
        if tree == self.repo.tree_of(tip).await? {
            return Ok(false);
        }
        let is_revert = !self.history.differences(tip, &tree).await?.is_empty();
        let text = if is_revert {
            let reverted: Vec<Oid> = commits.iter().rev().map(|it| it.present.clone()).collect();
            self.repo.revert_message(&reverted).await?
        } else {
            "Mark the done tasks\n".into()
        };
        let (slug, id) = (&self.job.cx.plan.slug, one_line(&work.id, 500));
        let message = format!("{text}\nRalph-Plan: {slug}\nRalph-Rejected: {id}\n");
        *tip = signed_commit(self.job, &tree, tip, message).await?;
        Ok(is_revert)
    }

    /// What keeps a revert with these conflicts from going through.
    async fn obstacle(
        &self,
        index: usize,
        commit: &Commit,
        paths: Vec<PathBuf>,
    ) -> Result<Option<Obstacle>> {
        if paths.is_empty() {
            return Ok(None);
        }
        let (conflicts, mut later): (BTreeSet<PathBuf>, _) =
            (paths.iter().cloned().collect(), Vec::new());
        for work in &self.spec.work[index + 1..] {
            for landing in work.landings.iter().filter(|it| !self.is_out(&it.attempt)) {
                if self.repo.resolve(&landing.commit).await?.is_some()
                    && !self.history.work_of(&landing.commit).await?.is_disjoint(&conflicts)
                    && !later.contains(&work.id)
                {
                    later.push(work.id.clone());
                }
            }
        }
        // A replay left these paths to a repair, and that is out already.
        let (first, present) = (&commit.landing.commit, &commit.present);
        let left_to_repair =
            &self.history.work_of(first).await? - &self.history.work_of(present).await?;
        let is_gone = later.is_empty() && conflicts.is_subset(&left_to_repair);
        let task = self.spec.work[index].id.clone();
        Ok((!is_gone).then_some(Obstacle::Conflict { task, paths, later }))
    }

    /// The work of `landings` as one change under a ref, for `diff`, `take` and a retry.
    async fn keep(&self, work: &LandedWork, landings: &[Landing]) -> Result<Option<Candidate>> {
        let Some((first, rest)) = landings.split_first() else { return Ok(None) };
        let (base, mut commit) = (self.repo.before(&first.commit).await?, first.commit.clone());
        for landing in rest {
            let tree = self.history.apply(&landing.commit, &commit).await?.tree;
            commit =
                self.repo.commit(&tree, Some(&commit), "Rejected", CommitPurpose::Scratch).await?;
        }
        let name = format!("{}{}-rejected", plan_refs(&self.job.cx.plan.id), work.key.0);
        self.repo.set_ref(&name, &commit).await?;
        Ok(Some(Candidate { base, commit, conflicted: Vec::new() }))
    }
}
