//! `cargo xtask contract`: installs the pinned agents, and runs the tests that drive them.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};

use crate::workspace::{command, root, stdout};

const PINS: &str = "tests/agents";
const PIN_FILES: [&str; 2] = ["package.json", "package-lock.json"];
const AGENTS: [&str; 4] = ["claude", "codex", "opencode", "pi"];

/// Their install scripts put the program for this system in place. No other package's is run.
const NATIVE_PACKAGES: [&str; 4] = ["@anthropic-ai/claude-code", "bun", "opencode-ai", "pnpm"];

/// Runs the tests whose names start with `contract::` and then `prefix`.
pub(crate) fn run(prefix: &str) -> Result<()> {
    let bin = install(&root().join("target/agents"))?;
    let filter = format!("contract::{prefix}");
    // With `--test e2e` or `-p` cargo would pick other features, and compile much a second time.
    let mut tests = command("cargo");
    tests.args(["test", "--tests", "--quiet", "--", "--ignored", "--format=pretty", &filter]);
    tests.env("RALPH_CONTRACT_TOOLS", crate::tools::install(&root().join("target/tools"))?);
    tests.env("RALPH_CONTRACT_DSH", crate::dsh::install(&root().join("target/dsh"))?);
    let mut tests = tests.env("RALPH_CONTRACT_BIN", bin).stdout(Stdio::piped()).spawn()?;

    let mut passed = 0;
    for line in BufReader::new(tests.stdout.take().context("cargo's output")?).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
        passed += passes(&line);
        if !is_idle(&line) {
            println!("{line}");
        }
    }
    ensure!(tests.wait()?.success(), "the contract tests failed");
    ensure!(passed > 0, "no test's name starts with `{filter}`");
    Ok(())
}

/// Makes `dir` hold the pinned agents, and returns the directory of their programs.
fn install(dir: &Path) -> Result<PathBuf> {
    let read = |name| fs::read(root().join(PINS).join(name)).context(name);
    let pins = PIN_FILES.into_iter().map(read).collect::<Result<Vec<_>>>()?;
    let (bin, stamp) = (dir.join("node_modules/.bin"), dir.join("installed"));
    let missing = || AGENTS.into_iter().find(|name| !bin.join(name).is_file());

    if fs::read(&stamp).ok() != Some(pins.concat()) || missing().is_some() {
        println!("contract: installing the agents into {}", dir.display());
        if dir.exists() {
            fs::remove_dir_all(dir)?;
        }
        fs::create_dir_all(dir)?;
        for (name, bytes) in PIN_FILES.iter().zip(&pins) {
            fs::write(dir.join(name), bytes)?;
        }
        // opencode's script runs opencode, which would otherwise write to the user's home.
        let npm = || {
            let mut npm = command("npm");
            for kind in ["CACHE", "CONFIG", "DATA", "STATE"] {
                npm.env(format!("XDG_{kind}_HOME"), dir.join("home"));
            }
            npm.current_dir(dir);
            npm
        };
        // `npm ci` would refuse a lock file that lacks the packages of any other system.
        stdout(npm().args(["install", "--ignore-scripts", "--no-audit", "--no-fund"]))
            .context("the contract tests need npm, and Node.js 20.6 or later")?;
        stdout(npm().args(["rebuild", "--ignore-scripts=false"]).args(NATIVE_PACKAGES))?;
        fs::write(&stamp, pins.concat())?;
    }
    ensure!(missing().is_none(), "npm did not install `{}`", missing().unwrap_or_default());
    Ok(bin)
}

/// How many tests passed, if `line` is the summary of a test binary.
fn passes(line: &str) -> usize {
    let count = line.strip_prefix("test result: ok. ").and_then(|rest| rest.split(' ').next());
    count.and_then(|count| count.parse().ok()).unwrap_or(0)
}

/// Whether `line` comes from a test binary that has no contract test.
fn is_idle(line: &str) -> bool {
    line.is_empty() || line == "running 0 tests" || line.starts_with("test result: ok. 0 passed")
}

#[cfg(test)]
mod tests {
    use super::passes;

    #[test]
    fn only_a_summary_counts_tests() {
        assert_eq!(passes("test result: ok. 31 passed; 0 failed; 0 ignored"), 31);
        assert_eq!(passes("test result: ok. 0 passed; 0 failed; 63 filtered out"), 0);
        assert_eq!(passes("running 31 tests"), 0);
    }
}
