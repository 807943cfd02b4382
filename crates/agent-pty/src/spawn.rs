//! What to start, and why it could not be started.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use ralph_model::Environment;

/// A child to start. Its controlling terminal and its stderr are always a pty of its own.
#[derive(Clone, Debug)]
pub struct Spawn {
    /// A bare name is looked up in `env`'s `PATH`; any other path is relative to `cwd`.
    pub program: PathBuf,
    /// Its arguments, which no shell sees.
    pub args: Vec<OsString>,
    /// Where it starts.
    pub cwd: PathBuf,
    /// Its whole environment; nothing is inherited.
    pub env: Environment,
    /// What it reads.
    pub stdin: Stdin,
    /// Where its stdout goes.
    pub stdout: Stdout,
    /// If given, it may write only under those of these paths that exist, and to the usual
    /// devices. That is an error on a system without [`containment`](crate::containment).
    pub writable: Option<Vec<PathBuf>>,
    /// With `writable`: it cannot read the files at or under these paths. Nor can it read one that is
    /// made later in a directory above them.
    pub hidden: Vec<PathBuf>,
    /// How long it may run.
    pub timeout: Duration,
    /// How long it may show no activity.
    pub stall_timeout: Duration,
    /// Whether any output counts as activity, or only [`Child::progress`](crate::Child::progress).
    pub output_is_progress: bool,
    /// How it is asked to stop, before its tree is killed.
    pub stop_signal: StopSignal,
}

/// The signal on which a child cleans up and exits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopSignal {
    /// SIGINT, as from Ctrl-C.
    Interrupt,
    /// SIGTERM.
    Terminate,
}

/// What a child reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stdin {
    /// `/dev/null`.
    Null,
    /// A complete regular file.
    File(PathBuf),
    /// A pipe, with what is given to [`Child::send`](crate::Child::send).
    Pipe,
}

/// Where a child's stdout goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stdout {
    /// A pipe.
    Pipe,
    /// Its terminal, mixed with stderr. Lines end in `\r\n` there.
    Pty,
    /// A second pty, raw, for a program that drops what a full pipe does not take.
    OwnPty,
}

/// Why a child did not start.
#[derive(Debug, thiserror::Error)]
pub enum SpawnError {
    /// There is no such program.
    #[error("cannot find `{}`: install it, or give its full path", .program.display())]
    NotFound {
        /// As it was given.
        program: PathBuf,
    },
    /// The working directory is missing, or is no directory.
    #[error("cannot work in {}: there is no such directory", .0.display())]
    NoDirectory(PathBuf),
    /// The file for its stdin cannot be opened.
    #[error("cannot read {}: {error}", .path.display())]
    Stdin {
        /// The file.
        path: PathBuf,
        /// The cause.
        #[source]
        error: io::Error,
    },
    /// Its writes cannot be confined.
    #[error("cannot contain it: {0}; set `sandbox.enabled = false` to run it uncontained")]
    Containment(String),
    /// The system has no pty or descriptor left.
    #[error("cannot open a terminal: {0}")]
    Terminal(#[source] io::Error),
    /// The program exists, but could not be executed.
    #[error("cannot start {}: {error}{}", .program.display(), hint(.error))]
    Start {
        /// Its full path.
        program: PathBuf,
        /// The cause.
        #[source]
        error: io::Error,
    },
}

fn hint(error: &io::Error) -> &'static str {
    match error.kind() {
        io::ErrorKind::NotFound => "; the interpreter that its first line names is missing",
        io::ErrorKind::PermissionDenied => "; is it an executable file?",
        _ => "",
    }
}
