//! The part of `PATH` in which Ralph looks for the programs that it chooses to run.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::Environment;

/// The absolute entries of `PATH`. A relative one could resolve to a file that an agent wrote.
pub fn absolute_dirs(env: &Environment) -> impl Iterator<Item = PathBuf> {
    std::env::split_paths(env.get("PATH").unwrap_or_default()).filter(|dir| dir.is_absolute())
}

/// [`absolute_dirs`] as a value for `PATH`. Never empty, which would mean the current directory.
pub fn absolute(env: &Environment) -> Option<OsString> {
    std::env::join_paths(absolute_dirs(env)).ok().filter(|path| !path.is_empty())
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn relative_and_empty_entries_are_skipped() {
        let of = |path| absolute(&Environment::from_iter([("PATH", path)]));
        assert_eq!(of(".:/bin::node_modules/.bin:/usr/bin"), Some("/bin:/usr/bin".into()));
        assert_eq!(of(".:"), None);
    }
}
