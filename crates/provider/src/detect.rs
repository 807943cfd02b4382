//! Finding a program as a shell would.

use std::path::{Path, PathBuf};

use ralph_model::{Environment, search_path};

/// The first executable `name` on `PATH`. Relative entries are skipped, since an agent starts
/// in another directory than the user's.
pub fn on_path(name: &str, env: &Environment) -> Option<PathBuf> {
    which::which_in_global(name, search_path::absolute(env)).ok()?.next()
}

/// The file that a binding's `binary` names, or what is wrong with it.
pub(crate) fn find(binary: &str, env: &Environment, root: &Path) -> Result<PathBuf, String> {
    if !binary.contains('/') {
        return on_path(binary, env).ok_or_else(|| format!("`{binary}` is not on PATH"));
    }
    let path = match (binary.strip_prefix("~/"), env.get("HOME")) {
        (Some(rest), Some(home)) => Path::new(home).join(rest),
        _ => root.join(binary),
    };
    if which::which(&path).is_ok() {
        return Ok(path);
    }
    let flaw = if path.exists() { "is not an executable file" } else { "does not exist" };
    Err(format!("`{}` {flaw}", path.display()))
}
