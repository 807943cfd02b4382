//! The agents that the contract tests drive only over the Agent Client Protocol.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::contract::Releases;
use crate::workspace::{command, root, stdout};

const PINS: &str = "tests/acp-agents";
const PIN_FILES: [&str; 2] = ["package.json", "package-lock.json"];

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
    let read = |name| fs::read(root().join(PINS).join(name)).context(name);
    let pins = PIN_FILES.into_iter().map(read).collect::<Result<Vec<_>>>()?;
    let (bin, stamp) = (dir.join("node_modules/.bin"), dir.join("installed"));
    let missing = || AGENTS.into_iter().find(|(_, program)| !bin.join(program).is_file());

    if !is_pinned || fs::read(&stamp).ok() != Some(pins.concat()) || missing().is_some() {
        println!("contract: installing more agents into {}", dir.display());
        if dir.exists() {
            fs::remove_dir_all(&dir)?;
        }
        fs::create_dir_all(&dir)?;
        for (name, bytes) in PIN_FILES.iter().zip(&pins) {
            fs::write(dir.join(name), bytes)?;
        }
        // It would warn that the Node.js which runs npm is too old for these packages.
        let mut npm = command("npm");
        npm.args(["install", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]);
        if !is_pinned {
            npm.args(AGENTS.map(|(package, _)| format!("{package}@latest")));
        }
        stdout(npm.current_dir(&dir))?;
        fs::write(&stamp, pins.concat())?;
    }
    ensure!(missing().is_none(), "npm did not install `{}`", missing().unwrap_or_default().0);
    Ok(bin)
}
