//! What clients ask, and what the supervisor answers.

use std::path::PathBuf;

use ralph_model::{
    Action, Answer, Draft, Environment, Event, IssueList, IssueOptions, LogQuery, Plan,
    PlanSettings, Preview, Project, ProjectId, Receipt, Refusal, Resumed, Scope, SettingsChange,
    StoredSettings, Submission, Table, TaskRef,
};
use ralph_observe::{Overview, Snapshot, Update};
use serde::{Deserialize, Serialize};

/// How a supervisor's refusal of a request that it does not know ends, in every version.
pub const UNKNOWN_REQUEST: &str = "does not understand this request";

/// The one thing that a connection asks for.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// Answered by [`Response::Projects`].
    Projects,
    /// Answered by [`Response::Overview`]. With `follow`, an endless stream of
    /// [`Response::ProjectUpdate`]s and new overviews comes after it.
    Overview { follow: bool },
    /// Ends the supervisor, and pauses the active plans if `pause`. Answered by [`Response::End`]
    /// or [`Response::Refused`]. All three are spelled alike in every version of the protocol.
    Shutdown { pause: bool },
    /// Something about the project that holds `dir`, asked by a client whose variables are `env`.
    Project { dir: PathBuf, env: Environment, ask: ProjectRequest },
}

/// A request about one project.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProjectRequest {
    /// Registers the project. Answered by [`Response::Settings`], with the earlier flags of the
    /// plan at the absolute path `plan_file`.
    Settings { plan_file: Option<PathBuf> },
    /// Replaces the stored project layer, or the user layer. Answered by [`Response::End`].
    StoreSettings { project: bool, table: Table },
    /// Answered by [`Response::Receipt`].
    Submit(Box<Submission>),
    /// Starts nothing. Answered by [`Response::Preview`].
    Preview(Box<Submission>),
    /// Answered by [`Response::Answer`].
    Act(Action),
    /// About the plan that [`Action::Resume`] would choose. Answered by [`Response::PlanSettings`].
    PlanSettings(Option<String>),
    /// Answered by [`Response::Resumed`].
    ResumeWith(Box<SettingsChange>),
    /// Answered by [`Response::Snapshot`].
    Snapshot(Scope),
    /// Answered by an endless stream of [`Response::Update`]s, starting with a snapshot of `scope`.
    /// Later ones concern any plan of the project. With `lend_environment`, the plan in scope takes
    /// this client's variables if it lost its own in a restart.
    Follow { scope: Scope, lend_environment: bool },
    /// Answered by the last `backlog` [`Response::Event`]s, then by new ones without a gap if
    /// `follow`, else by [`Response::End`].
    Events { backlog: usize, follow: bool },
    /// Answered by [`Response::Bytes`] until [`Response::End`].
    Logs(LogQuery),
    /// Answered by [`Response::Bytes`] until [`Response::End`].
    Diff(TaskRef),
    /// The same for a whole plan, chosen as by [`Scope::One`].
    PlanDiff(Option<String>),
    /// Answered by [`Response::Drafted`]. Hanging up cancels it.
    Draft(Box<Draft>),
    /// Answered by [`Response::Issues`]; with `follow`, by another after each change.
    Issues { follow: bool },
    /// Takes the issues with these numbers or URLs. Answered by [`Response::Waiting`] while the forge
    /// does not answer, and then by [`Response::IssuePreviews`].
    RunIssues { issues: Vec<String>, options: Box<IssueOptions>, dry_run: bool },
    /// Starts to watch the tracker. Answered by [`Response::Watching`].
    Watch(Box<IssueOptions>),
    /// Answered by [`Response::End`].
    Unwatch,
}

/// One frame of an answer. [`Response::Refused`] may replace any other, and ends the answer.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Response {
    Refused(Refusal),
    Projects(Vec<Project>),
    Overview(Box<Overview>),
    ProjectUpdate(ProjectId, Update),
    Settings {
        project: Project,
        stored: StoredSettings,
    },
    Receipt(Receipt),
    Preview(Preview),
    Answer(Answer),
    /// `None` if the plan is done.
    PlanSettings(Option<Box<PlanSettings>>),
    Resumed(Resumed),
    Snapshot(Box<Snapshot>),
    Update(Update),
    Event(Event),
    /// Sent as raw bytes, not as JSON.
    #[serde(skip)]
    Bytes(Vec<u8>),
    Drafted(String),
    /// `is_idle` says that nothing is left to do until something changes on the forge.
    Issues {
        list: IssueList,
        is_idle: bool,
    },
    IssuePreviews(Vec<(u64, Plan, Preview)>),
    /// The repository's page, and how each of its issues would run.
    Watching {
        url: String,
        preview: Preview,
    },
    Waiting(String),
    End,
}
