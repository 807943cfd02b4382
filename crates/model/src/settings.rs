//! Settings, once their layers are resolved.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{ExecutorSettings, ForgeSettings, IssueSettings, PrSettings, TimeLimit, named_enum};

/// One layer of settings: only the keys that it sets, nested as in the settings file.
pub type Table = serde_json::Map<String, serde_json::Value>;

/// The file at a repository's top that holds its team's settings.
pub const TEAM_FILE: &str = "radioactive-ralph.toml";

/// The layers that the database and the repository hold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StoredSettings {
    /// What `config set` stored.
    pub user: Table,
    /// What `config set --project` and `--init` stored.
    pub project: Table,
    /// The flags of this plan's earlier runs.
    pub flags: Table,
    /// How its file was read then.
    #[serde(default)]
    pub reading: crate::ReadOptions,
    /// The titles of its first tasks then, which tell whether the file still holds that plan.
    #[serde(default)]
    pub titles: Vec<String>,
    /// [`TEAM_FILE`] as the target's last commit has it.
    #[serde(default)]
    pub team: Option<Vec<u8>>,
}

/// How a plan is run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Settings {
    /// The one binding to use. It wins over `providers`.
    pub provider: Option<String>,
    /// Bindings in order of preference. With neither key, the first shipped agent on `PATH`.
    pub providers: Vec<String>,
    /// The model to ask for, instead of the agent's own choice.
    pub model: Option<String>,
    /// The effort to ask for, instead of the agent's own choice.
    pub effort: Option<String>,
    /// Agents at once.
    pub max_parallel: u32,
    /// Checks at once. If unset, `max_parallel` landing checks beside those before the work. 1
    /// also ends speculation.
    pub max_checks: Option<u32>,
    /// Attempts per task.
    pub max_attempts: u32,
    /// Turns per run of a plan; if unset, 100 or 5 per task, whichever is more.
    pub max_turns: Option<u32>,
    /// How long one turn may take.
    pub turn_timeout: TimeLimit,
    /// How long a child may show no sign of life.
    pub stall_timeout: TimeLimit,
    /// How long one check or set-up command may take.
    pub check_timeout: TimeLimit,
    /// Commands that every landing must pass.
    pub checks: Vec<String>,
    /// Reruns of a failed check. One that then passes is reported as flaky.
    pub check_retries: u32,
    /// Globs that no task may change.
    pub protect: Vec<String>,
    /// Run a task's own checks before its work too.
    pub precheck: bool,
    /// Whether Ralph looks for work that passes its checks without being done.
    pub proof: ProofMode,
    /// The project's test command, none of whose tests a task may break. If unset it is inferred,
    /// unless one of `checks` runs tests. Empty for none.
    pub suite: Option<String>,
    /// Globs of more files that count as tests.
    pub tests: Vec<String>,
    /// Have another agent write a failing test first, for a task with no check that fails.
    pub test_first: bool,
    /// Commands, such as a formatter, that run after a turn. What they change in the files that the
    /// agent changed lands.
    pub fix: Vec<String>,
    /// Which tasks are reviewed, beside those with written criteria.
    pub review: ReviewMode,
    /// What is asked of each reviewed task.
    pub review_for: Vec<ReviewKind>,
    /// The binding that reviews.
    pub reviewer: Option<String>,
    /// The binding that reviews a large or delicate change as a whole.
    pub reasoning_reviewer: Option<String>,
    /// Which checked work waits for approval before it lands, beside that of `[signoff]` tasks.
    pub signoff: SignoffMode,
    /// Whether an agent may end its turn on a question, and wait for the answer.
    pub questions: bool,
    /// What a plan may cost, in US dollars.
    pub budget_usd: Option<f64>,
    /// What becomes of a finished plan; `merge` if unset, unless the plan names its branch.
    pub deliver: Option<Deliver>,
    /// Which issues are taken.
    pub issues: IssueSettings,
    /// What becomes of a pull request once it is open.
    pub pr: PrSettings,
    /// The server that has the issues and the pull requests.
    pub forge: ForgeSettings,
    /// How commits are worded.
    pub commit: CommitSettings,
    /// Where agents work.
    pub workspace: WorkspaceSettings,
    /// On which machine they work.
    pub executor: ExecutorSettings,
    /// What agents and checks may write.
    pub sandbox: SandboxSettings,
    /// What agents and checks inherit.
    pub env: EnvSettings,
    /// Who is told when a plan needs attention.
    pub notify: NotifySettings,
    /// The user's own agents, by name.
    pub bindings: BTreeMap<String, Binding>,
}

impl Settings {
    /// The agents that are named to review, whether or not they are in the pool.
    pub fn reviewers(&self) -> impl Iterator<Item = &String> {
        self.reviewer.iter().chain(&self.reasoning_reviewer)
    }
}

