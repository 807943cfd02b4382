//! Asking one of the user's programs for a few lines.

use std::process::Stdio;
use std::time::Duration;

use ralph_model::text::one_line;
use ralph_model::{Environment, search_path};
use tokio::process::Command;

/// Long enough to unlock a password manager.
const TIMEOUT: Duration = Duration::from_secs(60);

/// What it prints, or why it failed.
pub(crate) async fn stdout(argv: &[&str], env: &Environment) -> Result<String, String> {
    let mut command = Command::new(argv[0]);
    command.args(&argv[1..]).env_clear().envs(env.iter());
    command.env("PATH", search_path::absolute(env).unwrap_or_default());
    command.env("GH_PROMPT_DISABLED", "1").env("GH_NO_UPDATE_NOTIFIER", "1");
    let output = command.stdin(Stdio::null()).kill_on_drop(true).output();
    let output = tokio::time::timeout(TIMEOUT, output).await;
    let output = output.map_err(|_| "it took over a minute")?.map_err(|it| it.to_string())?;
    if output.status.success() {
        Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    } else {
        let said = String::from_utf8_lossy(&output.stderr);
        Err(one_line(&format!("{} {said}", output.status), 400))
    }
}
