//! Programs that are pinned and installed from conda-forge.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::workspace::{command, stdout};

/// What the `contract::tools` tests run.
const CONTRACT: Conda<'_> = Conda {
    pins: &[
        "gh=2.102.0",
        "git-lfs=3.7.1",
        "go-nocgo=1.26.3",
        "openssh=10.5p1",
        "pip=26.2.1",
        "poetry=2.5.1",
        "python=3.13.16",
        "setuptools=84.0.0",
        "uv=0.12.21",
    ],
    programs: &["gh", "git-lfs", "go", "poetry", "python3", "ssh", "sshd", "uv", "uvx"],
    options: &[],
};

/// Makes `dir` hold the contract tests' programs, and returns the directory that they are in.
pub(crate) fn install(dir: &Path) -> Result<PathBuf> {
    CONTRACT.install(dir)
}

/// Some packages, the programs that they must give, and further options for micromamba.
pub(crate) struct Conda<'a> {
    pub pins: &'a [&'a str],
    pub programs: &'a [&'a str],
    pub options: &'a [&'a str],
}

impl Conda<'_> {
    /// Makes `dir` hold the packages, and returns the directory of their programs.
    pub fn install(&self, dir: &Path) -> Result<PathBuf> {
        let (bin, stamp, pins) = (dir.join("env/bin"), dir.join("installed"), self.pins.join("\n"));
        let missing = || self.programs.iter().copied().find(|name| !bin.join(name).is_file());

        if fs::read_to_string(&stamp).ok().as_ref() != Some(&pins) || missing().is_some() {
            println!("installing {} into {}", self.programs.join(", "), dir.display());
            if dir.exists() {
                fs::remove_dir_all(dir)?;
            }
            // Its cache and its list of environments would otherwise go in the user's home.
            let home = dir.join("home");
            fs::create_dir_all(&home)?;
            let mut create = command("micromamba");
            create.env("HOME", &home).env("MAMBA_ROOT_PREFIX", &home);
            create.args(["create", "--yes", "--quiet", "--override-channels"]);
            create.arg("--channel=conda-forge").args(self.options);
            stdout(create.arg("--prefix").arg(dir.join("env")).args(self.pins))
                .context("this needs micromamba, and conda-forge within its reach")?;
            fs::remove_dir_all(home)?;
            fs::write(&stamp, pins)?;
        }
        let missing = missing();
        ensure!(missing.is_none(), "micromamba did not install `{}`", missing.unwrap_or_default());
        Ok(bin)
    }
}
