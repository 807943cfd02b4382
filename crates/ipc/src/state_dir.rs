//! The state directory, in which clients find the supervisor.

use std::path::{Path, PathBuf};

use ralph_model::{Environment, Refusal};

pub(crate) const SOCKET_NAME: &str = "supervisor.sock";

/// The directory that holds the database, the socket, the logs and the worktrees.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StateDir(PathBuf);

/// The environment does not say where state belongs.
#[derive(Debug, thiserror::Error)]
#[error("there is no home directory to keep state in; set HOME or RALPH_STATE_DIR")]
pub struct NoStateDir;

impl From<NoStateDir> for Refusal {
    fn from(error: NoStateDir) -> Self {
        Self::invalid(error.to_string())
    }
}

impl StateDir {
    /// The variable that names the directory outright.
    pub const VARIABLE: &str = "RALPH_STATE_DIR";

    /// `$RALPH_STATE_DIR`, else `radioactive-ralph` in the user's XDG state directory.
    pub fn from_env(env: &Environment) -> Result<Self, NoStateDir> {
        if let Some(path) = env.get(Self::VARIABLE) {
            return Ok(Self::at(path));
        }
        // The XDG specification says to ignore relative paths.
        let xdg = env.get("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let base = xdg.or_else(|| Some(Path::new(env.get("HOME")?).join(".local/state")));
        Ok(Self::at(base.ok_or(NoStateDir)?.join("radioactive-ralph")))
    }

    /// The directory at `path`, which need not exist. A relative path is made absolute now, as the
    /// supervisor works from elsewhere.
    pub fn at(path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        Self(std::path::absolute(path).unwrap_or_else(|_| path.to_owned()))
    }

    /// The directory.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The supervisor's log.
    pub fn log_file(&self) -> PathBuf {
        self.0.join("supervisor.log")
    }

    /// The file that a live supervisor holds locked.
    pub fn lock_file(&self) -> PathBuf {
        self.0.join("supervisor.lock")
    }

    /// The supervisor's socket. Its path may be too long to be used as an address. On Windows it is
    /// a plain file that names the pipe.
    pub fn socket_file(&self) -> PathBuf {
        self.0.join(SOCKET_NAME)
    }
}
