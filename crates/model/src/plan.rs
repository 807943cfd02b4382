//! A plan, whatever file it came from.

use serde::{Deserialize, Serialize};

use crate::{Duty, Goal, Table, TaskId, named_enum};

named_enum! {
    /// The kinds of plan file.
    #[derive(Default)]
    Format {
        /// Markdown headings and lists.
        #[default]
        Steps = "steps",
        /// Markdown checkboxes.
        Checklist = "checklist",
        /// Markdown sections such as `Task 3: …`.
        Sections = "sections",
        /// A markdown file that describes one task, with its criteria.
        Ticket = "ticket",
        /// A `todos:` list in a markdown file's front matter.
        Todos = "todos",
        /// `<task>` elements in a markdown file.
        Xml = "xml",
        /// JSON stories.
        Prd = "prd",
        /// Task Master's tagged JSON.
        Taskmaster = "taskmaster",
        /// A YAML `tasks:` list.
        Yaml = "yaml",
        /// Issues, one JSON object to a line.
        Beads = "beads",
    }
}

named_enum! {
    /// How much of a checklist is one task.
    #[derive(Default)]
    Unit {
        /// One box.
        #[default]
        Task = "task",
        /// The open boxes under one heading.
        Section = "section",
    }
}

named_enum! {
    /// Whether the words of a markdown file's headings count.
    Reading {
        /// Only its structure counts: each item or box is a task, whatever it stands under.
        Literal = "literal",
        /// What its author excluded, finished or gave as background is told from the work.
        Inferred = "inferred",
    }
}

/// How a plan's file is to be read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ReadOptions {
    /// The format, instead of the one that the content suggests.
    pub format: Option<Format>,
    /// Which of Task Master's tags to take.
    pub tag: Option<String>,
    /// How much of a checklist is one task.
    pub unit: Unit,
    /// The reading, instead of the one that the format and the file's markers suggest.
    #[serde(default = "reading_of_0_1_0")]
    pub reading: Option<Reading>,
    /// Make checks of the commands that the author wrote for verifying the work.
    pub trust_commands: bool,
}

/// Release 0.1.0 stored no reading, as it had only this one.
fn reading_of_0_1_0() -> Option<Reading> {
    Some(Reading::Literal)
}

/// Tasks and their order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Plan {
    /// Its title; empty if it has none.
    pub title: String,
    /// What it was read from, for display.
    pub format: Format,
    /// Prose that every worker is given.
    pub context: String,
    /// The tasks, in file order.
    pub tasks: Vec<Task>,
    /// The boundaries between groups, which [`Node::Join`] counts from 0.
    pub joins: Vec<Join>,
    /// Commands that its author wrote for verifying the whole. They are not run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub suggested: Vec<String>,
    /// The branch that the file asks for. Delivery then defaults to leaving that branch.
    pub branch: Option<String>,
    /// The settings in its front matter.
    pub settings: Table,
    /// Whether `progress.txt` is kept beside its file.
    pub keeps_progress: bool,
    /// Whether a reviewer judges the whole change at the end.
    pub final_review: bool,
    /// What it works toward, if it is a loop. It then has no tasks of its own.
    pub goal: Option<Goal>,
}

impl Plan {
    /// A plan of these tasks.
    pub fn new(title: impl Into<String>, tasks: impl IntoIterator<Item = Task>) -> Self {
        Self { title: title.into(), tasks: tasks.into_iter().collect(), ..Self::default() }
    }

    /// A loop toward `goal`.
    pub fn toward(goal: Goal) -> Self {
        let title = crate::text::one_line(&goal.terms.goal, 120);
        Self { title, context: goal.terms.goal.clone(), goal: Some(goal), ..Self::default() }
    }
}

/// A point that many tasks lead to and many follow, so that n before m takes n + m edges.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Join {
    /// What it waits for.
    pub after: Vec<Edge>,
}

impl Join {
    /// A join that waits for all of `after`.
    pub fn new(after: Vec<Edge>) -> Self {
        Self { after }
    }
}

/// Something that can be waited for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Node {
    /// A task.
    Task(TaskId),
    /// An index into [`Plan::joins`].
    Join(usize),
}

/// One thing that a task or a join waits for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Edge {
    /// What is waited for.
    pub on: Node,
    /// A soft edge only orders: it also gives way when what it waits for fails.
    #[serde(default)]
    pub soft: bool,
}

