//! What the public handles send to the dispatcher.

use std::path::PathBuf;
use std::sync::Arc;

use ralph_model::{PlanId, PlanRecord, Project, Refusal, TaskRecord};
use ralph_observe::{Snapshot, Update};
use tokio::sync::{broadcast, oneshot};

use super::ProjectUpdate;
use crate::state::{Command, Reply, TaskKey};

pub(crate) struct Message {
    /// The plans to load first, each with its project's directory.
    pub(crate) plans: Vec<(PlanId, PathBuf)>,
    pub(crate) request: Request,
}

type Responder<T> = oneshot::Sender<Result<T, Refusal>>;

type Feed<T> = Option<broadcast::Receiver<Arc<T>>>;

/// What a snapshot is to hold: the plans `shown`, with the alerts of `alerting` too.
pub(crate) struct Wanted {
    pub(crate) project: Project,
    pub(crate) shown: Vec<PlanId>,
    pub(crate) alerting: Vec<PlanId>,
}

/// Only a command changes anything.
pub(crate) enum Request {
    Command(Box<Command>, Responder<Reply>),
    /// With `follow`, it comes with a feed of every later update.
    Snapshot {
        wanted: Wanted,
        follow: bool,
        reply: Responder<(Snapshot, Feed<Update>)>,
    },
    /// The same for several projects. Its feed has the updates of all projects.
    Overview {
        wanted: Vec<Wanted>,
        follow: bool,
        reply: Responder<(Vec<Snapshot>, Feed<ProjectUpdate>)>,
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
            Self::Overview { reply, .. } => drop(reply.send(Err(refusal))),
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
