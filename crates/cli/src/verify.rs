//! `verify FILE`.

use std::path::PathBuf;

use ralph_client::{CommandError, Exit, ReadArgs, Session, SettingsArgs};
use ralph_model::Refusal;
use ralph_model::text::{count, one_line};
use ralph_orch::host::Verified;

const SHOWN_LINES: usize = 20;

/// Run a plan's checks on this checkout, with no agent
#[derive(clap::Args)]
pub struct Verify {
    /// The plan
    file: PathBuf,
    #[command(flatten)]
    read: ReadArgs,
    #[command(flatten)]
    settings: SettingsArgs,
}

impl Verify {
    pub async fn run(self, session: &Session) -> Result<Exit, CommandError> {
        let (plan, settings) =
            ralph_client::load_plan(session, &self.file, &self.read, &self.settings).await?;
        let ui = session.ui();
        let (mut ran, mut failed) = (0, 0);
        ralph_orch::host::verify(&session.dir, &session.env, &plan, &settings, |verified| {
            ran += 1;
            failed += usize::from(verified.failure.is_some());
            // If stdout is closed, the exit code still reports the result.
            ui.say(describe(&verified)).ok();
        })
        .await?;

        if ran == 0 {
            let refusal = Refusal::invalid(format!("{} has no checks", self.file.display()))
                .hint("give a step an `accept: COMMAND` marker, or pass `--check COMMAND`");
            return Err(refusal.into());
        }
        let checks = count(ran, "check");
        let (summary, exit) = match failed {
            0 => (format!("\n{checks} passed."), Exit::Done),
            _ => (format!("\n{failed} of {checks} failed."), Exit::Incomplete),
        };
        ui.say(summary).ok();
        Ok(exit)
    }
}

/// A line for the check, and under one that failed, why.
fn describe(Verified { task, command, failure, .. }: &Verified) -> String {
    let owner = task.as_ref().map_or("project".into(), ToString::to_string);
    let check = format!("{owner}: {}", one_line(command, 200));
    let Some(failure) = failure else { return format!("pass  {check}") };
    let output: Vec<&str> = failure.output.trim_end().lines().collect();
    let shown = &output[output.len().saturating_sub(SHOWN_LINES)..];
    let shown: String = shown.iter().map(|line| format!("\n      | {line}")).collect();
    format!("FAIL  {check}\n      {}{shown}", failure.message)
}
