//! Where a plan's work goes: onto a branch of its own, or in place into the user's directory.
//!
//! A target guards, lands, syncs and delivers. [`crate::state::target`] has the decisions of each.

pub(crate) mod branch;
pub(crate) mod ci_files;
pub(crate) mod guard;
mod in_place;

use async_trait::async_trait;
use ralph_git::{CommitPurpose, Edit};
use ralph_model::{Candidate, Oid, TaskRecord, TurnBaseline};

use crate::context::{JobContext, PlanContext};
use crate::error::Result;
use crate::executor::{Files, Workspace};
use crate::layout::attempt_ref;
use crate::state::AttemptId;
use crate::state::target::TargetKind;
use crate::state::{
    DeliverSpec, Delivered, GuardSpec, LandSpec, MergeResult, PrepareSpec, SavedWork, SnapshotSpec,
    SweepSpec, SyncSpec, Synced, Tampering, TryMergeSpec,
};

#[async_trait]
pub(crate) trait Target: Sync {
    /// What its workspaces hold.
    fn files(&self) -> Files;

    /// What a worker is told about the place where it works.
    fn instructions(&self) -> &'static str;

    /// Waits for what a crashed engine left running, and clears its locks.
    async fn take_over(&self, cx: &PlanContext) -> Result<()>;

    /// `None` if there is no branch to sync.
    async fn sync(&self, job: &JobContext, spec: SyncSpec) -> Result<Option<Synced>>;

    /// Brings the workspace to the landed work, for the checks before a turn. Returns whether its
    /// set-up left files that git does not ignore.
    async fn reset(
        &self,
        job: &JobContext,
        workspace: &mut dyn Workspace,
        spec: &PrepareSpec,
    ) -> Result<bool>;

    /// Puts the task's files so far in the workspace, and records what the turn starts from.
    /// `has_leftovers` is what [`reset`](Self::reset) returned.
    async fn begin_turn(
        &self,
        job: &JobContext,
        workspace: &mut dyn Workspace,
        spec: &PrepareSpec,
        has_leftovers: bool,
    ) -> Result<TurnBaseline>;

    /// Saves what the turn left, and guards it.
    async fn snapshot(
        &self,
        job: &JobContext,
        workspace: &mut dyn Workspace,
        spec: &SnapshotSpec,
    ) -> Result<SavedWork>;

    /// Guards saved work against globs that were added after its turn began.
    async fn guard(&self, job: &JobContext, spec: GuardSpec) -> Result<Option<Tampering>>;

    /// What to check out to check `work` on its own; `None` if the workspace has it already.
    fn revision(&self, work: &Candidate) -> Option<Revision>;

    /// Merges the work onto `spec.onto`, guards the result, and makes the commit that would land.
    async fn build_commit(&self, job: &JobContext, spec: &TryMergeSpec) -> Result<Merge>;

    /// Returns false if someone else has moved the branch.
    async fn land(&self, job: &JobContext, spec: LandSpec) -> Result<bool>;

    /// `None` if the user's branch has moved since the last sync.
    async fn deliver(&self, job: &JobContext, spec: DeliverSpec) -> Result<Option<Delivered>>;

    /// Removes the plan's refs, as far as `spec` asks.
    async fn sweep(&self, job: &JobContext, spec: &SweepSpec) -> Result<()>;
}

/// A commit to check, and the commit that it is based on.
pub(crate) struct Revision {
    pub(crate) base: Oid,
    pub(crate) commit: Oid,
}

pub(crate) enum Merge {
    /// `revision` is `None` if the workspace has the work already.
    Made { revision: Option<Revision>, is_same_tree_as_work: bool },
    /// It conflicts, or the guard refuses it.
    Refused(MergeResult),
}

pub(crate) fn for_kind(kind: TargetKind) -> &'static dyn Target {
    match kind {
        TargetKind::Branch => &branch::Branch,
        TargetKind::InPlace => &in_place::InPlace,
    }
}

/// Saves `work` again with `edits`, as the task's files. In place nothing can be undone, so it stays.
pub(crate) async fn amend(
    job: &JobContext,
    task: &TaskRecord,
    work: &Candidate,
    edits: &[Edit],
) -> Result<Candidate> {
    if edits.is_empty() || job.cx.target.revision(work).is_none() {
        return Ok(work.clone());
    }
    let (repo, message) = (job.cx.repo()?, attempt_message(job));
    let tree = repo.edit_tree(&work.commit, edits).await?;
    let commit = repo.commit(&tree, Some(&work.base), &message, CommitPurpose::Scratch).await?;
    repo.set_ref(&attempt_ref(&job.cx.plan.id, AttemptId::last_of(task)), &commit).await?;
    Ok(Candidate { commit, ..work.clone() })
}

/// The message of a commit that only keeps an attempt's files.
fn attempt_message(job: &JobContext) -> String {
    format!("Attempt {} at {}", job.attempt, job.subject.name())
}

fn is_attempt_message(message: &str) -> bool {
    let number = message.strip_prefix("Attempt ").and_then(|rest| rest.split_once(" at "));
    number.is_some_and(|(number, _)| number.parse::<usize>().is_ok())
}
