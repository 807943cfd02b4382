//! The calls that a worker passes on to its local workspace.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use ralph_git::{OwnChange, Snapshot};

use super::{Answer, json};
use crate::context::PlanContext;
use crate::error::Result;
use crate::executor::remote::protocol::{self, WorkspaceCall};
use crate::executor::{CheckRequest, Workspace};
use crate::state::Checked;

pub(super) async fn call(
    cx: &PlanContext,
    workspace: &mut dyn Workspace,
    call: WorkspaceCall,
) -> Result<Answer> {
    use WorkspaceCall::*;
    match call {
        Reset { commit, tree } => json(workspace.reset(&commit, tree.as_ref()).await?),
        Checkout { commit, tree } => json(workspace.checkout(&commit, &tree).await?),
        ForgetSetup => json(workspace.forget_setup().await?),
        Snapshot => json(workspace.snapshot().await?.map(printable)),
        SnapshotWork(task) => json(printable(workspace.snapshot_work(&task).await?)),
        OwnChange(files) => json(own_change(workspace.own_change(&files).await?)),
        Edited(commit) => paths(workspace.edited(&commit).await?),
        Loss => json(workspace.loss().await?),
        MarkSaved => json(workspace.mark_saved().await?),
        HasProgram(program) => json(workspace.has_program(&program).await?),
        Ignored => paths(workspace.ignored().await?),
        ReadFile { path, limit } => json(workspace.read_file(Path::new(&path), limit).await?),
        Sha256(path) => json(workspace.sha256(Path::new(&path)).await?),
        WriteFiles(edits) => json(
            workspace
                .write_files(edits.into_iter().map(|(path, bytes)| (path.into(), bytes)).collect())
                .await?,
        ),
        CopyFromCheckout(paths) => json(
            workspace.copy_from_checkout(paths.into_iter().map(PathBuf::from).collect()).await?,
        ),
        ReadReport => json(workspace.read_report().await?),
        ClearReport => json(workspace.clear_report().await?),
        RunTurn { agent, spec, attempt } => {
            workspace.set_attempt(attempt);
            json(workspace.run_turn(&agent, *spec).await?)
        }
        RunCommand(command) => json(workspace.run_command(&command).await?),
        RunChecks { checks, commit, label, retry } => {
            let (request, mut checked) = (
                CheckRequest { checks: &checks, commit: commit.as_ref(), label: &label, retry },
                Checked::default(),
            );
            workspace.run_checks(request, &mut checked).await?;
            if checked.failure.is_some() {
                cx.require_free_space()?;
            }
            json(checked)
        }
    }
}

fn paths(paths: Vec<PathBuf>) -> Result<Answer> {
    json(paths.into_iter().map(OsString::from).collect::<Vec<_>>())
}

fn own_change(change: OwnChange) -> protocol::OwnChange {
    match change {
        OwnChange::All => protocol::OwnChange::All,
        OwnChange::Part { others, mut merged } => {
            merged.conflicts.iter_mut().for_each(make_utf8);
            protocol::OwnChange::Part { others, merged }
        }
        OwnChange::Unknown(error) => protocol::OwnChange::Unknown(error.to_string()),
    }
}

fn printable(mut snapshot: Snapshot) -> Snapshot {
    let refused = snapshot.refused.iter_mut().flat_map(|it| &mut it.paths);
    snapshot.left_out.iter_mut().map(|it| &mut it.path).chain(refused).for_each(make_utf8);
    snapshot
}

/// JSON needs that, and these paths are only shown.
fn make_utf8(path: &mut PathBuf) {
    *path = path.to_string_lossy().into_owned().into();
}
