//! The files and prompts that belong to a source of tasks: a plan's file, or a loop's record.
//!
//! [`crate::state::source`] has the decisions of each.

pub(crate) mod audit;
pub(crate) mod plan_file;
pub(crate) mod record;
mod rounds;

use std::fs;
use std::path::Path;

use async_trait::async_trait;
use ralph_git::Edit;
use ralph_model::{LoopState, Oid, PlanRecord, Task, WorkReport};

use crate::context::PlanContext;
use crate::error::Result;
use crate::executor::{TurnSpec, Workspace};
use crate::files::{FileEdit, blocking};
use crate::prompt::Sections;
use crate::state::{LoopEntry, WorkSpec};

/// The defaults are those of a plan with a fixed list of tasks.
#[async_trait]
pub(crate) trait Source: Sync {
    /// Whether only Ralph writes `path`, so that no agent's edit to it counts or lands.
    fn owns(&self, plan: &PlanRecord, path: &Path) -> bool {
        plan_file::paths(plan).iter().any(|own| own == path)
    }

    /// Whether `path` is one of the source's files that a worker is meant to write.
    fn is_shared_with_worker(&self, _plan: &PlanRecord, _path: &Path) -> bool {
        false
    }

    /// Whether a change to `path` is work toward the goal.
    fn is_progress(&self, _plan: &PlanRecord, _path: &Path) -> bool {
        true
    }

    /// How far the source's own files at `tip` say that it has come.
    async fn read_state(&self, _cx: &PlanContext, _tip: &Oid) -> Result<Option<LoopState>> {
        Ok(None)
    }

    /// Gives a turn the source's files that `files` lacks. Returns whether there were any.
    async fn scaffold(
        &self,
        _cx: &PlanContext,
        _files: FileSource<'_>,
        _workspace: &dyn Workspace,
    ) -> Result<bool> {
        Ok(false)
    }

    /// What the worker is asked, around the `sections` that every worker gets.
    fn turn_spec(
        &self,
        cx: &PlanContext,
        spec: &WorkSpec,
        sections: &Sections,
        report: &str,
    ) -> TurnSpec {
        crate::jobs::work::task_turn(cx, spec, sections, report)
    }

    /// Whether the worker is given the plan's context, which a loop's own prompt has already.
    fn shows_context(&self) -> bool {
        true
    }

    /// The report of an interrupted turn, if that makes the turn complete.
    async fn recover_report(&self, _workspace: &dyn Workspace) -> Result<Option<WorkReport>> {
        Ok(None)
    }

    /// The edits that undo what a turn may not do to the source's files.
    async fn guard(
        &self,
        _cx: &PlanContext,
        _before: FileSource<'_>,
        _after: FileSource<'_>,
        _report: &WorkReport,
    ) -> Result<Vec<FileEdit>> {
        Ok(Vec::new())
    }

    /// Before a turn in the checkout: copies the source's files to `copy`. Outside git, it returns
    /// a fingerprint of the project, by which progress can be seen.
    async fn back_up(&self, _cx: &PlanContext, _copy: &Path) -> Result<Option<u64>> {
        Ok(None)
    }

    /// After that turn: restores what it may not change, and returns the fingerprint again.
    async fn restore(
        &self,
        _cx: &PlanContext,
        _copy: &Path,
        _report: &WorkReport,
    ) -> Result<Option<u64>> {
        Ok(None)
    }
}

struct FixedList;

impl Source for FixedList {}

pub(crate) fn of_plan(plan: &PlanRecord) -> &'static dyn Source {
    if plan.setup.outline.goal.is_some() { &rounds::Loop } else { &FixedList }
}

/// A repair that Ralph adds to a loop is an ordinary task.
pub(crate) fn of_task(task: &Task) -> &'static dyn Source {
    if task.duty.is_some() { &rounds::Loop } else { &FixedList }
}

/// Whether only Ralph writes `path` in the plan's project.
pub(crate) fn is_ralphs(cx: &PlanContext, path: &Path) -> bool {
    of_plan(&cx.plan).owns(&cx.plan, path)
}

/// What landing a task adds to its source's record in `files`.
pub(crate) async fn landing_edits(
    cx: &PlanContext,
    entry: Option<&LoopEntry>,
    files: FileSource<'_>,
) -> Result<Vec<FileEdit>> {
    match entry {
        Some(entry) => record::entry_edits(cx, entry, files).await,
        None => Ok(Vec::new()),
    }
}

/// The title for the commit that lands `task`.
pub(crate) fn commit_title(task: &Task, entry: Option<&LoopEntry>) -> String {
    entry.map_or_else(|| task.title.clone(), record::title)
}

/// Where to read a project's files.
#[derive(Clone, Copy)]
pub(crate) enum FileSource<'a> {
    /// A commit or a tree.
    Tree(&'a Oid),
    Dir(&'a Path),
}

impl FileSource<'_> {
    pub(crate) async fn read(self, cx: &PlanContext, path: &Path) -> Result<Option<Vec<u8>>> {
        match self {
            Self::Tree(tree) => Ok(cx.repo()?.read(tree, path).await?),
            Self::Dir(root) => {
                let path = root.join(path);
                let read = move || Ok(if path.is_file() { fs::read(&path).ok() } else { None });
                Ok(blocking(read).await?)
            }
        }
    }
}

/// `tree`, with the files that `edits` write.
pub(crate) async fn edit_tree(cx: &PlanContext, tree: Oid, edits: Vec<FileEdit>) -> Result<Oid> {
    let writes = edits.into_iter().filter_map(|(path, bytes)| Some(Edit::Write(path, bytes?)));
    let writes: Vec<Edit> = writes.collect();
    if writes.is_empty() { Ok(tree) } else { Ok(cx.repo()?.edit_tree(&tree, &writes).await?) }
}
