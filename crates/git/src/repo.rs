//! Finding a repository, and the processes that its clones share.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ralph_model::Environment;

use crate::command::{Git, OUTPUT_LIMIT, Program, path_from};
use crate::disk::{self, blocking};
use crate::error::{At, GitError, Result};
use crate::helper::Helper;
use crate::identity::CommitConfigCache;
use crate::object::Store;
use crate::os;

/// A checkout of the user's. Clones are cheap, and share their long-lived git processes.
#[derive(Clone)]
pub struct Repo(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub program: Arc<Program>,
    root: PathBuf,
    pub git_dir: PathBuf,
    common_dir: PathBuf,
    /// Refs are in a database, not in files.
    pub has_reftable: bool,
    pub store: Store,
    pub ref_writer: Helper,
    pub commit_config: CommitConfigCache,
}

impl Repo {
    /// The checkout that `dir` lies in, or `None` outside git.
    ///
    /// Git is found on `env`'s PATH and runs with `env`, less `GIT_DIR` and its like.
    pub async fn discover(dir: &Path, env: &Environment) -> Result<Option<Self>> {
        let (start, env) = (dir.to_owned(), env.clone());
        let program = blocking(move || {
            let start = start.canonicalize().at(&start)?;
            let is_inside = start.ancestors().any(has_dot_git);
            is_inside.then(|| Program::find(&env)).transpose()
        });
        let Some(program) = program.await? else { return Ok(None) };
        let git = Git::new(&program, dir, "rev-parse --show-toplevel --absolute-git-dir");
        let output = git.output(OUTPUT_LIMIT).await?;
        if output.says("not a git repository (or any") {
            return Ok(None);
        }
        let paths = output.success()?;
        let paths = paths.strip_suffix(b"\n").unwrap_or(&paths);
        let Some(split) = os::end_of_first_path(paths) else {
            return Err(GitError::Refused(format!("{} is in no checkout", dir.display())));
        };
        let (root, git_dir) = (path_from(&paths[..split]), path_from(&paths[split + 1..]));
        blocking(move || Self::at(program, root, git_dir).map(Some)).await
    }

    /// The repository in `git_dir`. Blocks.
    pub(crate) fn at(program: Arc<Program>, root: PathBuf, git_dir: PathBuf) -> Result<Self> {
        let link = disk::read_note(&git_dir.join("commondir")).unwrap_or_default();
        let common_dir = git_dir.join(path_from(&link)).canonicalize().at(&git_dir)?;
        Ok(Self(Arc::new(Shared {
            has_reftable: common_dir.join("reftable").is_dir(),
            program,
            root,
            git_dir,
            common_dir,
            store: Store::default(),
            ref_writer: Helper::default(),
            commit_config: CommitConfigCache::default(),
        })))
    }

    /// The top directory of this checkout.
    pub fn root(&self) -> &Path {
        &self.0.root
    }

    /// The top directory of the main checkout, or a bare repository's own directory.
    pub fn main_root(&self) -> &Path {
        let common_dir = self.common_dir();
        match common_dir.parent() {
            _ if self.0.git_dir == common_dir => self.root(),
            Some(parent) if common_dir.ends_with(".git") => parent,
            _ => common_dir,
        }
    }

    /// The git directory that all the repository's checkouts share.
    pub fn common_dir(&self) -> &Path {
        &self.0.common_dir
    }

    /// Fails, naming the version needed, if this git is too old for worktrees and landing.
    pub async fn require_version(&self) -> Result<()> {
        crate::version::require(self.git("version")).await.map(drop)
    }

    /// A call of git on this checkout, which never searches for its repository.
    pub(crate) fn git(&self, words: &'static str) -> Git {
        let git = Git::new(&self.0.program, self.root(), words);
        git.env("GIT_DIR", &self.0.git_dir).work_tree(self.root())
    }
}

/// An empty `.git` directory, such as a sandbox leaves where it mounted one, is nothing to git.
fn has_dot_git(dir: &Path) -> bool {
    let dot_git = dir.join(".git");
    dot_git.is_file() || disk::exists(&dot_git.join("HEAD"))
}

impl fmt::Debug for Repo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Repo").field(&self.root()).finish()
    }
}
