//! Moving a workspace out of the way, when it must not be removed or cannot be.

use std::path::{Path, PathBuf};
use std::{fs, io};

use ralph_model::{PlanId, slugify};

use super::workspace::LocalWorkspace;
use crate::context::JobContext;
use crate::error::Result;
use crate::files::{at, blocking, children, read_plain, remove};
use crate::state::{Progress, numbered};

/// Names the turn whose files are only in this workspace.
const UNSAVED: &str = "unsaved";

/// A turn's name. It begins with its plan's id, by which [`remove_all_of`] knows it.
pub(in crate::executor) fn turn_name(job: &JobContext) -> String {
    format!("{}-{}-{}", job.cx.plan.id, slugify(job.subject.name(), 6), job.attempt)
}

/// A turn is about to begin. Until its files are saved, nothing resets or removes them.
pub(super) async fn mark_unsaved(workspace: &LocalWorkspace) -> Result<()> {
    let (file, name) = (workspace.private().join(UNSAVED), turn_name(&workspace.job));
    Ok(blocking(move || fs::write(&file, name).map_err(at(&file))).await?)
}

pub(super) async fn mark_saved(workspace: &LocalWorkspace) -> Result<()> {
    let file = workspace.private().join(UNSAVED);
    Ok(blocking(move || remove(&file)).await?)
}

/// The name of the turn whose files the workspace holds, unless they are saved.
pub(super) fn unsaved(workspace: &LocalWorkspace) -> Option<String> {
    let name = read_plain(&workspace.private().join(UNSAVED), 4096)?;
    Some(name).filter(|name| !name.is_empty() && workspace.dir().is_dir())
}

/// Where the files of the job's turn are, if another job has had to move them out of its way.
pub(super) fn find(workspace: &LocalWorkspace) -> Option<PathBuf> {
    let name = turn_name(&workspace.job);
    let tree = workspace.cx().services.layout.set_aside().join(&name).join("tree");
    Some(tree).filter(|tree| tree.is_dir() && unsaved(workspace) != Some(name))
}

/// Moves a turn's unsaved files out of the way, and says where they are. Returns that directory.
pub(super) async fn keep(workspace: &LocalWorkspace, why: &str) -> Result<PathBuf> {
    let name = unsaved(workspace).unwrap_or_else(|| turn_name(&workspace.job));
    let tree = relocate(workspace, name).await?.join("tree");
    say_kept(&workspace.job, why, &tree);
    Ok(tree)
}

pub(in crate::executor) fn say_kept(job: &JobContext, why: &str, place: &Path) {
    job.control
        .report(Progress::Remark(format!("{why}, so the files are kept in {}", place.display())));
}

/// A path for something called `name` that is to be set aside. Blocks.
pub(in crate::executor) fn free_place(job: &JobContext, name: &str) -> io::Result<PathBuf> {
    let parent = job.cx.services.layout.set_aside();
    fs::create_dir_all(&parent).map_err(at(&parent))?;
    let free = numbered(name).map(|name| parent.join(name)).find(|dir| !dir.exists());
    Ok(free.unwrap_or(parent))
}

/// Moves what cannot be removed of a workspace out of the way, and says how to be rid of it.
pub(super) async fn abandon(workspace: &LocalWorkspace) -> Result<()> {
    let home = workspace.home();
    let Some(first) = blocking(move || Ok(prune(&home))).await? else { return Ok(()) };
    let dir = relocate(workspace, format!("{}-uncleaned", workspace.cx().plan.id)).await?;
    let first = first.strip_prefix(workspace.dir()).unwrap_or(&first);
    workspace.job.control.report(Progress::Remark(format!(
        "a workspace has files that Ralph may not remove, such as {}, as a check in Docker leaves; \
         it is set aside, and `sudo rm -rf '{}'` removes it",
        first.display(),
        dir.display()
    )));
    Ok(())
}

/// Removes what can be removed of the workspaces that were set aside for `plan`. Blocks.
pub(crate) fn remove_all_of(plan: &PlanId, set_aside: &Path) {
    let prefix = format!("{plan}-");
    let is_own =
        |dir: &PathBuf| dir.file_name().is_some_and(|it| it.to_string_lossy().starts_with(&prefix));
    children(set_aside).filter(is_own).for_each(|dir| drop(prune(&dir)));
    _ = fs::remove_dir(set_aside);
}

async fn relocate(workspace: &LocalWorkspace, name: String) -> Result<PathBuf> {
    let (home, job) = (workspace.home(), workspace.job.clone());
    let relocate = move || {
        let dir = free_place(&job, &name)?;
        fs::rename(&home, &dir).map_err(at(&home))?;
        // It names the repository of the next workspace in this slot.
        _ = fs::remove_file(dir.join("tree/.git"));
        Ok(dir)
    };
    Ok(blocking(relocate).await?)
}

/// Removes all that it may of `dir`, and returns the first path that stays. Blocks.
fn prune(dir: &Path) -> Option<PathBuf> {
    let entries = walkdir::WalkDir::new(dir).contents_first(true).into_iter().flatten();
    let stays = entries.filter(|entry| match entry.file_type().is_dir() {
        true => fs::remove_dir(entry.path()).is_err(),
        false => fs::remove_file(entry.path()).is_err(),
    });
    stays.map(walkdir::DirEntry::into_path).reduce(|first, _| first)
}
