//! Asking git what it ignores.

use std::path::{Path, PathBuf};

use crate::command::{Git, fields, path_from, push_record};
use crate::error::Result;
use crate::helper::{Answer, Helper};

/// For each path git prints a rule's file, line and pattern, and the path.
const FIELDS_PER_PATH: usize = 4;

/// The ignore rules of one directory. Git reads each file of rules once, so this must not outlive
/// a change to one.
#[derive(Default)]
pub(crate) struct Rules(Helper);

impl Rules {
    /// For each path, whether a rule ignores it, tracked or not. None may lie beyond a link.
    pub async fn matches(
        &self,
        git: impl FnOnce(&'static str) -> Git,
        paths: &[&Path],
    ) -> Result<Vec<bool>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        // This command refuses literal pathspecs. After `./`, a leading colon means nothing to it.
        let start = || {
            git("check-ignore --no-index --verbose --non-matching -z --stdin")
                .env("GIT_LITERAL_PATHSPECS", "0")
        };
        let mut request = Vec::new();
        paths.iter().for_each(|path| push_record(&mut request, "./", path));
        let reply =
            self.0.request(start, request, Answer::Fields(paths.len() * FIELDS_PER_PATH)).await?;
        let patterns = fields(&reply).skip(2).step_by(FIELDS_PER_PATH);
        Ok(patterns.map(|pattern| pattern.first().is_some_and(|&first| first != b'!')).collect())
    }
}

/// The ignored files that are there, with a directory standing for all that is in it.
pub(crate) async fn list_ignored(git: impl FnOnce(&'static str) -> Git) -> Result<Vec<PathBuf>> {
    let listed = git("ls-files --others --ignored --exclude-standard --directory -z").run().await?;
    let mut paths: Vec<PathBuf> = fields(&listed).map(plain_path).collect();
    paths.sort();
    paths.dedup_by(|path, parent| path.starts_with(parent));
    Ok(paths)
}

/// A path without the slash by which git marks a directory.
pub(crate) fn plain_path(bytes: &[u8]) -> PathBuf {
    path_from(bytes.strip_suffix(b"/").unwrap_or(bytes))
}
