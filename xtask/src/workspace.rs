//! This checkout, and running programs in it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// The directory of the workspace's `Cargo.toml`.
pub(crate) fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies within the workspace")
}

/// `program`, to be run in the root.
pub(crate) fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.current_dir(root());
    // `cargo run` set these. A build script that watches one would run again in a nested build.
    for (name, _) in std::env::vars_os() {
        let is_set_by_cargo =
            |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
        if name.to_str().is_some_and(is_set_by_cargo) {
            command.env_remove(name);
        }
    }
    command
}

/// The stdout of a command that must succeed. Its stderr is ours.
pub(crate) fn stdout(command: &mut Command) -> Result<String> {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    let title = words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ");
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot run `{title}`"))?;
    ensure!(output.status.success(), "`{title}` failed: {}", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Builds the executable as `cargo test` does. `cargo build` would pick other features for its
/// dependencies, and so compile much of the tree a second time.
pub(crate) fn debug_binary() -> Result<PathBuf> {
    executable(&["test", "--no-run"])
}

/// The program that cargo builds when it is given `args`.
pub(crate) fn executable(args: &[&str]) -> Result<PathBuf> {
    let format = "--message-format=json-render-diagnostics";
    let messages = stdout(command("cargo").args(args).arg(format))?;
    (messages.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()))
        .filter(|it| it["target"]["name"] == "radioactive_ralph" && it["profile"]["test"] == false)
        .find_map(|artifact| artifact["executable"].as_str().map(PathBuf::from))
        .context("cargo built no radioactive_ralph")
}
