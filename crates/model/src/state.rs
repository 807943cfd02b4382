//! The states that plans, tasks and providers pass through.

use crate::named_enum;

named_enum! {
    /// Where a plan stands.
    #[derive(Default)]
    PlanState {
        /// Imported, and waiting to be activated.
        #[default]
        Staged = "staged",
        /// Being worked on.
        Active = "active",
        /// Stopped for a [`PauseReason`]; it can be resumed.
        Paused = "paused",
        /// Stopped by a critical alert.
        Halted = "halted",
        /// Finished, and delivered as asked.
        Done = "done",
        /// Nothing more can run, and some work did not land.
        Failed = "failed",
        /// Given up by the user.
        Abandoned = "abandoned",
    }
}

impl PlanState {
    /// Whether the plan has reached an end.
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Done | Self::Failed | Self::Abandoned)
    }
}

named_enum! {
    /// Why a plan is paused.
    PauseReason {
        /// The user asked, or the part that they asked for is done.
        User = "user",
        /// Only tasks that wait for the user remain: for approval, an answer or sign-off, or behind a
        /// rejected task.
        Approval = "approval",
        /// Every provider is waiting out a usage limit.
        RateLimited = "rate_limited",
        /// No provider can be reached.
        Unavailable = "unavailable",
        /// No provider is logged in.
        Auth = "auth",
        /// The budget is spent.
        Budget = "budget",
        /// The run's time is up.
        Timeout = "timeout",
        /// Variables, tools or the workspace's set-up are missing.
        Environment = "environment",
        /// The work is ready, but something stands in its way.
        Delivery = "delivery",
        /// A loop's audit is not satisfied.
        Audit = "audit",
        /// The disk is full.
        Disk = "disk",
    }
}

named_enum! {
    /// Where a task stands.
    #[derive(Default)]
    TaskState {
        /// Waiting for the tasks before it.
        #[default]
        Pending = "pending",
        /// Waiting only for approval.
        ReadyPendingApproval = "ready_pending_approval",
        /// Waiting for a slot or a provider.
        Ready = "ready",
        /// An agent or a command is at work.
        Running = "running",
        /// Its work is being checked, reviewed or landed.
        Verifying = "verifying",
        /// Its work has landed.
        Done = "done",
        /// It failed for good.
        Failed = "failed",
        /// A task before it failed, or was rejected.
        Blocked = "blocked",
        /// Left out. Its dependents go on, unless it was rejected.
        Skipped = "skipped",
        /// Its agent has asked a question.
        AwaitingAnswer = "awaiting_answer",
        /// Its work has passed its checks, and waits to be read.
        AwaitingSignoff = "awaiting_signoff",
    }
}

impl TaskState {
    /// Whether the task frees its dependents.
    pub fn is_cleared(self) -> bool {
        matches!(self, Self::Done | Self::Skipped)
    }

    /// Whether the task goes on only once the user has approved, answered or signed off.
    pub fn awaits_user(self) -> bool {
        matches!(self, Self::ReadyPendingApproval | Self::AwaitingAnswer | Self::AwaitingSignoff)
    }

    /// Whether an attempt is under way.
    pub fn is_in_flight(self) -> bool {
        matches!(self, Self::Running | Self::Verifying)
    }
}

named_enum! {
    /// How well a done task is known to be done.
    Grade {
        /// A check of its own failed before the work, and passes on tests that its worker did not write.
        Proven = "proven",
        /// Its own checks pass.
        Checked = "checked",
        /// It has no check, or there was a doubt, and a fresh reviewer passed it.
        Reviewed = "reviewed",
        /// Only the agent's evidence speaks for it, or a doubt about it stands.
        Claimed = "claimed",
    }
}

named_enum! {
    /// Whether a provider can be given work.
    #[derive(Default)]
    ProviderState {
        /// It can.
        #[default]
        Available = "available",
        /// It is waiting out a limit or an outage.
        Parked = "parked",
        /// It is not logged in or has no credit, and waiting will not help.
        Disabled = "disabled",
    }
}
