//! Ralph's plain data: plans, states, events, failures and settings. Nothing here does I/O.

mod action;
pub mod ansi;
pub mod encoding;
mod environment;
mod event;
mod executor;
mod failure;
mod forge_settings;
mod goal;
mod id;
mod issue;
mod plan;
pub mod platform;
pub mod posted;
mod proof;
mod proof_record;
mod question;
mod record;
mod rejection;
mod remote;
mod report;
mod resume;
pub mod search_path;
mod settings;
mod state;
mod submission;
pub mod text;
mod time_limit;
mod usage;

pub use action::{Action, Answer, LogQuery, Retry, Scope, TaskRef};
pub use environment::Environment;
pub use event::{Alert, Event, Severity};
pub use executor::{ExecutorKind, ExecutorSettings};
pub use failure::{Category, Failure, Refusal, RefusalKind};
pub use forge_settings::{ForgeKind, ForgeSettings, IssueSettings, MergeMode, PrSettings};
pub use goal::{Audit, Duty, Goal, GoalKind, LoopCall, LoopState, Terms};
pub use id::{Oid, PlanId, ProjectId, TaskId, slugify};
pub use issue::{IssueList, IssueOptions, IssueState, IssueView};
pub use plan::{
    Capability, Edge, Format, Input, Join, Mark, Node, Plan, ReadOptions, Reading, Routing, Task,
    Unit,
};
pub use proof::{Doubt, Evidence, Signal};
pub use proof_record::{
    EarlierRun, FirstTest, Proof, SuiteProgress, SuiteSetup, SuiteUse, TestStage,
};
pub use question::{AgentSession, Question};
pub use record::{
    Attempt, Candidate, CheckRun, LandedResult, Origin, PendingRebase, PlanProgress, PlanRecord,
    PlanSetup, Project, ProviderRecord, Stage, TaskProgress, TaskRecord, TurnBaseline, TurnSummary,
};
pub use rejection::{Landing, Rejection, Removal};
pub use remote::{Handover, RemoteTarget};
pub use report::{
    CriterionAnswer, NewTask, ReportStatus, TestReport, TurnKind, Verdict, WorkReport,
};
#[doc(hidden)]
pub use resume::{CallLayers, PlanSettings, Resumed, SettingsChange};
pub use settings::{
    Binding, CommitSettings, Deliver, EnvSettings, NotifySettings, Price, ProofMode, ReviewKind,
    ReviewMode, SandboxSettings, Settings, SignoffMode, StoredSettings, TEAM_FILE, Table,
    WorkspaceMode, WorkspaceSettings,
};
pub use state::{Grade, PauseReason, PlanState, ProviderState, TaskState};
pub use submission::{Draft, PlanSource, Preview, Receipt, Submission};
pub use time_limit::TimeLimit;
pub use usage::Usage;

/// Declares an enum whose variants users read and type, each with its one spelling.
macro_rules! named_enum {
    ($(#[$meta:meta])* $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $text:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$variant_meta])* #[serde(rename = $text)] $variant,)+
        }

        impl $name {
            /// Every value, in the order of declaration.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// The spelling in JSON, in settings and on the command line.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $text,)+ }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let found = Self::ALL.iter().find(|it| it.as_str().eq_ignore_ascii_case(text));
                found.copied().ok_or_else(|| format!("expected one of: {}", [$($text),+].join(", ")))
            }
        }
    };
}
use named_enum;
