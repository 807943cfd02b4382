//! What the public handles send to the dispatcher.

use std::path::PathBuf;
use std::sync::Arc;

use ralph_model::{PlanId, PlanRecord, Project, Refusal, TaskRecord};
use ralph_observe::{Snapshot, Update};
use tokio::sync::{broadcast, oneshot};

use crate::state::{Command, Reply, TaskKey};

pub(crate) struct Message {
    /// The plans to load first, each with its project's directory.
    pub(crate) plans: Vec<(PlanId, PathBuf)>,
    pub(crate) request: Request,
}

type Responder<T> = oneshot::Sender<Result<T, Refusal>>;

/// Only a command changes anything.
pub(crate) enum Request {
    Command(Box<Command>, Responder<Reply>),
    /// A snapshot of the plans `shown`, with the alerts of `alerting` too. With `follow`, it comes
    /// with a feed of every later update.
    Snapshot {
        project: Project,
        shown: Vec<PlanId>,
        alerting: Vec<PlanId>,
        follow: bool,
        reply: Responder<(Snapshot, Option<broadcast::Receiver<Arc<Update>>>)>,
    },
    Records {
        plan: PlanId,
        tasks: TaskFilter,
        reply: Responder<(PlanRecord, Vec<TaskRecord>)>,
    },
    ActivePlans(Responder<usize>),
}

impl Request {
    pub(super) fn refuse(self, refusal: Refusal) {
        match self {
            Self::Command(_, reply) => drop(reply.send(Err(refusal))),
            Self::Snapshot { reply, .. } => drop(reply.send(Err(refusal))),
            Self::Records { reply, .. } => drop(reply.send(Err(refusal))),
            Self::ActivePlans(reply) => drop(reply.send(Err(refusal))),
        }
    }
}

/// Which of a plan's tasks to copy.
#[derive(Clone, Copy)]
pub(crate) enum TaskFilter {
    None,
    One(TaskKey),
    First(usize),
    All,
}

impl TaskFilter {
    pub(super) fn apply(self, tasks: &[TaskRecord]) -> Vec<TaskRecord> {
        match self {
            Self::None => Vec::new(),
            Self::One(key) => tasks.iter().filter(|task| task.key == key.0).cloned().collect(),
            Self::First(count) => tasks.iter().take(count).cloned().collect(),
            Self::All => tasks.to_vec(),
        }
    }
}
