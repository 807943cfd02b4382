//! `cargo xtask contract`: installs the real agents and servers, and runs the tests that drive them.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};

use crate::cluster::Cluster;
use crate::pins::{NPM_FILES, Pins};
use crate::workspace::{command, debug_binary, root, stdout};
use crate::{acp_agents, forges};

/// The tests that run in the cluster's own network.
const CLUSTER: &str = "kubernetes";
const PINS: &str = "tests/agents";
const AGENTS: [&str; 6] = [
    "@anthropic-ai/claude-code",
    "@openai/codex",
    "@opencode/cli",
    "opencode-ai",
    "@earendil-works/pi-coding-agent",
    "@mariozechner/pi-coding-agent",
];

/// Their install scripts put the program for this system in place. No other package's is run.
const NATIVE_PACKAGES: [&str; 5] =
    ["@anthropic-ai/claude-code", "@opencode/cli", "bun", "opencode-ai", "pnpm"];

/// Which release of each agent is tested.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Releases {
    Pinned,
    Newest,
}

/// Runs the tests whose names start with `contract::` and then `prefix`.
pub(crate) fn run(releases: Releases, prefix: &str) -> Result<()> {
    let mut passed = 0;
    if !prefix.starts_with(CLUSTER) {
        passed += run_on_loopback(releases, prefix)?;
    }
    if releases == Releases::Pinned && (CLUSTER.starts_with(prefix) || prefix.starts_with(CLUSTER))
    {
        let agents = install_pinned(&root().join("target/agents"))?;
        // The cluster's network has no way out, so whatever cargo needs must be here first.
        debug_binary()?;
        let cluster = Cluster::start()?;
        let mut tests = selecting(
            cluster.command("cargo"),
            if prefix.starts_with(CLUSTER) { prefix } else { CLUSTER },
        );
        passed += count_passes(tests.env("RALPH_CONTRACT_BIN", agents))?;
    }
    ensure!(passed > 0, "no test's name starts with `contract::{prefix}`");
    Ok(())
}

fn selecting(mut cargo: Command, prefix: &str) -> Command {
    // With `--test e2e` or `-p` cargo would pick other features, and compile much a second time.
    cargo.args(["test", "--tests", "--quiet", "--", "--ignored", "--format=pretty"]);
    cargo.arg(format!("contract::{prefix}"));
    cargo
}

fn run_on_loopback(releases: Releases, prefix: &str) -> Result<usize> {
    let (mut tests, dsh) = (selecting(command("cargo"), prefix), root().join("target/dsh"));
    tests.arg(format!("--skip=contract::{CLUSTER}"));
    let mut _gitea = None;
    let bin = match releases {
        Releases::Pinned => {
            tests.env("RALPH_CONTRACT_TOOLS", crate::tools::install(&root().join("target/tools"))?);
            if "forges::".starts_with(prefix) || prefix.starts_with("forges") {
                let gitea = _gitea.insert(forges::Gitea::start(&root().join("target/gitea"))?);
                tests.env("RALPH_CONTRACT_GITEA", &gitea.access);
                tests.env(
                    "RALPH_CONTRACT_OPENAPI",
                    forges::openapi(&root().join("target/openapi"))?,
                );
            }
            install_pinned(&root().join("target/agents"))?
        }
        Releases::Newest => {
            tests.args([
                "--skip=contract::tools::",
                "--skip=contract::integrations::dsh::",
                "--skip=contract::forges::",
            ]);
            install_newest(&root().join("target/agents-newest"))?
        }
    };
    tests.env("RALPH_CONTRACT_ACP", acp_agents::install(releases)?);
    tests.env("RALPH_CONTRACT_DSH", crate::dsh::install(&dsh)?);
    tests.env("RALPH_CONTRACT_NODE", crate::dsh::node(&dsh));
    count_passes(tests.env("RALPH_CONTRACT_BIN", bin))
}

/// Runs `cargo test`, which must succeed.
pub(crate) fn count_passes(tests: &mut Command) -> Result<usize> {
    let mut tests = tests.stdout(Stdio::piped()).spawn()?;
    let mut passed = 0;
    for line in BufReader::new(tests.stdout.take().context("cargo's output")?).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
        passed += passes(&line);
        if !is_idle(&line) {
            println!("{line}");
        }
    }
    ensure!(tests.wait()?.success(), "the tests failed");
    Ok(passed)
}

/// Makes `dir` hold the pinned agents, and returns the directory of their programs.
fn install_pinned(dir: &Path) -> Result<PathBuf> {
    let pins = Pins::read(PINS, &NPM_FILES)?;
    let is_whole = AGENTS.iter().all(|package| version(dir, package).is_ok());
    if !pins.are_installed(dir) || !is_whole {
        install(dir, &pins)?;
        pins.mark_installed(dir)?;
    }
    Ok(dir.join("node_modules/.bin"))
}

/// As [`install_pinned`], with what npm calls the latest release of each, and says which that is.
fn install_newest(dir: &Path) -> Result<PathBuf> {
    let latest: Map<_, _> = AGENTS.iter().map(|it| (it.to_string(), "latest".into())).collect();
    let manifest = json!({ "private": true, "dependencies": latest }).to_string().into_bytes();
    install(dir, &Pins::new(vec![("package.json", manifest)]))?;
    for package in AGENTS {
        println!("contract: {package} {}", version(dir, package)?);
    }
    Ok(dir.join("node_modules/.bin"))
}

/// Empties `dir`, and installs there what `pins` ask of npm.
fn install(dir: &Path, pins: &Pins) -> Result<()> {
    println!("contract: installing the agents into {}", dir.display());
    pins.reset(dir)?;
    // opencode's script runs opencode, which would otherwise write to the user's home.
    let npm = || {
        let mut npm = command("npm");
        for kind in ["CACHE", "CONFIG", "DATA", "STATE"] {
            npm.env(format!("XDG_{kind}_HOME"), dir.join("home"));
        }
        // It would warn that the Node.js which runs npm is too old for pi.
        npm.current_dir(dir).arg("--loglevel=error");
        npm
    };
    // `npm ci` would refuse a lock file that lacks the packages of any other system.
    stdout(npm().args(["install", "--ignore-scripts", "--no-audit", "--no-fund"]))
        .context("the contract tests need npm, and Node.js 20.6 or later")?;
    stdout(npm().args(["rebuild", "--ignore-scripts=false"]).args(NATIVE_PACKAGES)).map(drop)
}

/// The version of `package` that is installed in `dir`.
fn version(dir: &Path, package: &str) -> Result<String> {
    let manifest = fs::read(dir.join("node_modules").join(package).join("package.json"));
    let manifest = manifest.with_context(|| format!("npm did not install `{package}`"))?;
    let manifest: Value = serde_json::from_slice(&manifest)?;
    Ok(manifest["version"].as_str().unwrap_or_default().to_owned())
}

/// How many tests passed, if `line` is the summary of a test binary.
fn passes(line: &str) -> usize {
    let count = line.strip_prefix("test result: ok. ").and_then(|rest| rest.split(' ').next());
    count.and_then(|count| count.parse().ok()).unwrap_or(0)
}

/// Whether `line` comes from a test binary that has none of the chosen tests.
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
