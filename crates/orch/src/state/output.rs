//! What jobs report back.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use jiff::Timestamp;
use ralph_git::LogEntry;
use ralph_model::{
    AgentSession, Candidate, Capability, Category, CheckRun, Doubt, EarlierRun, Failure, LoopState,
    Mark, Oid, PauseReason, TaskId, TurnBaseline, Usage, Verdict, WorkReport,
};
use ralph_observe::Activity;
use serde_json::Value;

use super::TaskKey;
use super::check::Check;
use super::checked::{Checked, Rechecked};
use super::job::TamperedFiles;
use super::removal::RemovalReport;

/// What a job says before it ends.
#[derive(Debug)]
pub(crate) enum Progress {
    Activity(Activity),
    /// A merge has made the commit that lands if its checks pass; `None` in place.
    Committed(Option<Oid>),
    /// Why it has no worker yet.
    Waiting(String),
    /// A sentence on where the plan's Jobs go.
    Cluster(String),
    /// The name of the worker that it runs on.
    Worker(String),
    /// Something for the plan's summary.
    Remark(String),
}

/// The result of a job that ran to its end.
#[derive(Debug)]
pub(crate) enum Output {
    Connected(Connection),
    /// `None` if the plan has no branch.
    Synced(Option<Box<Synced>>),
    /// With the command that ran.
    Baseline(String, Baseline),
    Prepared(Box<Prepared>),
    Worked(Box<TurnResult>),
    Snapshot(Box<SavedWork>),
    Guarded(Option<Tampering>),
    /// How the test's command failed, if it is a good one.
    TestTried(Result<EarlierRun, Refused>),
    /// The work as it now is; `None` outside git.
    Fixed(Option<Candidate>),
    Inspected(Result<Inspected, Refused>),
    Checked(Box<Checked>),
    OriginalsTried(OriginalsTried),
    Reviewed(Box<Reviewed>),
    MergeTried(MergeResult),
    /// `false` if someone else had moved the branch.
    Landed(bool),
    MarksWritten(Vec<(TaskId, Mark)>),
    Rechecked(Rechecked),
    ReviewScope(ReviewScope),
    /// `None` if the target had moved.
    Delivered(Option<Delivered>),
    /// The pull request's URL.
    Published(Option<String>),
    Swept,
}

/// Why a job did not run to its end.
#[derive(Debug)]
pub(crate) enum JobError {
    Cancelled,
    /// Its machine has gone, which is nobody's fault. It starts again.
    WorkerLost,
    /// The task's own input is wrong. Only `Prepare` fails this way.
    Failed(Failure),
    Blocked(Pause),
    /// The repository has lost objects of the plan's. A sync finds what must be done again.
    Damaged(Pause),
}

/// A problem that no agent can fix, so the plan must wait for a person.
#[derive(Clone, Debug)]
pub(crate) struct Pause {
    pub(crate) reason: PauseReason,
    pub(crate) cause: String,
}

impl JobError {
    /// The pause that this error calls for, where no task is to blame for it.
    pub(super) fn pause(&self) -> Option<Pause> {
        match self {
            Self::Cancelled | Self::WorkerLost => None,
            Self::Failed(failure) => {
                Some(Pause { reason: PauseReason::Environment, cause: failure.message.clone() })
            }
            Self::Blocked(pause) | Self::Damaged(pause) => Some(pause.clone()),
        }
    }
}

/// What a plan's environment offers.
#[derive(Debug)]
pub(crate) struct Connection {
    /// Each binding by name, or why it cannot run.
    pub(crate) agents: BTreeMap<String, Result<AgentInfo, String>>,
    pub(crate) in_git: bool,
    /// The first shipped agent on the workers' `PATH`. It is the pool of a plan that has none.
    pub(crate) first_found: Option<String>,
}

#[derive(Debug)]
pub(crate) struct AgentInfo {
    pub(crate) capabilities: Vec<Capability>,
    /// How to log in to it.
    pub(crate) login_hint: String,
    /// Whether it is known to: the shipped agents can, and those that speak ACP.
    pub(crate) can_review: bool,
}

