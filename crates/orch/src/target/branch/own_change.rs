//! The part of a turn's files that is the agent's own work, and not another commit's.

use ralph_git::{OwnChange, Repo};
use ralph_model::text::list;
use ralph_model::{Oid, Task};

use crate::error::Result;
use crate::executor::Workspace;
use crate::naming::words;

pub(super) struct OwnWork {
    pub(super) tree: Oid,
    /// Where its change does not fit the commit that it was given.
    pub(super) conflicts: Vec<String>,
    pub(super) remark: Option<String>,
}

impl OwnWork {
    pub(super) async fn of(
        repo: &Repo,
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
            OwnChange::Part { others, .. } if is_asked_for(repo, task, &others).await => all(None),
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

/// Whether the task says to merge each of `commits`, or to go back to it, by a name that it has.
async fn is_asked_for(repo: &Repo, task: &Task, commits: &[Oid]) -> bool {
    const MAX_WORDS: usize = 200;
    let text = task.text.to_lowercase();
    let verbs = ["merge", "rebase", "pull", "reset", "revert", "roll back", "bring"];
    if commits.is_empty() || !verbs.iter().any(|verb| text.contains(verb)) {
        return false;
    }
    let mut named = Vec::new();
    for word in words(&task.text).filter(|word| !word.is_empty()).take(MAX_WORDS) {
        named.extend(repo.resolve(word).await.ok().flatten());
    }
    commits.iter().all(|commit| named.contains(commit))
}
