//! `cargo xtask upgrade-test`: this build finishes what the last release left at any stage.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};

use crate::workspace::{command, executable, root, stdout};

/// The commit of version 0.1.0.
const RELEASE: &str = "b7df3b95bf29c5d8d236e643cd3088273601eb19";

/// `binary` is a build of the release with failpoints. Without it, one is made.
pub(crate) fn run(binary: Option<&str>) -> Result<()> {
    let binary = match binary {
        Some(path) => Path::new(path).canonicalize().with_context(|| format!("no file {path}"))?,
        None => build_release()?,
    };
    // With `--test` or `-p` cargo would pick other features, and compile much a second time.
    let mut tests = command("cargo");
    tests.args(["test", "--quiet", "--tests", "--", "--ignored", "--show-output"]);
    tests.arg("promises::takeover::").env("RALPH_RELEASED_BINARY", binary);
    let tests = tests.stderr(Stdio::inherit()).output()?;

    let output = String::from_utf8_lossy(&tests.stdout);
    ensure!(tests.status.success(), "{output}\nthe upgrade tests failed");
    let is_result = |line: &&str| line.starts_with("---- ") || line.starts_with("took over");
    let results: Vec<_> = output.lines().filter(is_result).collect();
    ensure!(!results.is_empty(), "no upgrade test ran");
    println!("{}", results.join("\n"));
    Ok(())
}

fn build_release() -> Result<PathBuf> {
    let dir = root().join("target/released").join(RELEASE);
    println!("building {RELEASE} in {}", dir.display());
    fs::create_dir_all(&dir)?;
    let archive = dir.join("source.tar");
    stdout(command("git").args(["archive", RELEASE, "--output"]).arg(&archive))
        .context("this needs the project's history, which a shallow clone lacks")?;
    stdout(command("tar").arg("-xf").arg(&archive).arg("-C").arg(&dir))?;
    fs::remove_file(archive)?;
    executable(&[
        "build",
        "--locked",
        "--bin=radioactive_ralph",
        "--features=ralph-orch/failpoints",
        &format!("--manifest-path={}", dir.join("crates/cli/Cargo.toml").display()),
        &format!("--target-dir={}", dir.join("target").display()),
    ])
}
