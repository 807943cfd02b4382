//! The agents that the contract tests drive only over the Agent Client Protocol.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::contract::Releases;
use crate::pins::{NPM_FILES, Pins};
use crate::workspace::{command, root, stdout};

const PINS: &str = "tests/acp-agents";

/// Each package, and its program.
const AGENTS: [(&str, &str); 3] = [
    ("@github/copilot", "copilot"),
    ("@google/gemini-cli", "gemini"),
    ("@qwen-code/qwen-code", "qwen"),
];

/// Installs them under `target`, and returns the directory of their programs.
pub(crate) fn install(releases: Releases) -> Result<PathBuf> {
    let is_pinned = releases == Releases::Pinned;
    let dir = root().join(if is_pinned { "target/acp-agents" } else { "target/acp-agents-newest" });
    let pins = Pins::read(PINS, &NPM_FILES)?;
    let bin = dir.join("node_modules/.bin");
    let missing = || AGENTS.into_iter().find(|(_, program)| !bin.join(program).is_file());

    if !is_pinned || !pins.are_installed(&dir) || missing().is_some() {
        println!("contract: installing more agents into {}", dir.display());
        pins.reset(&dir)?;
        // It would warn that the Node.js which runs npm is too old for these packages.
        let mut npm = command("npm");
        npm.args(["install", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]);
        if !is_pinned {
            npm.args(AGENTS.map(|(package, _)| format!("{package}@latest")));
        }
        stdout(npm.current_dir(&dir))?;
        pins.mark_installed(&dir)?;
    }
    ensure!(missing().is_none(), "npm did not install `{}`", missing().unwrap_or_default().0);
    Ok(bin)
}
