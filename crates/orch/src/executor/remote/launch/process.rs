//! The program on this machine that carries a worker's stdin and stdout, such as ssh or kubectl.

use std::process::Stdio;
use std::time::Duration;

use ralph_model::Refusal;
use ralph_model::text::{one_line, tail};
use tokio::io::AsyncReadExt;
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use super::StartError;
use crate::context::PlanContext;

/// How long it has to end by itself, or to finish what it says.
const EXIT_GRACE: Duration = Duration::from_secs(2);
const MAX_STDERR_BYTES: usize = 2000;
/// A shell that has this variable has been handed the user's others too, as by `srun`.
pub(super) const INHERITED: &str = "RADIOACTIVE_RALPH_INHERITED";

/// `words` as a command with the user's variables, which it needs to log in with.
pub(in crate::executor::remote) fn command(
    cx: &PlanContext,
    words: &[String],
) -> Result<Command, Refusal> {
    let (program, args) =
        words.split_first().ok_or_else(|| Refusal::invalid("`executor.command` is empty"))?;
    let mut command = Command::new(super::super::find_program(program, &cx.env, &cx.checkout)?);
    command.args(args).current_dir(&cx.checkout).env_clear().envs(cx.env.iter()).kill_on_drop(true);
    command.env(INHERITED, "1");
    // ssh would otherwise stop at a question on a terminal that nobody watches.
    if !cx.env.has("SSH_ASKPASS_REQUIRE") {
        command.env("SSH_ASKPASS", "false").env("SSH_ASKPASS_REQUIRE", "force");
    }
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // Ctrl-C on the supervisor's terminal must not cut a worker off before its files are saved.
    crate::os::in_new_process_group(&mut command);
    Ok(command)
}

/// Dropping it gives the program a moment, and then kills it. Killed at once, it might never pass on
/// that its stdin has closed.
pub(super) struct Process {
    ended: CancellationToken,
    _unwanted: DropGuard,
    /// The end of what it has printed there. The sender is dropped when that closes.
    pub(super) stderr: watch::Receiver<String>,
    /// What it had printed when its worker was ready, which says nothing of a later end.
    greeting: String,
}

impl Process {
    pub(super) fn spawn(
        command: &mut Command,
        closing: &TaskTracker,
    ) -> Result<(Self, ChildStdin, ChildStdout), StartError> {
        let cannot_start = |why: String| StartError::Unreachable(Refusal::failed(why));
        let program = command.as_std().get_program().to_string_lossy().into_owned();
        let mut child = command
            .spawn()
            .map_err(|error| cannot_start(format!("{program} cannot start: {error}")))?;
        let (Some(stdin), Some(stdout), Some(mut pipe)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(cannot_start(format!("{program} has no pipes")));
        };
        let (said, stderr) = watch::channel(String::new());
        tokio::spawn(async move {
            let mut bytes = [0; 1024];
            while let Ok(count @ 1..) = pipe.read(&mut bytes).await {
                let more = String::from_utf8_lossy(&bytes[..count]);
                said.send_modify(|text| *text = tail(&format!("{text}{more}"), MAX_STDERR_BYTES));
            }
        });
        let (ended, unwanted) = (CancellationToken::new(), CancellationToken::new());
        let process = Self {
            ended: ended.clone(),
            _unwanted: unwanted.clone().drop_guard(),
            stderr,
            greeting: String::new(),
        };
        closing.spawn(async move {
            if unwanted.run_until_cancelled(child.wait()).await.is_none()
                && timeout(EXIT_GRACE, child.wait()).await.is_err()
            {
                crate::os::end_group(&mut child, EXIT_GRACE).await;
            }
            ended.cancel();
        });
        Ok((process, stdin, stdout))
    }

    pub(super) fn on_ready(&mut self) {
        self.greeting.clone_from(&self.stderr.borrow());
    }

    /// The last lines of its stderr, if it has ended.
    pub(super) async fn last_words(&mut self) -> Option<String> {
        timeout(EXIT_GRACE, self.ended.cancelled()).await.ok()?;
        _ = timeout(EXIT_GRACE, self.stderr.wait_for(|_| false)).await;
        let said = self.stderr.borrow();
        last_lines(said.strip_prefix(&self.greeting).unwrap_or(&said), 2)
    }

    pub(super) async fn end(self) {
        let ended = self.ended.clone();
        drop(self);
        ended.cancelled().await;
    }
}

pub(super) fn last_lines(text: &str, count: usize) -> Option<String> {
    let lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    Some(one_line(&lines[lines.len().saturating_sub(count)..].join(" "), 400))
        .filter(|it| !it.is_empty())
}
