//! What can go wrong.

use std::error::Error;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ralph_model::Oid;

/// The result of anything that git is asked.
pub type Result<T, E = GitError> = std::result::Result<T, E>;

/// Why git could not do what was asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum GitError {
    /// There is a repository, but no git to read it with.
    #[error("git is not on PATH; install git 2.38 or later")]
    NotInstalled,
    /// This git, whose version is given, cannot merge without a checkout.
    #[error("git {0} is too old; install git 2.38 or later")]
    TooOld(String),
    /// Git gave up.
    #[error("`git {command}` failed: {words}")]
    Failed {
        /// The subcommand.
        command: &'static str,
        /// What git said.
        words: String,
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
        /// What the system said.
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
        const SIGNS: [&str; 3] = ["no space left on device", "quota exceeded", "out of diskspace"];
        match self {
            Self::Io { error, .. } => {
                matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
            }
            Self::Failed { words, .. } => {
                let words = words.to_lowercase();
                SIGNS.iter().any(|sign| words.contains(sign))
            }
            _ => false,
        }
    }
}

/// Names the file that an I/O error is about.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T, E: Into<io::Error>> At<T> for Result<T, E> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|error| GitError::Io { path: path.to_owned(), error: error.into() })
    }
}
