//! The crate's error type.

use std::error::Error;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::Duration;

use ralph_model::Oid;

/// The result of a git operation.
pub type Result<T, E = GitError> = std::result::Result<T, E>;

/// Why a git operation failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum GitError {
    /// There is a repository, but no git to read it with.
    #[error("git is not on PATH; install git 2.38 or later")]
    NotInstalled,
    /// The installed git, whose version is given, lacks `merge-tree --write-tree`.
    #[error("git {0} is too old; install git 2.38 or later")]
    TooOld(String),
    /// Git could not be started.
    #[error("`git {command}` failed: it could not start in {}: {source}", dir.display())]
    Spawn {
        /// The subcommand.
        command: &'static str,
        /// Its working directory.
        dir: PathBuf,
        /// The error from the system.
        source: io::Error,
    },
    /// Git exited with an error.
    #[error("`git {command}` failed: {message}")]
    Failed {
        /// The subcommand.
        command: &'static str,
        /// Git's stderr, or a description of the failure if there was none.
        message: String,
    },
    /// A signal ended git.
    #[error("`git {command}` was ended by {status}")]
    Killed {
        /// The subcommand.
        command: &'static str,
        /// Which signal.
        status: ExitStatus,
    },
    /// A lock file that may be another git's keeps refs from being written.
    #[error("another git holds {}; wait for it, or remove that file if no git is running", .0.display())]
    Locked(PathBuf),
    /// An object is not in the repository.
    #[error("{} has no {kind} {oid}", repo.display())]
    Missing {
        /// The repository's checkout.
        repo: PathBuf,
        /// `blob`, `tree` or `commit`.
        kind: &'static str,
        /// The object.
        oid: Oid,
    },
    /// Git did not finish.
    #[error("`git {command}` did not finish within {} s", limit.as_secs())]
    TimedOut {
        /// The subcommand.
        command: &'static str,
        /// How long it was given.
        limit: Duration,
    },
    /// A file could not be read or written.
    #[error("{}: {error}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// The error from the system.
        #[source]
        error: io::Error,
    },
    /// An object in the repository cannot be decoded.
    #[error("the {kind} {oid} is damaged; run `git fsck`")]
    Corrupt {
        /// `tree` or `commit`.
        kind: &'static str,
        /// The object.
        oid: Oid,
        /// What is wrong with it.
        source: Box<dyn Error + Send + Sync>,
    },
    /// A new object cannot be encoded.
    #[error("cannot write a {kind}: {source}")]
    Encode {
        /// `tree` or `commit`.
        kind: &'static str,
        /// What is wrong with it.
        source: Box<dyn Error + Send + Sync>,
    },
    /// The request cannot be met, for the reason given.
    #[error("{0}")]
    Refused(String),
}

impl GitError {
    /// Whether the disk is full or the quota spent.
    pub fn is_disk_full(&self) -> bool {
        const MESSAGES: [&str; 3] =
            ["no space left on device", "quota exceeded", "out of diskspace"];
        match self {
            Self::Io { error, .. } | Self::Spawn { source: error, .. } => {
                matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
            }
            Self::Failed { message, .. } => {
                let message = message.to_lowercase();
                MESSAGES.iter().any(|known| message.contains(known))
            }
            _ => false,
        }
    }

    /// Whether git needed an object that the repository does not have.
    pub fn is_missing_object(&self) -> bool {
        const MESSAGES: [&str; 12] = [
            "bad object",
            "bad tree",
            "could not read ",
            "failed to traverse parents",
            "failed to unpack tree",
            "invalid object",
            "missing blob",
            "missing object",
            "missing tree",
            "nonexistent object",
            "not a valid ",
            "unable to read ",
        ];
        // Git says some of that of files and passwords too, but then names no object.
        let names_object = |line: &str| {
            line.split(|c: char| !c.is_ascii_hexdigit()).any(|word| matches!(word.len(), 40 | 64))
        };
        match self {
            Self::Missing { .. } => true,
            Self::Failed { message, .. } => message.to_lowercase().lines().any(|line| {
                MESSAGES.iter().any(|known| line.contains(known)) && names_object(line)
            }),
            _ => false,
        }
    }
}

/// Adds the path to an I/O error.
pub(crate) trait IoContext<T> {
    fn with_path(self, path: &Path) -> Result<T>;
}

impl<T, E: Into<io::Error>> IoContext<T> for Result<T, E> {
    fn with_path(self, path: &Path) -> Result<T> {
        self.map_err(|error| GitError::Io { path: path.to_owned(), error: error.into() })
    }
}
