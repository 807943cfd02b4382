//! Finding a repository, and the state that clones of a [`Repo`] share.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ralph_model::Environment;

use crate::batch::BatchProcess;
use crate::command::{Git, MAX_OUTPUT_BYTES, Program, path_from};
use crate::disk::{self, blocking};
use crate::error::{GitError, IoContext, Result};
use crate::identity::CommitConfigCache;
use crate::object::ObjectStore;
use crate::os;

/// In an agent's repository, a file that names the user's git directory. Through it, a command that
/// is run in a worktree finds its project.
pub(crate) const PROJECT_LINK: &str = "ralph-project";

/// A checkout of the user's. Clones are cheap, and share their long-lived git processes.
#[derive(Clone)]
pub struct Repo(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub program: Arc<Program>,
    root: PathBuf,
    pub git_dir: PathBuf,
    common_dir: PathBuf,
    /// Whether refs are stored in the reftable format, not as files.
    pub has_reftable: bool,
    pub store: ObjectStore,
    pub ref_writer: BatchProcess,
    pub commit_config: CommitConfigCache,
}

impl Repo {
    /// The checkout that `dir` lies in, or `None` outside git.
    ///
    /// Git is found on `env`'s PATH and runs with `env`, less `GIT_DIR` and its like.
    pub async fn discover(dir: &Path, env: &Environment) -> Result<Option<Self>> {
        let (start, env) = (dir.to_owned(), env.clone());
        let program = blocking(move || {
            let start = start.canonicalize().with_path(&start)?;
            let is_inside = start.ancestors().any(has_dot_git);
            is_inside.then(|| Program::find(&env)).transpose()
        });
        let Some(program) = program.await? else { return Ok(None) };
        let git = Git::new(&program, dir, "rev-parse --show-toplevel --absolute-git-dir");
        let output = git.output(MAX_OUTPUT_BYTES).await?;
        if output.stderr_contains("not a git repository (or any") {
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
        let read = |name| disk::read_small_file(&git_dir.join(name));
        let link = read("commondir").or_else(|| read(PROJECT_LINK)).unwrap_or_default();
        let common_dir = git_dir.join(path_from(&link)).canonicalize().with_path(&git_dir)?;
        Ok(Self(Arc::new(Shared {
            has_reftable: common_dir.join("reftable").is_dir(),
            program,
            root,
            git_dir,
            common_dir,
            store: ObjectStore::default(),
            ref_writer: BatchProcess::default(),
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

    /// A git command on this checkout. `GIT_DIR` is set, so git never searches for a repository.
    pub(crate) fn git(&self, command_line: &'static str) -> Git {
        let git = Git::new(&self.0.program, self.root(), command_line);
        git.env("GIT_DIR", &self.0.git_dir).work_tree(self.root())
    }
}

/// Git ignores an empty `.git` directory, such as the mount point that a sandbox leaves behind.
fn has_dot_git(dir: &Path) -> bool {
    let dot_git = dir.join(".git");
    dot_git.is_file() || disk::exists(&dot_git.join("HEAD"))
}

impl fmt::Debug for Repo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Repo").field(&self.root()).finish()
    }
}
