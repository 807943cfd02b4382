//! Finding the user's own copies of a tree's submodules.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ralph_model::Oid;

use crate::command::{MAX_OUTPUT_BYTES, fields, path_from};
use crate::disk::{self, blocking};
use crate::error::Result;
use crate::object::checked_oid;
use crate::repo::Repo;
use crate::tree::valid_components;

/// A submodule that the user has a copy of.
pub struct Submodule {
    /// Relative to the root of the repository that holds it.
    pub path: PathBuf,
    /// The commit that it is to be at.
    pub commit: Oid,
    /// The user's copy, which has that commit.
    pub repo: Repo,
}

impl Repo {
    /// The submodules of a commit or tree, less those that the user lacks at their commit.
    pub async fn submodules(&self, tree: &Oid) -> Result<Vec<Submodule>> {
        let mut found = Vec::new();
        if !self.exists(tree, Path::new(".gitmodules")).await? {
            return Ok(found);
        }
        let declared = self.declared_submodules(tree).await?;
        for (_, path) in &declared {
            let entry = self.entry(tree, path).await?.filter(|it| it.mode.is_commit());
            if let Some(commit) = entry.map(|entry| entry.oid())
                && let Some(repo) = self.find_submodule(&declared, path, &commit).await?
            {
                found.push(Submodule { path: path.clone(), commit, repo });
            }
        }
        Ok(found)
    }

    /// The user's repository for the submodule at `path`, checked out or not, that has `commit`.
    pub(crate) async fn submodule_repo(
        &self,
        tree: &Oid,
        path: &Path,
        commit: &Oid,
    ) -> Result<Option<Self>> {
        self.find_submodule(&self.declared_submodules(tree).await?, path, commit).await
    }

    async fn find_submodule(
        &self,
        declared: &[(PathBuf, PathBuf)],
        path: &Path,
        commit: &Oid,
    ) -> Result<Option<Self>> {
        let name = declared.iter().find(|it| it.1 == path).map(|it| it.0.clone());
        let (repo, path) = (self.clone(), path.to_owned());
        for repo in blocking(move || Ok(repo.submodule_candidates(&path, name))).await? {
            // Skip a repository that git cannot read.
            if repo.resolve(commit).await.is_ok_and(|found| found.is_some()) {
                return Ok(Some(repo));
            }
        }
        Ok(None)
    }

    /// Blocks.
    fn submodule_candidates(&self, path: &Path, name: Option<PathBuf>) -> Vec<Self> {
        let checked_out = [self.root(), self.main_root()].map(|root| {
            let root = root.join(path);
            let contents = disk::read_small_file(&root.join(".git")).unwrap_or_default();
            (root.join(path_from(contents.strip_prefix(b"gitdir: ").unwrap_or(b".git"))), root)
        });
        let stored = name.iter().flat_map(|name| {
            [&self.0.git_dir, self.common_dir()].map(|dir| dir.join("modules").join(name))
        });
        let candidates = checked_out.into_iter().chain(stored.map(|dir| (dir.clone(), dir)));
        let open = |(git_dir, root): (PathBuf, PathBuf)| {
            Self::at(Arc::clone(&self.0.program), root, git_dir.canonicalize().ok()?).ok()
        };
        candidates.filter_map(open).collect()
    }

    /// Each name and path in `tree`'s `.gitmodules`, if both are safe to use as paths.
    async fn declared_submodules(&self, tree: &Oid) -> Result<Vec<(PathBuf, PathBuf)>> {
        let blob = format!("{}:.gitmodules", checked_oid(tree)?);
        let git = self.git("config -z --list --no-includes --blob").arg(blob);
        let listed = git.output(MAX_OUTPUT_BYTES).await?.stdout;
        let declaration = |setting: &[u8]| {
            let (key, value) = setting.split_at(setting.iter().position(|&byte| byte == b'\n')?);
            let name = path_from(key.strip_prefix(b"submodule.")?.strip_suffix(b".path")?);
            let path = path_from(&value[1..]);
            valid_components(&name).and(valid_components(&path))?;
            Some((name, path))
        };
        Ok(fields(&listed).filter_map(declaration).collect())
    }
}
