//! `cargo xtask cross`: type-checks and lints the code for macOS and Windows, from Linux.
//!
//! The C compiler is a stub, so nothing is linked and nothing runs.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::tools::Conda;
use crate::workspace::{command, root};

const MACOS: &str = "aarch64-apple-darwin";
const WINDOWS: &str = "x86_64-pc-windows-msvc";

/// The tests need ptys and `sh`, so for Windows there is only the program.
const CHECKS: [(&str, &[&str]); 2] =
    [(MACOS, &["--all-targets"]), (WINDOWS, &["--bin", "radioactive_ralph"])];

/// The oldest Rust above our floor for which conda-forge has both standard libraries.
const CONDA_RUST: &str = "1.96.0";

/// Stands in for `ar` and `lib.exe`, whose output cargo wants to see.
const ARCHIVER: &str = r#"#!/bin/sh
for word; do case $word in -out:*) : >"${word#-out:}" ;; *.a) : >"$word" ;; esac; done
"#;

pub(crate) fn run() -> Result<()> {
    let dir = root().join("target/cross");
    let archiver = dir.join("archiver");
    fs::create_dir_all(&dir)?;
    fs::write(&archiver, ARCHIVER)?;
    fs::set_permissions(&archiver, Permissions::from_mode(0o755))?;

    let has_targets = CHECKS.iter().all(|(target, _)| has_library(target));
    let toolchain = if has_targets { None } else { Some(install(&dir.join("rust"))?) };
    for (target, selection) in CHECKS {
        let mut cargo = cargo(toolchain.as_deref(), &dir)?;
        cargo.args(["clippy", "--locked", "--quiet", "--target", target]).args(selection);
        let suffix = target.replace('-', "_");
        cargo.env(format!("CC_{suffix}"), "true").env(format!("AR_{suffix}"), &archiver);
        let status = cargo.args(["--", "--deny", "warnings"]).status()?;
        ensure!(status.success(), "the code does not pass for {target}");
        println!("cross: {target} type-checks with no warning");
    }
    Ok(())
}

/// Whether the user's own Rust can build for `target`, as after `rustup target add`.
fn has_library(target: &str) -> bool {
    let output = command("rustc").args(["--print", "target-libdir", "--target", target]).output();
    output.is_ok_and(|it| Path::new(String::from_utf8_lossy(&it.stdout).trim()).is_dir())
}

fn install(dir: &Path) -> Result<PathBuf> {
    let host = format!("{}-unknown-linux-gnu", std::env::consts::ARCH);
    let libraries = [&host, MACOS, WINDOWS].map(|it| format!("rust-std-{it}={CONDA_RUST}"));
    let rust = format!("rust={CONDA_RUST}");
    let pins: Vec<&str> = libraries.iter().chain([&rust]).map(String::as_str).collect();
    // Its dependencies are a whole C toolchain, and the system's own will do.
    let conda = Conda { pins: &pins, programs: &["cargo", "rustc"], options: &["--no-deps"] };
    conda.install(dir).map_err(|error| {
        error.context(format!("no Rust for them; `rustup target add {MACOS} {WINDOWS}` gives one"))
    })
}

/// The user's cargo, or the one in `bin`, whose builds are kept apart in `dir`.
fn cargo(bin: Option<&Path>, dir: &Path) -> Result<Command> {
    let Some(bin) = bin else { return Ok(command("cargo")) };
    let path = std::env::var_os("PATH").unwrap_or_default();
    let path = std::iter::once(bin.to_owned()).chain(std::env::split_paths(&path));
    // Called by its own path, as `cargo clippy` may prefer rustup's to the one on PATH.
    let mut cargo = command(bin.join("cargo-clippy"));
    cargo.env("PATH", std::env::join_paths(path)?).env("CARGO_TARGET_DIR", dir.join("build"));
    cargo.env("CARGO", bin.join("cargo")).env_remove("LD_LIBRARY_PATH");
    Ok(cargo)
}
