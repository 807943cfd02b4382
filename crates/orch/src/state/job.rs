//! The work that the state asks for. A job is plain data, and names no workspace's path.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use ralph_model::{
    Candidate, Environment, LoopCall, LoopState, Oid, PendingRebase, PlanId, PlanRecord,
    ReviewKind, Task, TaskId, TaskRecord, TaskState, Terms, TurnBaseline,
};

use super::agents::AgentChoice;
use super::check::Check;
use super::merge_queue::Ticket;
use super::removal::{LandedWork, RejectedWork};
use super::task_checks::{SuiteSpec, TaskChecks};
use super::{AttemptId, TaskKey};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct JobId(pub(super) u64);

#[derive(Debug)]
pub(crate) struct Job {
    pub(crate) id: JobId,
    pub(crate) plan: PlanId,
    /// `None` for a job of the plan itself.
    pub(crate) task: Option<JobTask>,
    /// How long it may wait for git at a stretch. It is set while someone waits for a plan to stop.
    pub(crate) git_timeout: Option<Duration>,
    pub(crate) spec: JobSpec,
}

/// The attempt that a job belongs to.
#[derive(Clone, Debug)]
pub(crate) struct JobTask {
    pub(crate) id: TaskId,
    pub(crate) attempt: AttemptId,
    /// Its number, if the task is a loop's round.
    pub(crate) round: Option<u32>,
}

/// What to do. [`crate::jobs::run`] has the code for each, and each has one kind of
/// [`Output`](super::Output).
#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "a whole `Job` is boxed")]
pub(crate) enum JobSpec {
    /// Open the repository and find the agents. A plan's other jobs need that done.
    Connect(ConnectSpec),
    /// Read where the plan's branch is, take rejected work out, and replay it if its target has
    /// moved.
    Sync(SyncSpec),
    /// Run the suite on the base, to see what is red already and how long it takes.
    Baseline(BaselineSpec),
    /// Reset a workspace, run the checks as they stand, and put back the files so far.
    Prepare(PrepareSpec),
    /// The agent's turn, or the task's own command.
    Work(WorkSpec),
    /// Save the turn's files under a ref, and guard them.
    Snapshot(SnapshotSpec),
    /// Guard saved work against globs that were added since.
    Guard(GuardSpec),
    /// See that a test which was written first is only a test, and fails.
    TryTest(ProofSpec),
    /// Run the `fix` commands on saved work.
    Fix(FixSpec),
    /// Read the change for doubts, and for test files. It runs nothing.
    Inspect(InspectSpec),
    /// Check work on its own base, before a review is spent on it.
    Check(CheckSpec),
    /// Run the checks with the tests as they were before the work.
    TryOriginals(ProofSpec),
    Review(ReviewSpec),
    /// Make the commit that would land, and check it.
    TryMerge(TryMergeSpec),
    /// Move the plan's branch.
    Land(LandSpec),
    /// Write done marks to the plan's file in the checkout.
    WriteMarks(PlanFileEdits),
    /// Run lists of checks in a workspace that nothing has used.
    Recheck(RecheckSpec),
    /// Find what the final review covers.
    ReviewScope(ReviewScopeSpec),
    Deliver(DeliverSpec),
    /// Push the plan's branch, and show what has landed as a draft pull request.
    Publish(Box<PullSpec>),
    Sweep(SweepSpec),
    /// A loop's audit.
    Audit(AuditSpec),
    /// A design round's second design, made without sight of the first.
    BlindDesign(BlindDesignSpec),
}

#[derive(Debug)]
pub(crate) struct ConnectSpec {
    pub(crate) record: PlanRecord,
    pub(crate) root: PathBuf,
    pub(crate) env: Environment,
    /// The agents that are about to take turns, whose versions are read at once; `None` if no task is
    /// about to run.
    pub(crate) agents: Option<Vec<String>>,
}

