//! Parallel tasks that change the same files.
//!
//! A task that conflicts locks every path that it changes, and resolves the conflict while nothing
//! else can land there. So tasks resolve one after another, and each does so once.
//!
//! When task after task conflicts on one path, as on a changelog, the next will probably do so too.
//! It then waits for the tasks in progress to land, which saves its second turn. That wait is
//! bounded by what a resolution takes, so that long turns still run in parallel.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::TaskKey;
use super::output::Conflict;

/// A path is contended once this many tasks in a row have conflicted on it.
const MIN_CONFLICTS: u32 = 2;
/// Added to the wait, which would otherwise be zero until a resolution has been timed.
const BASE_WAIT: Duration = Duration::from_secs(10);
/// The locked paths are stored with the task, so a huge change locks only its first ones.
const MAX_LOCKED_PATHS: usize = 200;

#[derive(Default)]
pub(super) struct Contention {
    /// The tasks with a conflict to resolve, in the order that they reached the queue's front.
    resolvers: Vec<TaskKey>,
    /// For each path, the conflicts on it since a task last left it alone.
    conflicts: BTreeMap<String, u32>,
    /// By the engine's uptime.
    last_start: Duration,
    /// How long the last resolution took, from its start to its landing.
    resolution_time: Duration,
}

impl Contention {
    pub(super) fn resolvers(&self) -> &[TaskKey] {
        &self.resolvers
    }

    pub(super) fn add_resolver(&mut self, task: TaskKey) {
        if !self.resolvers.contains(&task) {
            self.resolvers.push(task);
        }
    }

    /// Returns the paths that the task locks while it resolves the conflict.
    pub(super) fn on_conflict(&mut self, task: TaskKey, conflict: Conflict) -> BTreeSet<String> {
        self.add_resolver(task);
        for path in conflict.paths.iter().take(MAX_LOCKED_PATHS) {
            *self.conflicts.entry(path.clone()).or_default() += 1;
        }
        conflict.paths.into_iter().chain(conflict.changed).take(MAX_LOCKED_PATHS).collect()
    }

    /// A turn has changed `paths`. Any other path is not one that every task changes.
    pub(super) fn on_snapshot(&mut self, paths: &BTreeSet<String>) {
        if !paths.is_empty() {
            self.conflicts.retain(|path, _| paths.contains(path));
        }
    }

    pub(super) fn on_start(&mut self, now: Duration) {
        self.last_start = now;
    }

    /// An attempt that took `time` has landed.
    pub(super) fn on_landed(&mut self, task: TaskKey, time: Duration) {
        if let Some(place) = self.resolvers.iter().position(|it| *it == task) {
            self.resolvers.remove(place);
            self.resolution_time = time;
        }
    }

    /// A path that every task seems to change.
    pub(super) fn contended_path(&self) -> Option<&str> {
        self.conflicts.iter().find(|(_, count)| **count >= MIN_CONFLICTS).map(|it| it.0.as_str())
    }

    /// How much longer a new task should wait for the attempts in progress.
    pub(super) fn wait(&self, now: Duration) -> Option<Duration> {
        let until = self.last_start + self.resolution_time * 3 / 2 + BASE_WAIT;
        (self.contended_path().is_some() && until > now).then(|| until - now)
    }
}
