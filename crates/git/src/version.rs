//! Which git is installed, and whether it is new enough.

use std::path::{Path, PathBuf};

use ralph_model::Environment;

use crate::command::{Git, Program, line};
use crate::{GitError, Result};

/// The first version with `merge-tree --write-tree`.
const MIN_VERSION: (u32, u32) = (2, 38);

/// The git on `env`'s PATH, with its version. Fails if there is none, or it is too old.
pub async fn find_git(dir: &Path, env: &Environment) -> Result<(PathBuf, String)> {
    let program = Program::find(env)?;
    let version = require(Git::new(&program, dir, "version")).await?;
    Ok((program.path.clone(), version))
}

/// The version that `git version` gives, unless it is too old.
pub(crate) async fn require(git_version: Git) -> Result<String> {
    let version = line(&git_version.run().await?).trim_start_matches("git version ").to_owned();
    let mut numbers = version.split(['.', ' ']).map_while(|number| number.parse().ok());
    match numbers.next().zip(numbers.next()) {
        Some(found) if found < MIN_VERSION => Err(GitError::TooOld(version)),
        _ => Ok(version),
    }
}
