//! Asking git what it ignores.

use std::path::{Path, PathBuf};

use crate::batch::{BatchProcess, Framing};
use crate::command::{Git, fields, path_from, push_record};
use crate::error::Result;

/// For each path git prints a rule's file, line and pattern, and the path.
const FIELDS_PER_PATH: usize = 4;

/// A running `git check-ignore`. It reads each ignore file only once, so it must be replaced when
/// one changes.
#[derive(Default)]
pub(crate) struct IgnoreRules(BatchProcess);

impl IgnoreRules {
    /// For each path, tracked or not, whether a rule ignores it. No path may pass through a
    /// symlink.
    pub async fn matches(
        &self,
        git: impl FnOnce(&'static str) -> Git,
        paths: &[&Path],
    ) -> Result<Vec<bool>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        // `check-ignore` rejects literal pathspecs. The `./` prefix keeps it from reading a leading
        // colon as pathspec magic.
        let start = || {
            git("check-ignore --no-index --verbose --non-matching -z --stdin")
                .env("GIT_LITERAL_PATHSPECS", "0")
        };
        let mut request = Vec::new();
        paths.iter().for_each(|path| push_record(&mut request, "./", path));
        let response =
            self.0.request(start, request, Framing::Fields(paths.len() * FIELDS_PER_PATH)).await?;
        let patterns = fields(&response).skip(2).step_by(FIELDS_PER_PATH);
        Ok(patterns.map(|pattern| pattern.first().is_some_and(|&first| first != b'!')).collect())
    }
}

/// The ignored files that exist. A wholly ignored directory is listed in place of its contents.
pub(crate) async fn list_ignored(git: impl FnOnce(&'static str) -> Git) -> Result<Vec<PathBuf>> {
    let listed = git("ls-files --others --ignored --exclude-standard --directory -z").run().await?;
    let mut paths: Vec<PathBuf> = fields(&listed).map(plain_path).collect();
    paths.sort();
    paths.dedup_by(|path, parent| path.starts_with(parent));
    Ok(paths)
}

/// Strips the trailing slash that git prints after a directory.
pub(crate) fn plain_path(bytes: &[u8]) -> PathBuf {
    path_from(bytes.strip_suffix(b"/").unwrap_or(bytes))
}
