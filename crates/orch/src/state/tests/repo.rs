//! A model of a repository, in which a commit is one piece of work on top of its parent.

use std::collections::{BTreeMap, BTreeSet};

use ralph_git::LogEntry;
use ralph_model::{LoopState, Oid, PlanId, Signal, TaskId};

/// Two changes to this path always conflict.
pub(super) const CHANGELOG: &str = "CHANGELOG";

/// What one turn left, or one commit of the user's.
#[derive(Clone, Debug, Default)]
pub(super) struct Work {
    pub(super) paths: BTreeSet<String>,
    /// The checks that have passed on it, on its own base.
    pub(super) passed: BTreeSet<String>,
    pub(super) reviews_passed: usize,
    /// Review turns that ran to their end.
    pub(super) review_turns: usize,
    /// Whether it changes test files, and whether the original ones have been run over it.
    pub(super) touches_tests: bool,
    pub(super) tried_originals: bool,
    /// The signal that fires on it, wherever it is looked for.
    pub(super) doubt: Option<Signal>,
    /// Whether a reviewer who was shown a doubt passed it, or else was asked in vain.
    pub(super) doubt_cleared: bool,
    pub(super) doubt_unanswered: bool,
    /// Whether its turn was that of a test's author.
    pub(super) is_test: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Commit {
    pub(super) parent: Option<Oid>,
    pub(super) work: Option<Oid>,
    pub(super) paths: BTreeSet<String>,
    /// `None` for the user's own.
    pub(super) trailers: Option<Trailers>,
    /// The attempts whose work it takes out.
    pub(super) reverts: Vec<String>,
    /// The checks that have passed on exactly this commit.
    pub(super) passed: BTreeSet<String>,
    pub(super) loop_states: BTreeMap<PlanId, LoopState>,
}

#[derive(Clone, Debug)]
pub(super) struct Trailers {
    pub(super) plan: PlanId,
    pub(super) task: TaskId,
    pub(super) attempt: String,
    pub(super) grade: String,
}

pub(super) struct Repo {
    pub(super) commits: BTreeMap<Oid, Commit>,
    pub(super) works: BTreeMap<Oid, Work>,
    /// The user's branch.
    pub(super) main: Oid,
    pub(super) branches: BTreeMap<PlanId, Oid>,
}

impl Repo {
    pub(super) fn new() -> Self {
        let root = Oid::from("root");
        let commits = BTreeMap::from([(root.clone(), Commit::default())]);
        Self { commits, works: BTreeMap::new(), main: root, branches: BTreeMap::new() }
    }

    pub(super) fn add_work(&mut self, paths: BTreeSet<String>) -> Oid {
        let id = Oid::from(format!("work{}", self.works.len()));
        self.works.insert(id.clone(), Work { paths, ..Work::default() });
        id
    }

    pub(super) fn commit(&mut self, parent: &Oid, mut commit: Commit) -> Oid {
        let id = Oid::from(format!("commit{}", self.commits.len()));
        for (plan, state) in &self.commits[parent].loop_states {
            commit.loop_states.entry(plan.clone()).or_insert_with(|| state.clone());
        }
        self.commits.insert(id.clone(), Commit { parent: Some(parent.clone()), ..commit });
        id
    }

    /// `tip` and its ancestors, newest first.
    pub(super) fn history<'a>(&'a self, tip: &'a Oid) -> impl Iterator<Item = &'a Oid> {
        std::iter::successors(Some(tip), |id| self.commits[*id].parent.as_ref())
    }

    /// The commits that `tip` has and `base` lacks, oldest first.
    pub(super) fn between(&self, base: &Oid, tip: &Oid) -> Vec<Oid> {
        let old: BTreeSet<&Oid> = self.history(base).collect();
        let mut new: Vec<Oid> =
            self.history(tip).take_while(|it| !old.contains(it)).cloned().collect();
        new.reverse();
        new
    }

    /// Whether the changelog has changed from `base` to `tip`.
    pub(super) fn changelog_moved(&self, base: &Oid, tip: &Oid) -> bool {
        self.between(base, tip).iter().any(|id| self.commits[id].paths.contains(CHANGELOG))
    }

    /// The commits from `base` to `tip` on top of `onto`. Their trees are new, so nothing has
    /// passed on them.
    pub(super) fn replay(&mut self, base: &Oid, tip: &Oid, onto: &Oid) -> Oid {
        self.between(base, tip).iter().fold(onto.clone(), |parent, id| {
            self.commit(&parent, Commit { passed: BTreeSet::new(), ..self.commits[id].clone() })
        })
    }

    /// The tasks' commits whose work `tip` has, oldest first.
    pub(super) fn live(&self, tip: &Oid) -> Vec<LogEntry> {
        let reverted: Vec<&String> =
            self.history(tip).flat_map(|id| &self.commits[id].reverts).collect();
        let mut log = self.log(&"root".into(), tip);
        log.retain(|entry| !reverted.contains(&&entry.attempt));
        log
    }

    pub(super) fn revert(&mut self, entry: &LogEntry, onto: &Oid) -> Oid {
        let (paths, reverts) =
            (self.commits[&entry.commit].paths.clone(), vec![entry.attempt.clone()]);
        self.commit(onto, Commit { paths, reverts, ..Commit::default() })
    }

    /// `tip`, with the commits after `commit` made again on its parent.
    pub(super) fn drop_commit(&mut self, commit: &Oid, tip: &Oid) -> Oid {
        let parent = self.commits[commit].parent.clone().unwrap();
        self.replay(commit, tip, &parent)
    }

    pub(super) fn log(&self, base: &Oid, tip: &Oid) -> Vec<LogEntry> {
        let entry = |commit: Oid| {
            let Trailers { plan, task, attempt, grade } = self.commits[&commit].trailers.clone()?;
            Some(LogEntry {
                commit,
                plan: plan.to_string(),
                task: task.to_string(),
                grade,
                attempt,
            })
        };
        self.between(base, tip).into_iter().filter_map(entry).collect()
    }
}