#[derive(Debug)]
pub(crate) struct SyncSpec {
    /// The base and the tip that the database has; `None` before the first run.
    pub(crate) span: Option<(Oid, Oid)>,
    pub(crate) rebase: Option<PendingRebase>,
    /// List the branch's commits even if it has not moved.
    pub(crate) list_commits: bool,
    /// The commits that tasks have landed, and those that hold each one's saved work.
    pub(crate) landed: Vec<Oid>,
    pub(crate) saved: Vec<(TaskKey, Oid)>,
    /// Every done mark, in case a replay loses some.
    pub(crate) marks: PlanFileEdits,
    /// In the order that it landed.
    pub(crate) work: Vec<LandedWork>,
    pub(crate) rejected: Vec<RejectedWork>,
    /// The commits of other plans that are known to be reverted, by their task's name.
    pub(crate) reverted_elsewhere: BTreeMap<String, Oid>,
    /// Whether work is taken out by a revert even if it is not delivered, since others have seen
    /// its commit, or a loop's record counts it.
    pub(crate) keeps_history: bool,

    /// The last checked head of a pull request that is being followed.
    pub(crate) followed_head: Option<Oid>,
    /// Whether others build on the branch, so that its target is merged in and it is not replayed.
    pub(crate) is_shared: bool,
    pub(crate) has_open_task: bool,
}

#[derive(Debug)]
pub(crate) struct BaselineSpec {
    pub(crate) slot: u32,
    pub(crate) command: String,
    /// `None` in place.
    pub(crate) base: Option<Oid>,
    /// In place: the files are not the base's, but what a failed task has left.
    pub(crate) is_refresh: bool,
}

#[derive(Debug)]
pub(crate) struct PrepareSpec {
    pub(crate) slot: u32,
    pub(crate) task: TaskRecord,
    /// The commit to work on; `None` in place.
    pub(crate) tip: Option<Oid>,
    pub(crate) protect: Vec<String>,
    /// The checks to run before the work.
    pub(crate) checks: Vec<Check>,
}

#[derive(Debug)]
pub(crate) struct WorkSpec {
    /// `None` if the task has a command of its own.
    pub(crate) agent: Option<AgentChoice>,
    pub(crate) task: TaskRecord,
    pub(crate) baseline: TurnBaseline,
    pub(crate) protect: Vec<String>,
    /// The user's guidance for the whole plan.
    pub(crate) notes: Vec<String>,
    pub(crate) handovers: Vec<(TaskId, String)>,
    /// The tasks around it in the plan, with their titles.
    pub(crate) neighbours: Vec<(TaskId, TaskState, String)>,
    /// The suite's command, unless it is left out.
    pub(crate) suite: Option<String>,
    /// The suite's tests that earlier tasks have left red.
    pub(crate) suite_red: BTreeSet<String>,
    /// How far the loop has come, if the task is a round.
    pub(crate) round: Option<LoopState>,
    /// How often its agent may still stop to ask the user.
    pub(crate) questions_left: usize,
    /// The tasks whose work the user does not want, with their titles.
    pub(crate) rejected: Vec<(TaskId, String)>,
}

#[derive(Debug)]
pub(crate) struct SnapshotSpec {
    pub(crate) task: TaskRecord,
    pub(crate) baseline: TurnBaseline,
    pub(crate) protect: Vec<String>,
    /// What any task of the plan protects.
    pub(crate) protected_by_any: Vec<String>,
    pub(crate) turn_failed: bool,
    /// A pause or a crash cut the turn short.
    pub(crate) interrupted: bool,
}

#[derive(Debug)]
pub(crate) struct GuardSpec {
    pub(crate) work: Candidate,
    pub(crate) protect: Vec<String>,
}

#[derive(Debug)]
pub(crate) struct FixSpec {
    pub(crate) slot: u32,
    pub(crate) task: TaskRecord,
}

#[derive(Debug)]
pub(crate) struct InspectSpec {
    pub(crate) task: TaskRecord,
    pub(crate) checks: TaskChecks,
    pub(crate) kept_tests: KeptTests,
}

