//! A check that is a Rust value.

use std::path::PathBuf;

use ralph_model::{Environment, TaskId};

use super::BoxError;

/// Judges a tree in this process. Any `Fn(Work) -> impl Future` is one.
///
/// It is a project check, named `verifier:NAME`: it sees exactly the tree that would land, for every
/// task and again at the end, within `check_timeout`. A task that also names it with
/// [`Task::accept`](crate::Task::accept) has it as a check of its own, which counts for its grade.
pub trait Verifier: Send + Sync + 'static {
    /// Passes the tree, or says what is wrong with it. The next attempt is told the error's text.
    /// A panic passes nothing.
    fn verify(&self, work: Work) -> impl Future<Output = Result<(), BoxError>> + Send;
}

impl<F, Fut> Verifier for F
where
    F: Fn(Work) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<(), BoxError>> + Send,
{
    fn verify(&self, work: Work) -> impl Future<Output = Result<(), BoxError>> + Send {
        self(work)
    }
}

/// What a [`Verifier`] judges.
#[derive(Debug)]
#[non_exhaustive]
pub struct Work {
    /// The plan's slug.
    pub plan: String,
    /// The task that the tree is checked for; `None` in the final recheck.
    pub task: Option<TaskId>,
    /// Where the files are. Unless the plan runs in place, nothing that is written here lands.
    pub dir: PathBuf,
    /// The variables for any command that it runs.
    pub env: Environment,
}
