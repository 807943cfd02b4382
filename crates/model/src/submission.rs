//! Handing a plan to the engine.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{CallLayers, Deliver, Plan, ReadOptions, Settings, Table, TimeLimit};

/// A plan, and how to run it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Submission {
    /// The plan.
    pub plan: Plan,
    /// The file that it came from, which identifies it and gets its done marks. A plan with no
    /// file is known by its slug.
    pub source: Option<PlanSource>,
    /// The settings, resolved.
    pub settings: Settings,
    /// The layer of flags within `settings`, kept for the next run of the same plan.
    #[doc(hidden)]
    pub flags: Table,
    /// The other layers that came with the call. Without them, resuming keeps `settings` as they are.
    #[doc(hidden)]
    pub call_layers: Option<CallLayers>,
    /// What the user should know about how `settings` came about.
    #[doc(hidden)]
    pub notices: Vec<String>,
    /// The slug, instead of one made from the title.
    pub name: Option<String>,
    /// The plan's branch, instead of `ralph/<slug>`.
    pub branch: Option<String>,
    /// Let `max_parallel` agents work at once in place, and not one.
    pub parallel_in_place: bool,
    /// Import the plan, but do not start it.
    pub staged: bool,
    /// Forget earlier progress.
    pub fresh: bool,
    /// Run only these tasks, named by id or unique prefix.
    pub only: Vec<String>,
    /// Run at most this many tasks.
    pub limit: Option<usize>,
    /// Pause once only the user and parked providers are left to wait for.
    pub no_wait: bool,
    /// Pause after this long.
    pub timeout: Option<TimeLimit>,
    /// Start from this branch of the remote, and not from the user's checkout.
    #[doc(hidden)]
    pub remote: Option<crate::RemoteTarget>,
    /// With `remote`: take over this delivered work, and run nothing.
    #[doc(hidden)]
    pub handover: Option<Box<crate::Handover>>,
}

impl Submission {
    /// Runs all of `plan` under `settings`.
    pub fn new(plan: Plan, settings: Settings) -> Self {
        Self { plan, settings, ..Self::default() }
    }
}

/// The file that a plan was read from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PlanSource {
    /// Its absolute path.
    pub path: PathBuf,
    /// How it was read.
    pub options: ReadOptions,
}

impl PlanSource {
    /// The file at the absolute `path`, read with `options`.
    pub fn new(path: impl Into<PathBuf>, options: ReadOptions) -> Self {
        Self { path: path.into(), options }
    }
}

/// The engine's answer to a [`Submission`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Receipt {
    /// The plan's slug.
    pub slug: String,
    /// Whether the plan was running already.
    pub attached: bool,
    /// How it will run.
    pub preview: Preview,
}

/// What running a [`Submission`] involves.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Preview {
    /// A sentence for the very first and last line, where nothing checks the plan's work.
    pub unchecked: Option<String>,
    /// Each agent in order of preference, with its model and how it is billed.
    pub agents: Vec<String>,
    /// The agents that only review, likewise.
    #[serde(default)]
    pub reviewers: Vec<String>,
    /// The commands that every landing must pass.
    pub checks: Vec<String>,
    /// The commands that make a new worktree ready.
    pub setup: Vec<String>,
    /// What becomes of the work; `None` in place.
    pub deliver: Option<Deliver>,
    /// The user's branch that the work is meant for.
    pub target: Option<String>,
    /// How many tasks this run will take on.
    pub tasks: usize,
    /// How many rounds it may take, if it is a loop.
    pub rounds: Option<u32>,
    /// The turns that they need if all goes well.
    pub least_turns: usize,
    /// What the user should know before walking away, such as which done tasks run again.
    pub notices: Vec<String>,
}

/// A request to have an agent write a plan.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Draft {
    /// What the plan should achieve.
    pub goal: String,
    /// The text of a document to make the plan from; empty for none.
    #[serde(default)]
    pub document: String,
    /// Write a JSON PRD, and not markdown.
    pub prd: bool,
    /// The settings, resolved.
    pub settings: Settings,
}
