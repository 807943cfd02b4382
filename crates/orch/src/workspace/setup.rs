//! Making a worktree ready: `workspace.copy`, `workspace.setup` and `workspace.teardown`.

use std::fs;
use std::path::{Path, PathBuf};

use globset::Glob;
use ralph_model::text::one_line;
use ralph_model::{Category, Oid, TurnKind};

use super::Workspace;
use crate::context::{Context, Job, Leash};
use crate::files::{at, blocking, copy_into, read_plain, remove, sha256};
use crate::setback::Setback;
use crate::shell::Timeout;

/// Says which set-up a worktree has had, and then lists the ignored paths that it had afterwards.
const STAMP: &str = "prepared";

/// The paths in `checkout` that an entry of `workspace.copy` names. Its last part may be a glob.
pub(crate) fn copied(checkout: &Path, entry: &str) -> Vec<PathBuf> {
    let path = Path::new(entry.trim_start_matches("./"));
    if checkout.join(path).exists() {
        return vec![path.components().collect()];
    }
    let parent = path.parent().unwrap_or(Path::new(""));
    let Some(Ok(glob)) = path.file_name().map(|name| Glob::new(&name.to_string_lossy())) else {
        return Vec::new();
    };
    let matcher = glob.compile_matcher();
    let names = fs::read_dir(checkout.join(parent)).into_iter().flatten().flatten();
    let names = names.map(|entry| entry.file_name()).filter(|name| name != ".git");
    names.filter(|name| matcher.is_match(name)).map(|name| parent.join(name)).collect()
}

pub(super) async fn copy(cx: &Context, workspace: &Workspace) -> Result<(), Setback> {
    if cx.settings().workspace.copy.is_empty() {
        return Ok(());
    }
    let entries = cx.settings().workspace.copy.clone();
    let (checkout, dir) = (cx.checkout.clone(), workspace.dir(cx));
    let copy_all = move || {
        let paths = entries.iter().flat_map(|entry| copied(&checkout, entry));
        // A file is put back as the user has it. A directory may be huge, so it is copied once.
        let mut due =
            paths.filter(|path| !(checkout.join(path).is_dir() && dir.join(path).is_dir()));
        due.try_for_each(|path| copy_into(&checkout, &dir, &path))
    };
    Ok(blocking(copy_all).await?)
}

/// Runs the set-up on `tree`, unless this worktree has had it with the same lockfiles.
///
/// Returns whether it left files that git does not ignore. Those do not survive to the next task,
/// so such a set-up runs every time.
pub(super) async fn run(job: &Job, workspace: &mut Workspace, tree: &Oid) -> Result<bool, Setback> {
    let cx = &*job.cx;
    let setup = cx.plan.setup.clone();
    if setup.prepare.is_empty() {
        return Ok(false);
    }
    let (dir, stamp_file) = (workspace.dir(cx), workspace.private(cx).join(STAMP));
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
        run_one(job, workspace, "set-up", command).await?;
    }
    let after = workspace.worktree(cx).await?.snapshot().await?.tree;
    let changes = cx.repo()?.changes(tree, &after).await?;
    let littered = changes.iter().any(|change| !is_copied(cx, &change.path));
    if !littered {
        let installed = workspace.worktree(cx).await?.ignored().await?;
        stamp.extend(installed.iter().filter_map(|path| Some(format!("{}\n", path.to_str()?))));
        blocking(move || fs::write(&stamp_file, stamp).map_err(at(&stamp_file))).await?;
    }
    Ok(littered)
}

/// Has the set-up run again before the workspace's next use.
pub(crate) async fn forget(cx: &Context, workspace: &Workspace) -> Result<(), Setback> {
    let stamp = workspace.private(cx).join(STAMP);
    Ok(blocking(move || remove(&stamp)).await?)
}

/// Whether `workspace.copy` covers `path`, so that it must never land.
pub(crate) fn is_copied(cx: &Context, path: &Path) -> bool {
    cx.settings().workspace.copy.iter().any(|entry| {
        let entry = entry.trim_start_matches("./");
        let glob = globset::GlobBuilder::new(entry).literal_separator(true).build();
        path.starts_with(entry)
            || glob.is_ok_and(|glob| {
                let matcher = glob.compile_matcher();
                path.ancestors().any(|it| matcher.is_match(it))
            })
    })
}

/// Runs `workspace.teardown`. Its failure is in the log, and keeps no worktree alive.
pub(super) async fn tear_down(job: &Job, workspace: &Workspace) {
    // It is due however the step ended, so it heeds no call to stop.
    let leash = Leash { log: job.leash.log.clone(), ..Leash::default() };
    let job = &Job { cx: job.cx.clone(), task: job.task.clone(), leash, ..*job };
    for command in &job.cx.settings().workspace.teardown {
        if let Err(Setback::Failed(failure)) = run_one(job, workspace, "teardown", command).await {
            job.leash.log.heading(failure.message).await;
        }
    }
}

async fn run_one(
    job: &Job,
    workspace: &Workspace,
    label: &str,
    command: &str,
) -> Result<(), Setback> {
    let name = one_line(command, 200);
    job.leash.doing(format!("{label}: {name}"));
    job.leash.log.heading(format!("{label}: {name}")).await;
    let shell = workspace.shell(job, TurnKind::Work);
    let ran = shell.sh(command, Timeout::Check, |_| {}).await?;
    let Some(mut failure) =
        shell.failure(&format!("the {label} `{name}`"), &ran, Category::SetupFailed)
    else {
        return Ok(());
    };
    failure.category = Category::SetupFailed;
    Err(failure.into())
}
