//! Tests with real processes, and what they share.

mod environment;
mod input;
#[cfg(target_os = "linux")]
mod linux;
mod running;
mod secrets;
mod watchdog;

use std::path::PathBuf;
use std::time::Duration;

use tempfile::TempDir;

use crate::{Child, Ending, Launcher, Next, Spawn, Stdout, Stream};

/// A limit that no test reaches.
const NEVER: Duration = Duration::from_secs(600);

/// A directory to work in, and a launcher.
struct Fixture {
    directory: TempDir,
    launcher: Launcher,
}

impl Fixture {
    async fn new() -> Self {
        let directory = TempDir::new().unwrap();
        let launcher = Launcher::open(&directory.path().join("lock")).await.unwrap();
        Self { directory, launcher }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    fn sh(&self, script: &str) -> Spawn {
        sh(self.directory.path().into(), script)
    }

    fn start(&self, spawn: Spawn) -> Run {
        Run::new(self.launcher.spawn(spawn).unwrap())
    }

    async fn run(&self, spawn: Spawn) -> (Ending, Run) {
        let mut run = self.start(spawn);
        (run.end().await, run)
    }

    /// Makes a fifo, at which a script waits with `read _ <gate` until the test opens it.
    async fn gate(&self) -> Gate {
        assert_eq!(self.run(self.sh("mkfifo gate")).await.0, Ending::Exited(0));
        Gate(self.path("gate"))
    }
}

struct Gate(PathBuf);

fn sh(cwd: PathBuf, script: &str) -> Spawn {
    Spawn {
        program: "sh".into(),
        args: vec!["-c".into(), script.into()],
        cwd,
        env: [("PATH", std::env::var("PATH").unwrap())].into_iter().collect(),
        stdin: crate::Stdin::Null,
        stdout: Stdout::Pipe,
        writable: None,
        hidden: Vec::new(),
        timeout: NEVER,
        stall_timeout: NEVER,
        output_is_progress: true,
        stop_signal: crate::StopSignal::Interrupt,
    }
}

/// A child, and what it has printed so far.
struct Run {
    child: Child,
    stdout: Vec<u8>,
    terminal: Vec<u8>,
}

impl Run {
    fn new(child: Child) -> Self {
        Self { child, stdout: Vec::new(), terminal: Vec::new() }
    }

    async fn step(&mut self) -> Option<Ending> {
        match self.child.next().await {
            Next::Output(Stream::Stdout, bytes) => self.stdout.extend(bytes),
            Next::Output(Stream::Terminal, bytes) => self.terminal.extend(bytes),
            Next::Stopping => {}
            Next::Ended(ending) => return Some(ending),
        }
        None
    }

    async fn end(&mut self) -> Ending {
        loop {
            if let Some(ending) = self.step().await {
                return ending;
            }
        }
    }

    /// Reads until stdout has held `text` this many times.
    async fn until(&mut self, text: &str, times: usize) {
        while self.stdout().matches(text).count() < times {
            assert_eq!(self.step().await, None, "{}{}", self.stdout(), self.terminal());
        }
    }

    fn stdout(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into()
    }

    fn terminal(&self) -> String {
        String::from_utf8_lossy(&self.terminal).into()
    }
}
