//! How a command ends.

use std::{fmt, io};

use ralph_ipc::{ConnectError, StartError, StopError, WireError};
use ralph_model::{Environment, Refusal, RefusalKind};
use ralph_observe::{Line, Tone};
use ralph_plan::PlanError;
use ralph_vconfig::ConfigError;

use crate::Ui;

/// The exit status of a command that has no error to report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// Done, and delivered as asked.
    Done,
    /// The work was not completed or not delivered.
    Incomplete,
    /// Ctrl-C or SIGTERM ended it.
    Interrupted,
}

impl Exit {
    /// The process's exit code.
    pub fn code(self) -> u8 {
        match self {
            Self::Done => 0,
            Self::Incomplete => 1,
            Self::Interrupted => 130,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    /// The usage or the settings are wrong, or there is no supervisor.
    Invalid,
    /// The plan is wrong. Its diagnostics carry their own headings.
    Plan,
    /// A valid command could not be carried out.
    Failed,
    /// Stdout was closed by its reader.
    OutputClosed,
}

/// Why a command failed, with hints on how to fix it.
#[derive(Debug)]
pub struct CommandError {
    kind: Kind,
    cause: String,
    hints: Vec<String>,
}

impl CommandError {
    fn new(kind: Kind, cause: impl fmt::Display) -> Self {
        Self { kind, cause: cause.to_string(), hints: Vec::new() }
    }

    /// The usage, the plan or the settings are wrong: exit code 2.
    pub fn invalid(cause: impl fmt::Display) -> Self {
        Self::new(Kind::Invalid, cause)
    }

    /// A valid command could not be carried out: exit code 1.
    pub fn failed(cause: impl fmt::Display) -> Self {
        Self::new(Kind::Failed, cause)
    }

    /// Adds a hint on how to fix it.
    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hints.push(hint.into());
        self
    }

    pub(crate) fn cause(&self) -> &str {
        &self.cause
    }

    pub(crate) fn is_invalid(&self) -> bool {
        self.kind == Kind::Invalid
    }

    pub(crate) fn is_output_closed(&self) -> bool {
        self.kind == Kind::OutputClosed
    }

    /// Prints it on stderr for the program called `name`, and gives the exit code.
    pub fn report(&self, name: &str) -> u8 {
        let ui = Ui::new(name, &Environment::from_os(std::env::vars_os()));
        // If stderr is closed too, only the exit code reports the error.
        let _ = match self.kind {
            Kind::OutputClosed => return 0,
            Kind::Plan if self.cause.starts_with("error") => ui.note(self.cause.trim_end()),
            _ => ui.show_stderr(self.lines()),
        };
        if self.kind == Kind::Failed { 1 } else { 2 }
    }

    fn lines(&self) -> Vec<Line> {
        let labelled = |tone, label, text: &str| {
            let mut lines = Line::each(Tone::Plain, text).into_iter();
            let first = Line::of(tone, label).hanging().then(lines.next().unwrap_or_default());
            [first].into_iter().chain(lines)
        };
        let hints = self.hints.iter().flat_map(|hint| labelled(Tone::Busy, "hint: ", hint));
        labelled(Tone::Bad, "error: ", &self.cause).chain(hints).collect()
    }
}

impl From<Refusal> for CommandError {
    fn from(refusal: Refusal) -> Self {
        let kind = if refusal.kind == RefusalKind::Invalid { Kind::Invalid } else { Kind::Failed };
        Self { kind, cause: refusal.message, hints: refusal.hint.into_iter().collect() }
    }
}

impl From<io::Error> for CommandError {
    fn from(error: io::Error) -> Self {
        let closed = error.kind() == io::ErrorKind::BrokenPipe;
        Self::new(if closed { Kind::OutputClosed } else { Kind::Failed }, error)
    }
}

impl From<PlanError> for CommandError {
    fn from(error: PlanError) -> Self {
        Self::new(Kind::Plan, error)
    }
}

impl From<WireError> for CommandError {
    fn from(error: WireError) -> Self {
        Self::failed(error)
    }
}

/// These errors choose their exit code and hint when they convert to a `Refusal`.
macro_rules! from_refusal {
    ($($error:ty),+) => {$(
        impl From<$error> for CommandError {
            fn from(error: $error) -> Self {
                Refusal::from(error).into()
            }
        }
    )+};
}
from_refusal!(ConfigError, ConnectError, StartError, StopError);