impl Default for Settings {
    fn default() -> Self {
        let minutes = |count: u64| Duration::from_secs(count * 60).into();
        Self {
            provider: None,
            providers: Vec::new(),
            model: None,
            effort: None,
            max_parallel: 4,
            max_checks: None,
            max_attempts: 3,
            max_turns: None,
            turn_timeout: minutes(60),
            stall_timeout: minutes(10),
            check_timeout: minutes(20),
            checks: Vec::new(),
            check_retries: 0,
            protect: Vec::new(),
            precheck: true,
            proof: ProofMode::On,
            suite: None,
            tests: Vec::new(),
            test_first: false,
            fix: Vec::new(),
            review: ReviewMode::Off,
            review_for: vec![ReviewKind::Requirements],
            reviewer: None,
            reasoning_reviewer: None,
            signoff: SignoffMode::Off,
            questions: false,
            budget_usd: None,
            deliver: None,
            issues: IssueSettings::default(),
            pr: PrSettings::default(),
            forge: ForgeSettings::default(),
            commit: CommitSettings { template: "{title}".into() },
            workspace: WorkspaceSettings::default(),
            executor: ExecutorSettings::default(),
            sandbox: SandboxSettings { enabled: true, write: Vec::new(), hide: Vec::new() },
            env: EnvSettings { remove: vec!["GH_TOKEN".into(), "GITHUB_TOKEN".into()] },
            notify: NotifySettings { desktop: true, command: None, webhook: None },
            bindings: BTreeMap::new(),
        }
    }
}

named_enum! {
    /// What becomes of work that may pass its checks without being done.
    ProofMode {
        /// A doubt about it goes to a reviewer.
        On = "on",
        /// Likewise, and nothing lands as `claimed`.
        Strict = "strict",
        /// Ralph does not look, and infers no suite.
        Off = "off",
    }
}

named_enum! {
    /// Which tasks are reviewed.
    ReviewMode {
        /// Only those with written criteria.
        Off = "off",
        /// Every task that is not proven.
        Unproven = "unproven",
        /// Every task.
        All = "all",
    }
}

named_enum! {
    /// Which work the user reads before it lands.
    SignoffMode {
        /// Only that of tasks marked `[signoff]`.
        Off = "off",
        /// That of every task that is not proven.
        Unproven = "unproven",
        /// That of every task.
        All = "all",
    }
}

named_enum! {
    /// The question that a review asks.
    ReviewKind {
        /// Was the task done?
        Requirements = "requirements",
        /// Was it done well?
        Quality = "quality",
    }
}

named_enum! {
    /// What becomes of a finished plan.
    #[derive(Default)]
    Deliver {
        /// Fast-forward the user's branch.
        #[default]
        Merge = "merge",
        /// Leave the plan's branch.
        Branch = "branch",
        /// Push the plan's branch, and open a pull request.
        Pr = "pr",
    }
}

named_enum! {
    /// Where agents work.
    WorkspaceMode {
        /// Each in a git worktree of its own.
        Worktree = "worktree",
        /// In the user's directory, with no commits.
        InPlace = "in-place",
    }
}

/// How commits are worded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct CommitSettings {
    /// The subject, with the tokens `{title}`, `{id}`, `{plan}`, `{provider}`, `{grade}` and
    /// `{subject}`, which the agent proposes.
    pub template: String,
}

/// Where agents work, and how that place is made ready.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct WorkspaceSettings {
    /// If unset, worktrees in a git repository and in place outside one.
    pub mode: Option<WorkspaceMode>,
    /// Commands for a new worktree; inferred from the lockfile if unset.
    pub setup: Option<Vec<String>>,
    /// Commands, such as a build, that run before a turn or a check if the files have changed.
    pub prepare: Vec<String>,
    /// Ignored folders that a new worktree starts from. If unset, the dependencies in Cargo's
    /// `target`.
    pub seed: Option<Vec<String>>,
    /// Commands for a worktree's end.
    pub teardown: Vec<String>,
    /// Ignored files to copy into each worktree, such as `.env`.
    pub copy: Vec<String>,
    /// Keep the worktrees after the last plan.
    pub keep: bool,
}

/// What agents and checks may write.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SandboxSettings {
    /// Contain them, where the system can.
    pub enabled: bool,
    /// More writable paths.
    pub write: Vec<String>,
    /// Paths whose files they cannot read. For issues, the usual stores of credentials.
    #[serde(default)]
    pub hide: Vec<String>,
}

/// What agents and checks inherit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct EnvSettings {
    /// Variables to withhold.
    pub remove: Vec<String>,
}

/// Who is told when a plan needs attention.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct NotifySettings {
    /// Show a desktop notification.
    pub desktop: bool,
    /// A shell command, which gets the event's JSON on stdin.
    pub command: Option<String>,
    /// A URL to post to.
    pub webhook: Option<String>,
}

/// An agent of the user's own, or a shipped one with its own options.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Binding {
    /// `plain-stdout`, `stream-json`, `last-message-file`, `acp` or a shipped agent's name. It
    /// may be left out where the binding has a shipped agent's name.
    #[serde(rename = "type")]
    pub kind: Option<String>,
    /// The program, as a path or a name on `PATH`.
    pub binary: Option<String>,
    /// Its arguments, which may hold tokens such as `{prompt_file}`.
    pub args: Vec<String>,
    /// More variables for it.
    pub env: BTreeMap<String, String>,
    /// The model to ask for.
    pub model: Option<String>,
    /// The effort to ask for.
    pub effort: Option<String>,
    /// What it may cost in one day, in US dollars.
    pub daily_budget_usd: Option<f64>,
    /// What its tokens cost.
    pub price: Option<Price>,
}

/// US dollars per million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Price {
    /// For input.
    pub input: f64,
    /// For input that was read from a cache; as `input` if unset.
    #[serde(default)]
    pub cached: Option<f64>,
    /// For output.
    pub output: f64,
}
