//! Where the engine keeps things: in its state directory, and among a repository's refs.

use std::path::{Path, PathBuf};

pub(crate) use ralph_git::branch_ref;
use ralph_model::{PlanId, ProjectId};

/// The name by which a plan's final recheck and review appear as a task would.
pub(crate) const FINAL: &str = "final";

/// The database's path in the state directory `state_dir`.
pub fn database_path(state_dir: &Path) -> PathBuf {
    state_dir.join("ralph.db")
}

#[derive(Clone, Debug)]
pub(crate) struct Layout(pub(crate) PathBuf);

impl Layout {
    pub(crate) fn engine_lock(&self) -> PathBuf {
        self.0.join("engine.lock")
    }

    pub(crate) fn keepers_lock(&self) -> PathBuf {
        self.0.join("keepers.lock")
    }

    /// Held by the git process that moves a user's branch, which may outlive the engine.
    pub(crate) fn delivery_lock(&self) -> PathBuf {
        self.0.join("delivery.lock")
    }

    pub(crate) fn pool(&self, project: &ProjectId) -> PathBuf {
        self.0.join("work").join(project.as_str())
    }

    pub(crate) fn logs(&self) -> PathBuf {
        self.0.join("logs")
    }

    pub(crate) fn plan_logs(&self, plan: &PlanId) -> PathBuf {
        self.logs().join(plan.as_str())
    }

    /// The log of a task's attempt, or with `None` of the plan's own steps; less its extension.
    pub(crate) fn log(&self, plan: &PlanId, attempt: Option<(u32, usize)>) -> PathBuf {
        let name = attempt.map_or(FINAL.to_owned(), |(key, number)| format!("{key}-{number}"));
        self.plan_logs(plan).join(name)
    }
}

/// The prefix of every ref that keeps a plan's unlanded work.
pub(crate) fn plan_refs(plan: &PlanId) -> String {
    format!("refs/ralph/{plan}/")
}

pub(crate) fn attempt_ref(plan: &PlanId, key: u32, attempt: usize) -> String {
    format!("{}{key}-{attempt}", plan_refs(plan))
}

/// A name that nothing else has.
pub(crate) fn random_id() -> String {
    format!("{:012x}", fastrand::u64(..) >> 16)
}