#[derive(Debug)]
pub(crate) struct Synced {
    pub(crate) base: Oid,
    pub(crate) tip: Oid,
    /// The branch's commits, if they were asked for or it is not where the database had it.
    pub(crate) commits: Vec<LogEntry>,
    /// Those of them that the target has already: the user merged them, or a crash hid a delivery.
    pub(crate) merged: Vec<LogEntry>,
    pub(crate) replay: Replay,
    /// Someone else has moved the branch, so it may have lost commits.
    pub(crate) was_moved: bool,
    /// Someone else has pushed to its pull request.
    pub(crate) has_others_commits: bool,
    /// The tasks whose saved work has lost objects.
    pub(crate) damaged: Vec<TaskKey>,
    pub(crate) removals: RemovalReport,
    /// What a loop's record at the tip says.
    pub(crate) loop_state: Option<LoopState>,
}

/// How the plan's commits were brought onto a target that has moved.
#[derive(Debug)]
pub(crate) enum Replay {
    NotNeeded,
    Done,
    /// The target has all the work already, as after a squash.
    AlreadyOnTarget,
    /// The same conflict as before, whose repair has not landed yet.
    RepairPending,
    /// `head` has the plan's commits on `onto`, without their changes to `paths`.
    Conflicts {
        onto: Oid,
        head: Oid,
        paths: Vec<PathBuf>,
        /// If the conflict is with what others pushed: the last commit that both sides had.
        theirs_since: Option<Oid>,
    },
}

/// What the suite did on the base.
#[derive(Debug)]
pub(crate) enum Baseline {
    /// With what failed.
    Ran(BTreeSet<String>),
    TooSlow,
    CannotStart(Failure),
}

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "it is boxed in `Output`")]
pub(crate) enum Prepared {
    /// The task runs its checks first, and they passed, on `tip` unless in place.
    AlreadyPassing { runs: Vec<CheckRun>, tip: Option<Oid> },
    /// The workspace is ready for a turn. `precheck` is how the checks went, if any ran, and
    /// `missing` the programs that they need and lack.
    Ready { baseline: TurnBaseline, precheck: Option<Checked>, missing: BTreeSet<String> },
}

/// What came of one turn, of any kind.
#[derive(Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct TurnResult {
    /// `None` if a command ran in place of an agent.
    pub(crate) provider: Option<String>,
    pub(crate) end: TurnEnd,
    pub(crate) usage: Usage,
    pub(crate) report: Option<Value>,
    pub(crate) last_message: String,
    /// What the agent was not allowed to do.
    pub(crate) denied: Vec<String>,
    /// The session that the agent has saved, if it was to keep one.
    pub(crate) session: Option<AgentSession>,
}

/// How a turn ended.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) enum TurnEnd {
    #[default]
    Finished,
    Failed(Failure),
    /// The provider did not serve it: a usage limit, an outage or a refused login.
    ProviderUnavailable {
        failure: Failure,
        retry_at: Option<Timestamp>,
    },
    /// The agent stopped itself at a cost limit.
    OverBudget,
    /// Ralph stopped it.
    Interrupted,
}

impl TurnEnd {
    /// The end of a turn that was not stopped. `retry_at` is when a limit that it met is lifted.
    pub(crate) fn of(failure: Option<Failure>, retry_at: Option<Timestamp>) -> Self {
        use Category::{Auth, RateLimited, Unavailable};
        match failure {
            None => Self::Finished,
            Some(failure) if matches!(failure.category, RateLimited | Unavailable | Auth) => {
                Self::ProviderUnavailable { failure, retry_at }
            }
            Some(failure) => Self::Failed(failure),
        }
    }

    pub(crate) fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Failed(failure) | Self::ProviderUnavailable { failure, .. } => Some(failure),
            Self::Finished | Self::OverBudget | Self::Interrupted => None,
        }
    }
}

/// How a remark about files that are not saved begins.
pub(crate) const LEFT_OUT: &str = "left out";

