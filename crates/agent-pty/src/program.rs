//! Finding the file to run.

use std::path::{Path, PathBuf};

use ralph_model::Environment;

/// Used when the environment has no `PATH`.
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// The file that a shell in `cwd` would run for `program`.
pub(crate) fn find_program(program: &Path, env: &Environment, cwd: &Path) -> Option<PathBuf> {
    if program.as_os_str().as_encoded_bytes().contains(&b'/') {
        return Some(cwd.join(program)).filter(|path| path.exists());
    }
    which::which_in(program, Some(env.get("PATH").unwrap_or(DEFAULT_PATH)), cwd).ok()
}