/// For a repair: the tests that were written first for the tasks that have landed.
#[derive(Debug, Default)]
pub(crate) struct KeptTests {
    pub(crate) checks: Vec<Check>,
    /// What their authors added to each file.
    pub(crate) lines: BTreeMap<String, Vec<String>>,
    /// The plan's tip, if the repair resolves a conflict with that.
    pub(crate) resolves: Option<Oid>,
}

#[derive(Debug)]
pub(crate) struct ProofSpec {
    pub(crate) slot: u32,
    pub(crate) task: TaskRecord,
    pub(crate) checks: TaskChecks,
}

#[derive(Debug)]
pub(crate) struct CheckSpec {
    pub(crate) slot: u32,
    /// `None` outside git.
    pub(crate) work: Option<Candidate>,
    pub(crate) checks: TaskChecks,
}

/// What a reviewer is shown. It never sees the worker's own account.
#[derive(Debug)]
pub(crate) struct ReviewSpec {
    pub(crate) slot: u32,
    pub(crate) agent: AgentChoice,
    /// `None` for the final review.
    pub(crate) kind: Option<ReviewKind>,
    pub(crate) task: String,
    pub(crate) criteria: Vec<String>,
    /// Ralph's own doubts about the work.
    pub(crate) doubts: Vec<String>,
    /// Where the diff starts; `None` outside git.
    pub(crate) base: Option<Oid>,
    /// The work; `None` if it is in no commit.
    pub(crate) commit: Option<Oid>,
    /// The last commit that no worker wrote. The reviewer's own configuration comes from there.
    pub(crate) trusted: Option<Oid>,
    pub(crate) check_output: String,
    pub(crate) notes: Vec<String>,
    /// Why the first answer was unusable, if this is the second try.
    pub(crate) last_error: Option<String>,
}

#[derive(Debug)]
pub(crate) struct TryMergeSpec {
    pub(crate) slot: u32,
    pub(crate) ticket: Ticket,
    /// The task as it will be once it has landed.
    pub(crate) task: TaskRecord,
    /// The commit to merge onto; `None` in place.
    pub(crate) onto: Option<Oid>,
    pub(crate) protect: Vec<String>,
    pub(crate) checks: TaskChecks,
    /// The checks have passed on the work alone, so an identical tree need not run them again.
    pub(crate) checks_passed: bool,
    /// What it must not bring back.
    pub(crate) rejected: Vec<RejectedWork>,
    pub(crate) discoveries: Vec<Task>,
    pub(crate) entry: Option<LoopEntry>,
}

#[derive(Debug)]
pub(crate) struct LandSpec {
    /// The branch's present commit and its new one; `None` in place.
    pub(crate) movement: Option<(Oid, Oid)>,
    /// The saved work that is now on the branch, whose refs can go.
    pub(crate) saved: Vec<(AttemptId, Oid)>,
    pub(crate) entries: Vec<LoopEntry>,
}

/// What the plan's file and `progress.txt` should say.
#[derive(Clone, Debug, Default)]
pub(crate) struct PlanFileEdits {
    pub(crate) done: Vec<TaskRecord>,
    pub(crate) discoveries: Vec<Task>,
    /// Tasks to untick, in case an agent has ticked them.
    pub(crate) open: Vec<TaskId>,
    /// Tasks to untick, as their work is out.
    pub(crate) rejected: Vec<TaskId>,
}

/// A round or an audit, with the loop's state once it has landed.
#[derive(Clone, Debug)]
pub(crate) struct LoopEntry {
    pub(crate) task: TaskRecord,
    pub(crate) state: LoopState,
    pub(crate) call: LoopCall,
}

