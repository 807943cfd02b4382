//! Running an agent's program for a short answer, under the watchdog.

use std::path::Path;
use std::time::Duration;

use ralph_agent_pty::{Ending, Launcher, Next, Spawn, Stdout, never_ask};
use ralph_model::{Settings, TimeLimit};
use ralph_provider::Probe;
use tempfile::TempDir;

/// The slowest of them answers in 4 s on an idle machine.
const PROBE_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_OUTPUT_BYTES: usize = 1 << 20;

pub(super) struct ProbeRunner {
    launcher: Launcher,
    /// Programs start here, where no repository's hooks or plugins are loaded.
    dir: TempDir,
    timeout: Duration,
}

pub(super) struct Answer {
    pub succeeded: bool,
    pub printed: String,
}

impl ProbeRunner {
    pub async fn new(settings: &Settings) -> std::io::Result<Self> {
        let dir = TempDir::with_prefix("ralph-doctor-")?;
        let launcher = Launcher::open(&dir.path().join("keepers.lock")).await?;
        Ok(Self { launcher, dir, timeout: settings.check_timeout.get().min(PROBE_TIMEOUT) })
    }

    /// The program's output, or why it did not answer.
    pub async fn run(&self, probe: &Probe, args: &[&str]) -> Result<Answer, String> {
        let mut env = probe.env.clone();
        never_ask(&mut env);
        env.set("PWD", self.dir.path().to_string_lossy());
        let spawn = Spawn {
            program: probe.program.clone(),
            args: args.iter().map(Into::into).collect(),
            cwd: self.dir.path().to_owned(),
            env,
            stdin: None,
            // Some lose the end of what they write to a pipe, and some colour a terminal.
            stdout: Stdout::OwnPty,
            writable: None,
            timeout: self.timeout,
            stall_timeout: self.timeout,
            output_is_progress: true,
        };
        let mut child = self.launcher.spawn(spawn).map_err(|error| error.to_string())?;
        let mut printed = Vec::new();
        let ending = loop {
            match child.next().await {
                Next::Output(_, bytes) if printed.len() < MAX_OUTPUT_BYTES => printed.extend(bytes),
                Next::Output(..) => {}
                Next::Ended(ending) => break ending,
            }
        };
        let problem = match ending {
            Ending::Exited(code) => {
                let printed = ralph_observe::safe::plain(&String::from_utf8_lossy(&printed));
                return Ok(Answer { succeeded: code == 0, printed });
            }
            Ending::Signalled(signal) => format!("died of signal {signal}"),
            Ending::Prompted { .. } => "waited for an answer on its terminal".into(),
            _ => format!("did not answer within {}", TimeLimit::from(self.timeout)),
        };
        Err(format!("{} {problem}", command(&probe.program, args)))
    }
}

/// The call, as the user could repeat it.
pub(super) fn command(program: &Path, args: &[&str]) -> String {
    format!("`{} {}`", ralph_observe::advice::quoted(&program.to_string_lossy()), args.join(" "))
}
