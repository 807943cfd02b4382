//! The ways in which a step falls short.

use std::io;

use ralph_git::GitError;
use ralph_model::{Category, Failure, PauseReason, Refusal};

#[derive(Debug)]
pub(crate) enum Setback {
    /// It was told to stop.
    Cancelled,
    /// The task's attempt failed.
    Failed(Failure),
    /// No agent can mend this, so the plan must wait for a person.
    Pause(PauseReason, String),
}

impl Setback {
    pub(crate) const DISK_FULL: &str = "the disk is full; free some space";

    pub(crate) fn failed(category: Category, message: impl Into<String>) -> Self {
        Self::Failed(Failure::new(category, message))
    }

    pub(crate) fn disk_full() -> Self {
        Self::Pause(PauseReason::Disk, Self::DISK_FULL.into())
    }

    /// Something stands between finished work and its branch.
    pub(crate) fn undeliverable(message: impl Into<String>) -> Self {
        Self::Pause(PauseReason::Delivery, message.into())
    }

    pub(crate) fn environment(message: impl Into<String>) -> Self {
        Self::Pause(PauseReason::Environment, message.into())
    }
}

impl From<Failure> for Setback {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<GitError> for Setback {
    fn from(error: GitError) -> Self {
        if error.is_disk_full() { Self::disk_full() } else { Self::environment(error.to_string()) }
    }
}

impl From<io::Error> for Setback {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::disk_full(),
            _ => Self::environment(error.to_string()),
        }
    }
}

impl From<Setback> for Refusal {
    fn from(setback: Setback) -> Self {
        match setback {
            Setback::Cancelled => Self::failed("it was interrupted"),
            Setback::Failed(Failure { message, .. }) | Setback::Pause(_, message) => {
                Self::failed(message)
            }
        }
    }
}
