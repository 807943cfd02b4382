//! Finding a program as a shell would.

use std::path::{Path, PathBuf};

use ralph_model::{Environment, search_path};

/// The first executable `name` on `PATH`. Relative entries are skipped, since an agent starts
/// in another directory than the user's.
pub fn on_path(name: &str, env: &Environment) -> Option<PathBuf> {
    which::which_in_global(name, search_path::absolute(env)).ok()?.next()
}

/// Why a binding's `binary` cannot be run.
#[derive(Debug, thiserror::Error)]
pub(crate) enum FindError {
    #[error("`{0}` is not on PATH")]
    NotOnPath(String),
    #[error("`{}` does not exist", .0.display())]
    Missing(PathBuf),
    #[error("`{}` is not an executable file", .0.display())]
    NotExecutable(PathBuf),
}

/// The file that a binding's `binary` names.
pub(crate) fn find(binary: &str, env: &Environment, root: &Path) -> Result<PathBuf, FindError> {
    if !binary.contains('/') {
        return on_path(binary, env).ok_or_else(|| FindError::NotOnPath(binary.to_owned()));
    }
    let path = match (binary.strip_prefix("~/"), env.get("HOME")) {
        (Some(rest), Some(home)) => Path::new(home).join(rest),
        _ => root.join(binary),
    };
    if which::which(&path).is_ok() {
        return Ok(path);
    }
    Err(if path.exists() { FindError::NotExecutable(path) } else { FindError::Missing(path) })
}
