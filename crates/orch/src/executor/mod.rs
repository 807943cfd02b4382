//! Where agents and checks run: a commit goes in, and a tree and a result come out.
//!
//! Jobs see a workspace only through [`Workspace`], and do not know on which machine it is.
//! Guarding and landing are [`crate::target`]'s, and stay on this machine.

pub(crate) mod environment;
pub(crate) mod local;
pub(crate) mod packages;
pub(crate) mod remote;

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use ralph_git::{OwnChange, Snapshot};
use ralph_model::{AgentSession, Oid, PlanRecord, Task, TurnKind};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::context::JobContext;
use crate::error::Result;
use crate::files::FileEdit;
use crate::state::{AgentChoice, Check, Checked, Connection, TurnResult};

#[async_trait]
pub(crate) trait Executor: Send + Sync {
    /// Finds the agents. If tasks are about to run, it also reads the versions of their `agents`.
    async fn connect(&self, job: &JobContext, agents: Option<&[String]>) -> Result<Connection>;

    /// The workspace, with its files as they are. The state lends each to one job at a time.
    async fn open(
        &self,
        job: &JobContext,
        id: WorkspaceId,
        files: Files,
    ) -> Result<Box<dyn Workspace>>;

    /// The slot's own workspace, for a job that needs what the last one left in it. Fails with
    /// [`WorkerLost`](crate::error::StepError::WorkerLost) if that has gone with its machine.
    async fn reopen(&self, job: &JobContext, slot: u32) -> Result<Box<dyn Workspace>>;

    /// Removes the workspaces that the job's plan could use, also those that an earlier engine left.
    async fn remove_all(&self, job: &JobContext) -> Result<()>;

    /// The plan has stopped, so nothing need be kept open for it.
    fn release(&self, plan: &PlanRecord, is_projects_last: bool);
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct WorkspaceId {
    pub(crate) slot: u32,
    /// It is made for one job, beside the slot's own.
    pub(crate) fresh: bool,
}

/// What a workspace's files are.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Files {
    Worktree,
    /// The user's own directory.
    Checkout,
    /// A plain directory, with no repository and no set-up.
    Empty,
}

/// What an agent is asked.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct TurnSpec {
    pub(crate) kind: TurnKind,
    pub(crate) prompt: String,
    /// The JSON Schema that its answer must meet.
    pub(crate) schema: Option<Value>,
    /// Whether the turn may end on a question, so that its session is worth saving.
    pub(crate) keeps_session: bool,
    pub(crate) resume: Option<Resume>,
}

impl TurnSpec {
    pub(crate) fn new(kind: TurnKind, prompt: String, schema: Option<Value>) -> Self {
        Self { kind, prompt, schema, keeps_session: false, resume: None }
    }
}

/// A session to continue. If the agent cannot, it gets the turn's own prompt in a new one.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Resume {
    pub(crate) session: AgentSession,
    /// What that session has not heard yet.
    pub(crate) prompt: String,
}

/// Checks to run in order, up to the first that fails.
#[derive(Clone, Copy)]
pub(crate) struct CheckRequest<'a> {
    pub(crate) checks: &'a [Check],
    /// The commit that is checked out. A file must then be in it, and not merely on the disk.
    pub(crate) commit: Option<&'a Oid>,
    /// What the log and the views call each run.
    pub(crate) label: &'a str,
    /// Whether `check_retries` applies.
    pub(crate) retry: bool,
}

/// Paths are relative to the workspace's top.
#[async_trait]
pub(crate) trait Workspace: Send + Sync {
    /// Makes the files exactly `tree`, or else `commit`'s, then copies in, sets up and prepares
    /// what the settings ask for. Returns whether that may have left files that git does not ignore.
    async fn reset(&mut self, commit: &Oid, tree: Option<&Oid>) -> Result<bool>;

    /// As [`reset`](Self::reset), with no copy and no set-up.
    async fn checkout(&mut self, commit: &Oid, tree: &Oid) -> Result<()>;

    /// Runs `workspace.prepare` in the user's own directory, once for each job.
    async fn prepare_in_place(&self) -> Result<Checked>;

    /// Has the set-up run again at the next reset.
    async fn forget_setup(&self) -> Result<()>;

    /// The tree of the files as they are now; `None` outside git.
    async fn snapshot(&mut self) -> Result<Option<Snapshot>>;

    /// A worktree's files, without the new litter that `task` does not name.
    async fn snapshot_work(&mut self, task: &Task) -> Result<Snapshot>;

    /// What of a worktree's snapshot `files` is the agent's own work, if it has moved to another
    /// commit or merged one.
    async fn own_change(&mut self, files: &Oid) -> Result<OwnChange>;

    /// The files of `commit`, which is checked out, that have been changed or removed since the
    /// set-up ran. None in the user's own directory, where a change stays.
    async fn edited(&mut self, commit: &Oid) -> Result<Vec<PathBuf>>;

    /// What has become of the turn's files, if they are no longer here.
    async fn loss(&mut self) -> Result<Option<String>>;

    /// The last turn's files are in git, so they may now be reset or removed.
    async fn mark_saved(&self) -> Result<()>;

    /// Moves the files out of harm's way, as `why` they cannot be saved. Returns where they are.
    async fn set_aside(&mut self, why: &str) -> Result<PathBuf>;

    /// Whether a check's shell would find `program`.
    async fn has_program(&self, program: &str) -> Result<bool>;

    /// The paths that git ignores; none if there is no worktree yet.
    async fn ignored(&mut self) -> Result<Vec<PathBuf>>;

    /// Up to `limit` bytes of a plain file.
    async fn read_file(&self, path: &Path, limit: u64) -> Result<Option<String>>;

    async fn sha256(&self, path: &Path) -> Result<Option<String>>;

    async fn write_files(&self, edits: Vec<FileEdit>) -> Result<()>;

    /// Copies those of `paths` that the user's checkout has, and the workspace lacks.
    async fn copy_from_checkout(&self, paths: Vec<PathBuf>) -> Result<()>;

    /// Lets an agent read `paths` as the user's checkout has them. Returns their root.
    async fn expose_checkout(&self, paths: &[PathBuf]) -> Result<PathBuf>;

    /// Where an agent is to write its report, for its prompt.
    fn report_path(&self) -> String;

    /// The last turn's report, with no secret in it.
    async fn read_report(&self) -> Result<Option<Value>>;

    async fn clear_report(&self) -> Result<()>;

    /// Changes the attempt number that later children are told, from the job's own.
    fn set_attempt(&mut self, number: usize);

    async fn run_turn(&mut self, agent: &AgentChoice, spec: TurnSpec) -> Result<TurnResult>;

    /// Runs a task's own command, in place of an agent's turn.
    async fn run_command(&mut self, command: &str) -> Result<TurnResult>;

    /// Adds to `checked`. It runs nothing if that has a failure already.
    async fn run_checks(&self, request: CheckRequest<'_>, checked: &mut Checked) -> Result<()>;

    /// Runs the teardown, and removes the workspace.
    async fn discard(self: Box<Self>) -> Result<()>;
}
