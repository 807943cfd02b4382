//! Making a worktree ready: `workspace.copy`, `workspace.setup` and `workspace.teardown`.

use std::fs;

use ralph_model::text::one_line;
use ralph_model::{Category, Oid, TurnKind};

use super::workspace::LocalWorkspace;
use crate::copies::{is_copied, paths_to_copy};
use crate::error::{Result, StepError};
use crate::files::{at, blocking, copy_atomically, read_plain, remove, sha256};
use crate::shell::Timeout;

/// A file with the set-up that a worktree has had, and then the ignored paths that this left.
const STAMP: &str = "prepared";

pub(super) async fn copy(workspace: &LocalWorkspace) -> Result<()> {
    let cx = workspace.cx();
    if cx.settings().workspace.copy.is_empty() {
        return Ok(());
    }
    let entries = cx.settings().workspace.copy.clone();
    let (checkout, dir) = (cx.checkout.clone(), workspace.dir());
    let (staging, control) = (workspace.home().join("copying"), &workspace.job.control);
    let cancel = control.cancel.clone();
    let copy_all = move || {
        let paths = entries.iter().flat_map(|entry| paths_to_copy(&checkout, entry));
        // A file is put back as the user has it. A directory may be huge, so it is copied once.
        let mut due =
            paths.filter(|path| !(checkout.join(path).is_dir() && dir.join(path).is_dir()));
        due.try_for_each(|path| copy_atomically(&checkout, &staging, &dir, &path, &cancel))
    };
    let _shield = control.shield();
    let copied = blocking(copy_all).await;
    control.check_cancelled()?;
    Ok(copied?)
}

/// Runs the set-up on `tree`, unless this worktree has had it with the same lockfiles.
///
/// Returns whether it left files that git does not ignore. Those do not survive to the next task,
/// so such a set-up runs every time.
pub(super) async fn run(workspace: &mut LocalWorkspace, tree: &Oid) -> Result<bool> {
    let cx = &*workspace.job.cx.clone();
    let setup = cx.plan.setup.clone();
    if setup.prepare.is_empty() {
        return Ok(false);
    }
    let (dir, stamp_file) = (workspace.dir(), workspace.private().join(STAMP));
    let stamped = stamp_file.clone();
    let due = blocking(move || {
        let hashes: Vec<_> = setup.lockfiles.iter().map(|file| sha256(&dir.join(file))).collect();
        let stamp = format!("{:?} {hashes:?}\n", setup.prepare);
        let found = read_plain(&stamped, u64::MAX).unwrap_or_default();
        let is_there = |path: &str| fs::symlink_metadata(dir.join(path)).is_ok();
        if found.strip_prefix(&stamp).is_some_and(|installed| installed.lines().all(is_there)) {
            return Ok(None);
        }
        remove(&stamped).map(|()| Some(stamp))
    });
    let Some(mut stamp) = due.await? else { return Ok(false) };

    for command in &cx.plan.setup.prepare {
        run_one(workspace, "set-up", command).await?;
    }
    let after = workspace.worktree().await?.snapshot_without_litter(&|_| false).await?;
    let changed = cx.repo()?.changes(tree, &after.tree).await?.into_iter().map(|it| it.path);
    let mut written = changed.chain(after.left_out.into_iter().map(|litter| litter.path));
    let left_untracked = written.any(|path| !is_copied(cx, &path));
    if !left_untracked {
        let installed = workspace.worktree().await?.ignored().await?;
        stamp.extend(installed.iter().filter_map(|path| Some(format!("{}\n", path.to_str()?))));
        blocking(move || fs::write(&stamp_file, stamp).map_err(at(&stamp_file))).await?;
    }
    Ok(left_untracked)
}

/// Has the set-up run again before the workspace's next use.
pub(super) async fn forget(workspace: &LocalWorkspace) -> Result<()> {
    let stamp = workspace.private().join(STAMP);
    Ok(blocking(move || remove(&stamp)).await?)
}

/// Runs `workspace.teardown`. A failure is only logged, so that the worktree is still removed.
pub(super) async fn tear_down(workspace: &LocalWorkspace) {
    let job = &workspace.job;
    for command in &job.cx.settings().workspace.teardown {
        if let Err(StepError::Failed(failure)) = run_one(workspace, "teardown", command).await {
            job.control.log.heading(failure.message).await;
        }
    }
}

async fn run_one(workspace: &LocalWorkspace, label: &str, command: &str) -> Result<()> {
    let job = &workspace.job;
    let _shield = job.control.shield();
    let name = one_line(command, 200);
    job.control.doing(format!("{label}: {name}"));
    job.control.log.heading(format!("{label}: {name}")).await;
    let shell = workspace.shell(TurnKind::Work);
    let ran = shell.sh(command, Timeout::Check).await?;
    let Some(mut failure) =
        shell.failure(&format!("the {label} `{name}`"), &ran, Category::SetupFailed)
    else {
        return Ok(());
    };
    failure.category = Category::SetupFailed;
    Err(failure.into())
}
