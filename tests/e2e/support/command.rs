//! Starting the executable, or another program, in a world.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use pty_process::{Size, blocking};

use super::{Output, Running, World};

/// The executable that this run of `cargo test` built.
pub const BINARY: &str = env!("CARGO_BIN_EXE_radioactive_ralph");

/// Arguments: an array, or one string that is split at spaces outside 'single quotes'.
pub trait Args {
    fn split(self) -> Vec<String>;
}

impl Args for &str {
    fn split(self) -> Vec<String> {
        let mut quoted = false;
        let words = str::split(self, |c| {
            quoted ^= c == '\'';
            c == ' ' && !quoted
        });
        words.filter(|word| !word.is_empty()).map(|word| word.replace('\'', "")).collect()
    }
}

impl Args for &String {
    fn split(self) -> Vec<String> {
        Args::split(self.as_str())
    }
}

impl Args for &[&str] {
    fn split(self) -> Vec<String> {
        self.iter().map(|arg| arg.to_string()).collect()
    }
}

impl<const N: usize> Args for [&str; N] {
    fn split(self) -> Vec<String> {
        Args::split(self.as_slice())
    }
}

impl World {
    /// Runs the executable in the checkout, to its end: `ralph("run plan.md").success()`.
    #[track_caller]
    pub fn ralph(&self, args: impl Args) -> Output {
        self.command(args).run()
    }

    /// Starts the executable in the checkout, and returns at once.
    #[track_caller]
    pub fn spawn(&self, args: impl Args) -> Running {
        self.command(args).spawn()
    }

    /// As [`command`](Self::command), by a user who is not root.
    pub fn as_ordinary_user(&self, args: &[&str]) -> Call<'_> {
        if !rustix::process::geteuid().is_root() {
            return self.command(args);
        }
        // A user of a new namespace can still read these files, wherever root keeps them.
        let unshare = super::tools::installed("unshare").expect("unshare");
        self.command(&[&["--map-user=1000", "--map-group=1000", BINARY], args].concat()[..])
            .program(unshare)
    }

    /// A call of the executable, to adjust before it starts.
    pub fn command(&self, args: impl Args) -> Call<'_> {
        let (program, dir, variables) = (BINARY.into(), self.checkout(), self.variables());
        Call { world: self, program, args: args.split(), dir, variables }
    }
}

/// A program that is yet to start. Its stdin is empty, unless it is on a terminal.
#[must_use]
pub struct Call<'a> {
    world: &'a World,
    program: PathBuf,
    args: Vec<String>,
    dir: PathBuf,
    variables: BTreeMap<String, String>,
}

impl Call<'_> {
    /// Runs another program, such as `sh` or a link to [`BINARY`].
    pub fn program(mut self, program: impl Into<PathBuf>) -> Self {
        self.program = program.into();
        self
    }

    /// Runs it in another directory.
    pub fn dir(mut self, dir: impl AsRef<Path>) -> Self {
        self.dir = self.world.path(dir);
        self
    }

    /// Sets a variable for this call.
    pub fn env(mut self, name: &str, value: impl AsRef<Path>) -> Self {
        self.variables.insert(name.into(), value.as_ref().to_str().unwrap().into());
        self
    }

    /// Runs it to its end.
    #[track_caller]
    pub fn run(self) -> Output {
        self.spawn().finish()
    }

    /// Starts it, and returns at once.
    #[track_caller]
    pub fn spawn(self) -> Running {
        self.try_spawn().unwrap()
    }

    /// Starts it on a terminal of 80 by 24. All that it prints there counts as its stdout.
    pub fn spawn_on_terminal(self) -> Running {
        let (terminal, pts) = blocking::open().unwrap();
        terminal.resize(Size::new(24, 80)).unwrap();
        let command = blocking::Command::new(&self.program).args(&self.args).current_dir(&self.dir);
        let command = command.env_clear().env("TERM", "xterm-256color").envs(&self.variables);
        let child = command.spawn(pts).unwrap();
        Running::new(child, Some(terminal), self.world.journal.add(self.title()))
    }

    pub(super) fn try_spawn(self) -> io::Result<Running> {
        Ok(Running::new(self.std().spawn()?, None, self.world.journal.add(self.title())))
    }

    /// Starts it without a place in what a failed test prints.
    pub(super) fn spawn_unrecorded(self) -> Running {
        let record = super::running::Journal::default().add(self.title());
        Running::new(self.std().spawn().unwrap(), None, record)
    }

    /// The plain command, with both outputs piped, for what this type cannot do.
    pub fn std(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.args).current_dir(&self.dir).env_clear().envs(&self.variables);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn title(&self) -> String {
        format!("{} {}", self.program.file_name().unwrap().display(), self.args.join(" "))
    }
}
