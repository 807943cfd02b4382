//! Reading the user's own checkout, without touching its index.

use std::path::{Path, PathBuf};

use ralph_model::Oid;

use crate::command::{fields, path_from};
use crate::diff::MAX_PATHS_PER_CALL;
use crate::disk::blocking;
use crate::error::{IoContext, Result};
use crate::ignore::{IgnoreRules, list_ignored, plain_path};
use crate::repo::Repo;
use crate::tree::valid_components;
use crate::worktree::{Owner, WorkingCopy};

/// How the user's files differ from HEAD. Paths are relative to the root.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Status {
    /// Tracked files that are edited, deleted or staged.
    pub modified: Vec<PathBuf>,
    /// Every file that is neither tracked nor ignored.
    pub untracked: Vec<PathBuf>,
    /// What is ignored, with a directory standing for all that is in it.
    pub ignored: Vec<PathBuf>,
}

impl Repo {
    /// What the user has not committed.
    pub async fn status(&self) -> Result<Status> {
        let git = self.git("status --porcelain -z --no-renames --untracked-files=all");
        let (listed, ignored) = tokio::try_join!(git.run(), list_ignored(|args| self.git(args)))?;
        let mut status = Status { ignored, ..Status::default() };
        for (code, path) in status_records(&listed) {
            if code == b"??" { status.untracked.push(path) } else { status.modified.push(path) }
        }
        Ok(status)
    }

    /// Those of `paths` that git ignores and does not track. They need not exist.
    pub async fn ignored(&self, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let (root, paths) = (self.root().to_owned(), paths.to_vec());
        let queries = blocking(move || {
            let query = |path: PathBuf| Some((to_git_path(&root, &path)?, path));
            Ok(paths.into_iter().filter_map(query).collect::<Vec<_>>())
        })
        .await?;
        let (rules, mut ignored) = (IgnoreRules::default(), Vec::new());
        for queries in queries.chunks(MAX_PATHS_PER_CALL) {
            let git_paths: Vec<&Path> =
                queries.iter().map(|(git_path, _)| git_path.as_path()).collect();
            let matches = rules.matches(|args| self.git(args), &git_paths).await?;
            if !matches.contains(&true) {
                continue;
            }
            let tracked = self.git("ls-files -z --").args(&git_paths).run().await?;
            let tracked: Vec<_> = fields(&tracked).map(path_from).collect();
            for ((git_path, path), is_match) in queries.iter().zip(matches) {
                if is_match && !tracked.iter().any(|file| file.starts_with(git_path)) {
                    ignored.push(path.clone());
                }
            }
        }
        Ok(ignored)
    }

    /// The tree of the user's files as they are, through an index of our own. A submodule stays
    /// at the commit that HEAD named when `scratch_index` was first used.
    pub async fn snapshot_checkout(&self, scratch_index: &Path) -> Result<Oid> {
        let index = std::path::absolute(scratch_index).with_path(scratch_index)?;
        let head = self.resolve("HEAD").await?;
        let mut files = WorkingCopy::new(self, self.root(), &index, Owner::User);
        Ok(files.snapshot(head.as_ref(), None).await?.tree)
    }
}

/// The two-letter code and the path of each record of `git status --porcelain -z --no-renames`.
pub(crate) fn status_records(listed: &[u8]) -> impl Iterator<Item = (&[u8], PathBuf)> {
    fields(listed).filter_map(|record| Some((record.get(..2)?, plain_path(record.get(3..)?))))
}

/// `path` relative to the root, cut at the first symlink, which git does not follow. `None` if it
/// is outside the project.
fn to_git_path(root: &Path, path: &Path) -> Option<PathBuf> {
    let mut seen = PathBuf::new();
    for name in valid_components(path.strip_prefix(root).unwrap_or(path))? {
        seen.push(name);
        if root.join(&seen).is_symlink() {
            return Some(seen);
        }
    }
    seen.file_name()?;
    // A trailing slash says that it is a directory, even one that does not exist yet.
    Some(if path.as_os_str().as_encoded_bytes().ends_with(b"/") { seen.join("") } else { seen })
}
