//! Drives a plan through coding agents, and lands only work that it has checked itself.
//!
//! An [`Engine`] owns one state directory. It hands out a [`ProjectHandle`] for each project, to
//! which a [`Submission`] is given, and which is then followed and steered. The program may supply
//! its own [`Agent`] and its own [`Verifier`].
//!
//! ```
//! use ralph_orch::{BoxError, Engine, Environment, Grade, Plan, Reply, Settings, Submission, Task, Turn};
//!
//! async fn greeter(turn: Turn) -> Result<Reply, BoxError> {
//!     std::fs::write(turn.dir.join("hello.txt"), "Hello")?;
//!     Ok(Reply::new("Done."))
//! }
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), BoxError> {
//! # let (state_dir, project_dir) = (tempfile::tempdir()?, tempfile::tempdir()?);
//! let engine = Engine::builder(&state_dir).agent("greeter", greeter).open().await?;
//! let project = engine.project(&project_dir, Environment::default()).await?;
//!
//! let task = Task::new("greet", "Greet the user").accept("test -s hello.txt");
//! let plan = project.run(Submission::new(Plan::new("Greet", [task]), Settings::default())).await?;
//! assert_eq!(plan.tasks[0].grade, Some(Grade::Proven));
//! engine.shutdown().await;
//! # Ok(())
//! # }
//! ```
//!
//! The library never prints, exits, installs a signal handler or reads the user's settings. It
//! needs a tokio runtime with I/O and time enabled, and logs through `tracing`.
#![warn(missing_docs)]

mod advice;
mod api;
mod checks;
mod context;
mod control;
mod copies;
mod dispatcher;
mod embedded;
mod error;
mod executor;
mod failpoint;
mod files;
mod identity;
mod intake;
mod jobs;
mod layout;
mod lines;
mod log;
mod naming;
mod os;
mod probe;
mod prompt;
mod proof;
mod python;
mod remotes;
mod report;
mod shell;
mod source;
mod state;
mod target;
mod tee;
mod versions;

pub use ralph_model::{
    Action, Answer, Category, Draft, Environment, Event, Failure, Grade, LogQuery, PauseReason,
    Plan, PlanState, Preview, Project, Receipt, Refusal, RefusalKind, Retry, Scope, Settings,
    Submission, Task, TaskId, TaskRef, TaskState, TurnKind, Usage,
};
pub use ralph_observe::{Overview, PlanView, Snapshot, TaskView, Update};

pub use self::api::{Builder, Engine, Events, Log, ProjectHandle, Updates, read_plan};
pub use self::embedded::{Agent, BoxError, Reply, Turn, Verifier, Work};

/// What only Ralph's own executable needs. Like all that is hidden from the documentation, it may
/// change in any release.
#[doc(hidden)]
pub mod host {
    pub use crate::api::{
        Followed, OverviewUpdate, OverviewUpdates, Trial, TriedAgent, TriedCheck, TriedWorker,
        Verified, preflight, team_file, try_workspace, verify,
    };
    pub use crate::executor::remote::about as about_worker;
    pub use crate::executor::remote::server::serve as serve_as_worker;
    pub use crate::failpoint::pass as failpoint;
    pub use crate::intake::variables;
    pub use crate::layout::{database_path, set_aside_path};
    pub use crate::probe::ProbeRunner;
    pub use crate::prompt::fenced;
    pub use crate::remotes::remotes;
    pub use crate::state::{Notice, with_last_lines};
}

/// The parts of a [`Plan`] and of a [`Task`].
pub mod plan {
    pub use ralph_model::{
        Capability, Duty, Edge, Format, Goal, GoalKind, Input, Join, Mark, Node, PlanSource,
        ReadOptions, Reading, Routing, Terms, Unit,
    };
}

/// The parts of [`Settings`].
pub mod settings {
    pub use ralph_model::{
        Binding, CommitSettings, Deliver, EnvSettings, ExecutorKind, ExecutorSettings, ForgeKind,
        ForgeSettings, IssueSettings, MergeMode, NotifySettings, PrSettings, Price, ProofMode,
        ReviewKind, ReviewMode, SandboxSettings, SignoffMode, Table, TimeLimit, WorkspaceMode,
        WorkspaceSettings,
    };
}

/// The parts of a [`Snapshot`].
pub mod view {
    pub use jiff::Timestamp;
    pub use ralph_model::{
        Alert, Attempt, Audit, CheckRun, CriterionAnswer, Doubt, Evidence, Oid, Origin, ProjectId,
        ProviderState, Question, Severity, Signal, Verdict,
    };
    pub use ralph_observe::{Activity, LoopView, ProviderView, SlotHolder};
}
