//! Where the engine keeps things: in its state directory, and among a repository's refs.

use std::path::{Path, PathBuf};

pub(crate) use ralph_git::branch_ref;
use ralph_model::{PlanId, ProjectId};

use crate::executor::WorkspaceId;
use crate::state::AttemptId;

const FRESH_PREFIX: &str = "fresh-";

/// Stands in for a task's id in a plan's final recheck and review.
pub(crate) const FINAL: &str = "final";

/// The database's path in the state directory `state_dir`.
pub fn database_path(state_dir: &Path) -> PathBuf {
    state_dir.join("ralph.db")
}

/// Where, in the state directory `state_dir`, workspaces go that could not be saved or removed.
pub fn set_aside_path(state_dir: &Path) -> PathBuf {
    state_dir.join("aside")
}

#[derive(Clone, Debug)]
pub(crate) struct Layout(PathBuf);

impl Layout {
    pub(crate) fn new(state_dir: PathBuf) -> Self {
        Self(state_dir)
    }

    pub(crate) fn root(&self) -> &Path {
        &self.0
    }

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

    pub(crate) fn workspaces(&self, project: &ProjectId) -> PathBuf {
        self.0.join("work").join(project.as_str())
    }

    /// The directory that holds a workspace, and what belongs to it but must not lie in it.
    pub(crate) fn workspace(&self, project: &ProjectId, id: WorkspaceId) -> PathBuf {
        let prefix = if id.fresh { FRESH_PREFIX } else { "" };
        self.workspaces(project).join(format!("{prefix}{}", id.slot))
    }

    /// Where its agent works.
    pub(crate) fn worktree(&self, project: &ProjectId, id: WorkspaceId) -> PathBuf {
        self.workspace(project, id).join("tree")
    }

    /// For a workspace's files that a child may read but not write.
    pub(crate) fn private_files(&self, project: &ProjectId, id: WorkspaceId) -> PathBuf {
        self.workspace(project, id).join("private")
    }

    pub(crate) fn set_aside(&self) -> PathBuf {
        set_aside_path(&self.0)
    }

    pub(crate) fn logs(&self) -> PathBuf {
        self.0.join("logs")
    }

    pub(crate) fn plan_logs(&self, plan: &PlanId) -> PathBuf {
        self.logs().join(plan.as_str())
    }

    /// The log of a task's attempt, or with `None` of the plan's own jobs; without its extension.
    pub(crate) fn log(&self, plan: &PlanId, attempt: Option<AttemptId>) -> PathBuf {
        self.plan_logs(plan).join(attempt.map_or(FINAL.to_owned(), attempt_name))
    }
}

/// The prefix of every ref that keeps a plan's unlanded work.
pub(crate) fn plan_refs(plan: &PlanId) -> String {
    format!("refs/ralph/{plan}/")
}

pub(crate) fn attempt_ref(plan: &PlanId, attempt: AttemptId) -> String {
    plan_refs(plan) + &attempt_name(attempt)
}

fn attempt_name(attempt: AttemptId) -> String {
    format!("{}-{}", attempt.task.0, attempt.number)
}

/// The workspace whose directory has this name.
pub(crate) fn parse_workspace_name(name: &str) -> Option<WorkspaceId> {
    let slot = name.trim_start_matches(FRESH_PREFIX).parse().ok()?;
    Some(WorkspaceId { slot, fresh: name.starts_with(FRESH_PREFIX) })
}

/// A name that nothing else has.
pub(crate) fn random_id() -> String {
    format!("{:012x}", fastrand::u64(..) >> 16)
}
