//! Finding a program as a shell would.

use std::path::{Path, PathBuf};

use ralph_model::Environment;

/// The first executable `name` on `PATH`. Relative entries are skipped, since an agent starts
/// in another directory than the user's.
pub fn on_path(name: &str, env: &Environment) -> Option<PathBuf> {
    std::env::split_paths(env.get("PATH")?)
        .filter(|dir| dir.is_absolute())
        .map(|dir| dir.join(name))
        .find(|path| is_executable(path))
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
    if is_executable(&path) {
        return Ok(path);
    }
    let flaw = if path.exists() { "is not an executable file" } else { "does not exist" };
    Err(format!("`{}` {flaw}", path.display()))
}

#[cfg(unix)]
fn is_executable(path: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt;
    path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
}

#[cfg(windows)]
fn is_executable(path: &Path) -> bool {
    path.is_file() || path.with_added_extension("exe").is_file()
}