/// A turn's saved files.
#[derive(Debug, Default)]
pub(crate) struct SavedWork {
    /// `None` outside git.
    pub(crate) work: Option<Candidate>,
    /// The paths that `work` changes.
    pub(crate) changed: BTreeSet<String>,
    pub(crate) remarks: Vec<String>,
    /// For a round: it changed more than the loop's own bookkeeping.
    pub(crate) made_progress: bool,
    /// In place: the files that it added under a protected path.
    pub(crate) created: Vec<String>,
    pub(crate) tampered_files: TamperedFiles,
    /// The report of a round that was interrupted after it had written one.
    pub(crate) report: Option<WorkReport>,
    /// The turn's files have gone with their worker, so it counts as interrupted.
    pub(crate) lost_worker: bool,
    /// Why the guard refuses these files.
    pub(crate) failure: Option<Failure>,
}

/// Work has changed what is protected.
#[derive(Debug)]
pub(crate) struct Tampering {
    pub(crate) failure: Failure,
    pub(crate) files: TamperedFiles,
}

/// A turn has changed what was not its to change, or has not done its part.
#[derive(Debug)]
pub(crate) struct Refused {
    pub(crate) failure: Failure,
    /// The task's files, with those changes undone where they can be.
    pub(crate) work: Candidate,
}

/// What a change shows with no run.
#[derive(Debug, Default)]
pub(crate) struct Inspected {
    /// Whether it changes test files, which some check may read.
    pub(crate) touches_tests: bool,
    /// Whether its worker did, and not only the author of its test.
    pub(crate) worker_touches_tests: bool,
    pub(crate) doubts: Vec<Doubt>,
}

#[derive(Debug, Default)]
pub(crate) struct OriginalsTried {
    /// The task's own checks that have no test but the worker's.
    pub(crate) only_new: Vec<Check>,
    pub(crate) doubts: Vec<Doubt>,
}

/// A turn that judged work which was not its own.
#[derive(Debug)]
pub(crate) struct Reviewed {
    pub(crate) turn: TurnResult,
    /// Its answer, or why there is none.
    pub(crate) answer: Result<Answer, String>,
}

#[derive(Debug)]
pub(crate) enum Answer {
    Verdict(Verdict),
    /// The text of a blind design.
    Design(String),
}

#[derive(Debug)]
pub(crate) enum MergeResult {
    /// With the checks that ran; `None` if they had passed on the same tree already.
    Passed(Option<Box<Checked>>),
    /// The guard or a check refused the merged tree.
    Failed(Vec<CheckRun>, Failure),
    Conflict(Conflict),
}

#[derive(Debug)]
pub(crate) struct Conflict {
    pub(crate) paths: Vec<String>,
    /// Every path that the work changes.
    pub(crate) changed: Vec<String>,
}

/// What the final review covers.
#[derive(Debug)]
pub(crate) struct ReviewScope {
    /// Where its diff starts.
    pub(crate) base: Option<Oid>,
    pub(crate) changed: Vec<PathBuf>,
}

#[derive(Debug, Default)]
pub(crate) struct Delivered {
    /// The commit that the user's branch is now at, if the work went there.
    pub(crate) merged: Option<Oid>,
    /// How many tasks' commits that brought.
    pub(crate) commits: usize,
    pub(crate) pull_request: Option<String>,
    /// What was pushed, if the pull request is then ready for review.
    pub(crate) checked_head: Option<Oid>,
    /// The marks that the user's file now has.
    pub(crate) marks: Vec<(TaskId, Mark)>,
}

/// A failure's message, with the last lines of its output.
pub fn with_last_lines(failure: &Failure) -> String {
    let mut lines: Vec<&str> =
        failure.output.lines().rev().filter(|it| !it.trim().is_empty()).take(3).collect();
    lines.reverse();
    match ralph_model::text::one_line(&lines.join(" "), 400) {
        lines if lines.is_empty() => failure.message.clone(),
        lines => format!("{} ({lines})", failure.message),
    }
}