impl Edge {
    /// Waits for `on` to succeed.
    pub fn hard(on: Node) -> Self {
        Self { on, soft: false }
    }

    /// Waits for `on` to end, well or not.
    pub fn soft(on: Node) -> Self {
        Self { on, soft: true }
    }
}

named_enum! {
    /// What a plan's file says of a task.
    #[derive(Default)]
    Mark {
        /// It is still to do.
        #[default]
        Open = "open",
        /// It is ticked.
        Done = "done",
        /// It is optional, cancelled or deferred.
        Skipped = "skipped",
    }
}

named_enum! {
    /// Something that only some agents can do.
    Capability {
        /// It can start subagents of its own.
        NativeFanout = "native_fanout",
        /// It can continue a session by its id.
        Resume = "resume",
        /// Text can be added to its system prompt.
        AppendSystemPrompt = "append_system_prompt",
    }
}

/// One unit of work: one agent's turn, one set of checks, one commit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Task {
    /// Unique in its plan.
    pub id: TaskId,
    /// One short line, for views and the commit's subject.
    pub title: String,
    /// All that the worker is told of this task, title included, less markers and done marks.
    pub text: String,
    /// The heading that it stands under.
    pub group: Option<String>,
    /// What it waits for.
    pub after: Vec<Edge>,
    /// Commands that must exit 0 on the tree that lands.
    pub accept: Vec<String>,
    /// Paths that must exist in the tree that lands.
    pub accept_files: Vec<String>,
    /// Commands that the plan's author wrote for verifying it. They are not run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub suggested: Vec<String>,
    /// Written criteria, each of which a reviewer must answer.
    pub criteria: Vec<String>,
    /// Globs for the files that the agent must not change, delete or rename.
    pub protect: Vec<String>,
    /// A command that does the work in place of an agent.
    pub run: Option<String>,
    /// Run the checks first, and call an agent only if they fail.
    pub check_first: bool,
    /// Hold the task until it is approved.
    pub approval: bool,
    /// Hold its checked work until it is approved.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub signoff: bool,
    /// Leave its checks out of the final recheck.
    pub skip_recheck: bool,
    /// An agent proposed it, so its checks prove nothing.
    pub discovered: bool,
    /// What the file says of it.
    pub mark: Mark,
    /// Which agents may take it.
    pub routing: Routing,
    /// Files that it reads.
    pub inputs: Vec<Input>,
    /// Paths that it writes. Two tasks that share one never run together.
    pub outputs: Vec<String>,
    /// A label for views.
    pub team: Option<String>,
    /// Among ready tasks, lower goes first, and then file order.
    pub priority: i64,
    /// Its part in a loop. Only the engine makes such tasks.
    pub duty: Option<Duty>,
}

impl Task {
    /// A task that tells its worker `text`, whose first line is its title.
    pub fn new(id: impl Into<TaskId>, text: impl Into<String>) -> Self {
        let text = text.into();
        let title = crate::text::one_line(text.trim_start().lines().next().unwrap_or(""), 120);
        Self { id: id.into(), title, text, ..Self::default() }
    }

    /// Adds a command that must exit 0 on the tree that lands.
    #[must_use]
    pub fn accept(mut self, command: impl Into<String>) -> Self {
        self.accept.push(command.into());
        self
    }

    /// Makes the task wait until `task` is done.
    #[must_use]
    pub fn after(mut self, task: impl Into<TaskId>) -> Self {
        self.after.push(Edge::hard(Node::Task(task.into())));
        self
    }

    /// Whether it has a check of its own.
    pub fn has_checks(&self) -> bool {
        !self.accept.is_empty() || !self.accept_files.is_empty()
    }
}

/// Which agents may take a task.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Routing {
    /// The bindings to use, in order of preference; empty for the plan's own.
    pub providers: Vec<String>,
    /// The model to ask for.
    pub model: Option<String>,
    /// The effort to ask for.
    pub effort: Option<String>,
    /// What the agent must be able to do.
    pub requires: Vec<Capability>,
    /// Tasks whose provider it must not share.
    pub different_from: Vec<TaskId>,
}

/// A file that a task reads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Input {
    /// Its path in the project.
    pub path: String,
    /// The hash that it must have, in hexadecimal.
    pub sha256: Option<String>,
}

impl Input {
    /// The file at `path`, with the hash that it must have.
    pub fn new(path: impl Into<String>, sha256: Option<String>) -> Self {
        Self { path: path.into(), sha256 }
    }
}