#[derive(Debug)]
pub(crate) struct RecheckSpec {
    pub(crate) slot: u32,
    /// Where the last task's checks passed, to compare with after a failure.
    pub(crate) warm_slot: u32,
    pub(crate) tip: Option<Oid>,
    pub(crate) lists: Vec<Vec<Check>>,
    /// The checks that a repair has just passed. If one fails again, it may be flaky.
    pub(crate) repaired: Vec<Check>,
    pub(crate) suite: Option<SuiteSpec>,
}

#[derive(Debug)]
pub(crate) struct ReviewScopeSpec {
    pub(crate) slot: u32,
    pub(crate) origin: Option<Oid>,
    pub(crate) span: Option<(Oid, Oid)>,
    /// The plan's commits that are on the target already.
    pub(crate) delivered: Vec<Oid>,
}

#[derive(Debug)]
pub(crate) struct DeliverSpec {
    /// The base and the tip; `None` in place.
    pub(crate) span: Option<(Oid, Oid)>,
    pub(crate) marks: PlanFileEdits,
    pub(crate) pull: Option<Box<PullSpec>>,
}

/// What a pull request is to say.
#[derive(Debug)]
pub(crate) struct PullSpec {
    pub(crate) view: ralph_observe::PlanView,
    /// The target's commit.
    pub(crate) base: Option<Oid>,
    /// Whether it is to be no draft.
    pub(crate) is_ready: bool,
    /// Whether it is being followed already.
    pub(crate) was_ready: bool,
}

/// What to remove.
#[derive(Debug)]
pub(crate) struct SweepSpec {
    /// All the project's workspaces.
    pub(crate) workspaces: bool,
    /// The plan's branch, if it is still at this commit.
    pub(crate) branch: Option<Oid>,
    /// The plan's logs, and the refs of its saved work.
    pub(crate) history: bool,
}

#[derive(Debug)]
pub(crate) struct AuditSpec {
    pub(crate) slot: u32,
    pub(crate) agent: AgentChoice,
    pub(crate) terms: Terms,
    /// The last commit that no worker wrote, and the work; `None` in place.
    pub(crate) span: Option<(Oid, Oid)>,
    pub(crate) check_output: String,
    pub(crate) notes: Vec<String>,
    pub(crate) last_error: Option<String>,
}

#[derive(Debug)]
pub(crate) struct BlindDesignSpec {
    pub(crate) slot: u32,
    pub(crate) agent: AgentChoice,
    pub(crate) terms: Terms,
    pub(crate) tip: Option<Oid>,
}

/// In place: protected files that a turn changed, each with its hash now, or `None` if it is gone.
pub(crate) type TamperedFiles = BTreeMap<String, Option<String>>;

impl JobSpec {
    /// The workspaces that it uses.
    pub(crate) fn slots(&self) -> Vec<u32> {
        match self {
            Self::Prepare(PrepareSpec { slot, .. })
            | Self::Work(WorkSpec { baseline: TurnBaseline { slot, .. }, .. })
            | Self::Snapshot(SnapshotSpec { baseline: TurnBaseline { slot, .. }, .. })
            | Self::Baseline(BaselineSpec { slot, .. })
            | Self::TryTest(ProofSpec { slot, .. })
            | Self::Fix(FixSpec { slot, .. })
            | Self::Check(CheckSpec { slot, .. })
            | Self::TryOriginals(ProofSpec { slot, .. })
            | Self::Review(ReviewSpec { slot, .. })
            | Self::TryMerge(TryMergeSpec { slot, .. })
            | Self::ReviewScope(ReviewScopeSpec { slot, .. })
            | Self::Audit(AuditSpec { slot, .. })
            | Self::BlindDesign(BlindDesignSpec { slot, .. }) => vec![*slot],
            Self::Recheck(spec) => vec![spec.slot, spec.warm_slot],
            Self::Connect(_)
            | Self::Sync(_)
            | Self::Guard(_)
            | Self::Inspect(_)
            | Self::Land(_)
            | Self::WriteMarks(_)
            | Self::Deliver(_)
            | Self::Publish(_)
            | Self::Sweep(_) => Vec::new(),
        }
    }
}
