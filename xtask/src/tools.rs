//! The programs that the `contract::tools` tests run, pinned and installed from conda-forge.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::workspace::{command, stdout};

const PINS: [&str; 5] =
    ["gh=2.102.0", "git-lfs=3.7.1", "python=3.13.16", "setuptools=84.0.0", "uv=0.12.21"];
const PROGRAMS: [&str; 4] = ["gh", "git-lfs", "python3", "uv"];

/// Makes `dir` hold the pinned programs, and returns the directory that they are in.
pub(crate) fn install(dir: &Path) -> Result<PathBuf> {
    let (bin, stamp, pins) = (dir.join("env/bin"), dir.join("installed"), PINS.join("\n"));
    let missing = || PROGRAMS.into_iter().find(|name| !bin.join(name).is_file());

    if fs::read_to_string(&stamp).ok().as_ref() != Some(&pins) || missing().is_some() {
        println!("contract: installing {} into {}", PROGRAMS.join(", "), dir.display());
        if dir.exists() {
            fs::remove_dir_all(dir)?;
        }
        // Its cache and its list of environments would otherwise settle in the user's home.
        let home = dir.join("home");
        fs::create_dir_all(&home)?;
        let mut create = command("micromamba");
        create.env("HOME", &home).env("MAMBA_ROOT_PREFIX", &home);
        create.args(["create", "--yes", "--quiet", "--override-channels", "--channel=conda-forge"]);
        stdout(create.arg("--prefix").arg(dir.join("env")).args(PINS))
            .context("the contract tests need micromamba, and conda-forge within its reach")?;
        fs::remove_dir_all(home)?;
        fs::write(&stamp, pins)?;
    }
    ensure!(missing().is_none(), "micromamba did not install `{}`", missing().unwrap_or_default());
    Ok(bin)
}
