//! Reading the user's own checkout, without touching its index.

use std::path::{Path, PathBuf};

use ralph_model::Oid;

use crate::command::{fields, path_from};
use crate::diff::PATHS_PER_CALL;
use crate::disk::blocking;
use crate::error::{At, Result};
use crate::ignore::{Rules, list_ignored, plain_path};
use crate::repo::Repo;
use crate::tree::names_in;
use crate::worktree::{Files, Owner};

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
        let (listed, ignored) = tokio::try_join!(git.run(), list_ignored(|words| self.git(words)))?;
        let mut status = Status { ignored, ..Status::default() };
        for (code, path) in status_records(&listed) {
            if code == b"??" { status.untracked.push(path) } else { status.modified.push(path) }
        }
        Ok(status)
    }

    /// Those of `paths` that git ignores and does not track. They need not exist.
    pub async fn ignored(&self, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let (root, paths) = (self.root().to_owned(), paths.to_vec());
        let questions = blocking(move || {
            let question = |path: PathBuf| Some((as_git_sees(&root, &path)?, path));
            Ok(paths.into_iter().filter_map(question).collect::<Vec<_>>())
        })
        .await?;
        let (rules, mut ignored) = (Rules::default(), Vec::new());
        for questions in questions.chunks(PATHS_PER_CALL) {
            let asked: Vec<&Path> = questions.iter().map(|(asked, _)| asked.as_path()).collect();
            let matches = rules.matches(|words| self.git(words), &asked).await?;
            if !matches.contains(&true) {
                continue;
            }
            let tracked = self.git("ls-files -z --").args(&asked).run().await?;
            let tracked: Vec<_> = fields(&tracked).map(path_from).collect();
            for ((asked, path), is_match) in questions.iter().zip(matches) {
                if is_match && !tracked.iter().any(|file| file.starts_with(asked)) {
                    ignored.push(path.clone());
                }
            }
        }
        Ok(ignored)
    }

    /// The tree of the user's files as they are, through an index of our own. A submodule stays
    /// at the commit that HEAD named when `scratch_index` was first used.
    pub async fn snapshot_checkout(&self, scratch_index: &Path) -> Result<Oid> {
        let index = std::path::absolute(scratch_index).at(scratch_index)?;
        let head = self.resolve("HEAD").await?;
        let mut files = Files::new(self, self.root(), &index, Owner::User);
        Ok(files.capture(head.as_ref()).await?.tree)
    }
}

/// The two-letter code and the path of each record of `git status --porcelain -z --no-renames`.
pub(crate) fn status_records(listed: &[u8]) -> impl Iterator<Item = (&[u8], PathBuf)> {
    fields(listed).filter_map(|record| Some((record.get(..2)?, plain_path(record.get(3..)?))))
}

/// `path` from the root, up to the first link on its way; `None` if it is not in the project.
fn as_git_sees(root: &Path, path: &Path) -> Option<PathBuf> {
    let mut seen = PathBuf::new();
    for name in names_in(path.strip_prefix(root).unwrap_or(path))? {
        seen.push(name);
        if root.join(&seen).is_symlink() {
            return Some(seen);
        }
    }
    seen.file_name()?;
    // A trailing slash says that it is a directory, even one that does not exist yet.
    Some(if path.as_os_str().as_encoded_bytes().ends_with(b"/") { seen.join("") } else { seen })
}
