//! Drives a plan through coding agents, and lands only work that it has checked itself.
//!
//! An [`Engine`] owns one state directory. It hands out a [`ProjectHandle`] for each project, to
//! which a [`Submission`] is given, and which is then followed and steered.
//!
//! ```no_run
//! use ralph_orch::{Engine, Environment, Plan, PlanState, Scope, Settings, Submission, Task, Update};
//!
//! # async fn example() -> Result<(), ralph_orch::Refusal> {
//! let engine = Engine::open("state").await?;
//! let project = engine.project("my-project", Environment::from_os(std::env::vars_os())).await?;
//! let task = Task::new("greet", "Make the program greet its user").accept("cargo test greet");
//! let receipt = project.submit(Submission::new(Plan::new("Greet", [task]), Settings::default())).await?;
//!
//! let mut updates = project.follow(Scope::One(Some(receipt.slug))).await?;
//! while let Some(update) = updates.next().await {
//!     let state = match update {
//!         Update::Snapshot(snapshot) => snapshot.plans[0].state,
//!         Update::Plan(plan) | Update::Heading(plan) => plan.state,
//!         _ => continue,
//!     };
//!     if state != PlanState::Active {
//!         break;
//!     }
//! }
//! # Ok(())
//! # }
//! ```
#![warn(missing_docs)]

mod api;
mod checks;
mod context;
mod decide;
mod dispatch;
mod failpoint;
mod files;
mod identity;
mod intake;
mod layout;
mod lines;
mod log;
mod prompt;
mod report;
mod setback;
mod shell;
mod steps;
mod tee;
mod workspace;

pub use ralph_model::{
    Action, Alert, Answer, Binding, Category, Deliver, Draft, Environment, Event, Failure, Goal,
    GoalKind, Grade, LogQuery, PauseReason, Plan, PlanSource, PlanState, Preview, Project, Receipt,
    Refusal, RefusalKind, Retry, Scope, Settings, StoredSettings, Submission, Task, TaskId,
    TaskRef, TaskState,
};
pub use ralph_observe::{PlanView, Snapshot, TaskView, Update};

pub use self::api::{Engine, Events, Log, ProjectHandle, Updates, Verified, preflight, verify};
pub use self::dispatch::Notice;
pub use self::layout::database_path;
