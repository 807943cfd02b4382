//! An agent that is a Rust value.

use std::path::PathBuf;

use ralph_model::{Environment, TaskId, TurnKind, Usage};
use serde_json::Value;
use tokio::sync::mpsc;

use super::BoxError;

/// Takes turns in this process. Any `Fn(Turn) -> impl Future` is one.
///
/// It is trusted no more than any other agent: Ralph collects what it leaves in [`Turn::dir`], and
/// checks that. But it is not contained, and only `turn_timeout` bounds it.
///
/// To end a turn early, Ralph drops the future. So run blocking work in a way that stops then too.
pub trait Agent: Send + Sync + 'static {
    /// Does what the turn asks.
    ///
    /// An error or a panic fails the attempt as `agent_error`. A [`Failure`](crate::Failure) of the
    /// category `RateLimited`, `Unavailable`, `Auth` or `ContextOverflow` is handled as it is from
    /// any provider: the first three spend no attempt.
    fn take(&self, turn: Turn) -> impl Future<Output = Result<Reply, BoxError>> + Send;
}

impl<F, Fut> Agent for F
where
    F: Fn(Turn) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<Reply, BoxError>> + Send,
{
    fn take(&self, turn: Turn) -> impl Future<Output = Result<Reply, BoxError>> + Send {
        self(turn)
    }
}

/// What an [`Agent`] is asked.
#[derive(Debug)]
#[non_exhaustive]
pub struct Turn {
    /// Whether it is to work, to review, and so on.
    pub kind: TurnKind,
    /// The plan's slug.
    pub plan: String,
    /// The task.
    pub task: TaskId,
    /// The attempt, from 1.
    pub attempt: usize,
    /// All that it needs to know, with why the last attempt failed.
    pub prompt: String,
    /// The JSON Schema that its report must meet, where one is required.
    pub schema: Option<Value>,
    /// Where to work. It is not the process's current directory.
    pub dir: PathBuf,
    /// The variables for any command that it runs.
    pub env: Environment,
    /// The model that the settings or the task ask for.
    pub model: Option<String>,
    /// The effort that they ask for.
    pub effort: Option<String>,
    /// What is left of the plan's budget, in US dollars.
    pub budget_usd: Option<f64>,
    pub(crate) transcript: mpsc::Sender<String>,
}

impl Turn {
    /// Adds `text` to the task's log, and shows it as what the task is doing.
    pub async fn say(&self, text: impl Into<String>) {
        // Nobody listens once the turn has ended.
        let _ = self.transcript.send(text.into()).await;
    }
}

/// How an [`Agent`] ends its turn.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Reply {
    /// Its last message.
    pub message: String,
    /// Its report, in the shape that the prompt gives. A review's verdict is one.
    pub report: Option<Value>,
    /// What the turn consumed.
    pub usage: Usage,
}

impl Reply {
    /// A reply with no report and an unknown cost.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }

    /// Adds the report.
    #[must_use]
    pub fn report(mut self, report: Value) -> Self {
        self.report = Some(report);
        self
    }

    /// Adds what the turn consumed, which counts against `budget_usd`.
    #[must_use]
    pub fn usage(mut self, usage: Usage) -> Self {
        self.usage = usage;
        self
    }
}
