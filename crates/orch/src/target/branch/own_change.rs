//! The part of a turn's files that is the agent's own work, and not another commit's.

use ralph_git::OwnChange;
use ralph_model::text::list;
use ralph_model::{Oid, Task};

use crate::error::Result;
use crate::executor::Workspace;

pub(super) struct OwnWork {
    pub(super) tree: Oid,
    /// Where its change does not fit the commit that it was given.
    pub(super) conflicts: Vec<String>,
    pub(super) remark: Option<String>,
}

impl OwnWork {
    pub(super) async fn of(
        workspace: &mut dyn Workspace,
        task: &Task,
        files: &Oid,
    ) -> Result<Self> {
        let all = |remark| Self { tree: files.clone(), conflicts: Vec::new(), remark };
        // A task's own command is the user's word, also if it merges a branch.
        if task.run.is_some() {
            return Ok(all(None));
        }
        Ok(match workspace.own_change(files).await? {
            OwnChange::All => all(None),
            OwnChange::Part { others, merged } => {
                let others = list(others.iter().map(|commit| commit.get(..7).unwrap_or(commit)));
                let conflicts = merged.conflicts.iter().map(|it| it.to_string_lossy().into_owned());
                let what = if others.is_empty() {
                    "had git take files out of its worktree".into()
                } else {
                    format!("moved to or merged {others}")
                };
                let remark = format!("{what}; only its own change was kept");
                Self { conflicts: conflicts.collect(), tree: merged.tree, remark: Some(remark) }
            }
            // An agent that has wrecked its repository has still left its files.
            OwnChange::Unknown(error) => all(Some(format!(
                "its commits could not be read, so all its files count as its own work: {error}"
            ))),
        })
    }
}
