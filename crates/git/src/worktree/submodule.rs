//! Submodules, filled from the user's own copies.
//!
//! Each gets a throwaway repository that borrows the objects of the user's, so that no network is
//! needed and the user's configuration, refs and checkout stay as they are.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::pin::Pin;

use ralph_model::Oid;

use super::old_entry::digest;
use super::work_dir::{LockedWorkDir, Owner};
use super::working_copy::WorkingCopy;
use crate::command::line;
use crate::disk;
use crate::error::{IoContext, Result};
use crate::object::parse_oid;

/// Submodules nest, and a recursive future needs a named type.
type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = Result<T>> + Send + 'a>>;

/// The submodules that moved to another commit, and a message for each change that cannot land.
type SubmoduleChanges = (Vec<(PathBuf, Oid)>, Vec<String>);

/// The working copies of the submodules that the user has a repository for, by path.
#[derive(Default)]
pub(super) struct Submodules(BTreeMap<PathBuf, WorkingCopy>);

impl Submodules {
    /// Fills each at its commit. One that the user does not have at that commit is left empty.
    pub fn checkout<'a>(
        &'a mut self,
        work_dir: &'a LockedWorkDir,
        tree: &'a Oid,
        wanted: BTreeMap<PathBuf, Oid>,
    ) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            self.0.retain(|path, _| wanted.contains_key(path));
            for (path, commit) in wanted {
                if let Some(working_copy) = self.find(work_dir, tree, &path, &commit).await? {
                    let tree = working_copy.work_dir.repo.tree_of(&commit).await?;
                    let inner = working_copy.checkout(&tree).await?;
                    inner.blocking(move |inner| write_repository(inner, &commit)).await?;
                } else {
                    let dir = work_dir.root.join(path);
                    work_dir
                        .blocking(move |_| disk::remove(&dir).and_then(|()| disk::make_dir(&dir)))
                        .await?;
                }
            }
            Ok(())
        })
    }

    /// A submodule has moved only if its files are exactly a commit that the user's copy has.
    pub fn snapshot<'a>(
        &'a mut self,
        work_dir: &'a LockedWorkDir,
        tree: &'a Oid,
        present: BTreeMap<PathBuf, Oid>,
    ) -> BoxFuture<'a, SubmoduleChanges> {
        Box::pin(async move {
            let (mut moved, mut warnings) = SubmoduleChanges::default();
            for (path, commit) in present {
                let dir = work_dir.root.join(&path);
                let inspect = work_dir.blocking(move |_| {
                    let head = disk::read_small_file(&dir.join(".git/HEAD"));
                    Ok((
                        head.and_then(|it| parse_oid(&line(&it))),
                        disk::children(&dir).count() == 0,
                    ))
                });
                let (claimed, is_empty) = inspect.await?;
                if is_empty {
                    continue;
                }
                let lost = format!("Changes inside the submodule {path:?} do not land");
                let Some(working_copy) = self.find(work_dir, tree, &path, &commit).await? else {
                    warnings.push(format!("{lost}: your checkout has no copy of it."));
                    continue;
                };
                let repo = working_copy.work_dir.repo.clone();
                let claimed = match claimed {
                    Some(claimed) => repo.resolve(&claimed).await?,
                    None => None,
                };
                let now = claimed.unwrap_or_else(|| commit.clone());
                // Another commit may track what looks like litter.
                let is_moved = now != commit;
                let snapshot = working_copy.snapshot(Some(&commit), Some(&|_| is_moved)).await?;
                if repo.tree_of(&now).await? != snapshot.tree {
                    let kept = snapshot.tree;
                    warnings.push(format!(
                        "{lost}; for now your copy of it holds them as the tree {kept}."
                    ));
                } else if is_moved {
                    moved.push((path.clone(), now));
                }
                warnings.extend(snapshot.warnings.iter().map(|it| format!("In {path:?}: {it}")));
            }
            Ok((moved, warnings))
        })
    }

    /// Those in which a tracked file has been changed or removed.
    pub fn edited(&mut self) -> BoxFuture<'_, Vec<PathBuf>> {
        Box::pin(async move {
            let mut edited = Vec::new();
            for (path, working_copy) in &mut self.0 {
                if !working_copy.edited(None).await?.is_empty() {
                    edited.push(path.clone());
                }
            }
            Ok(edited)
        })
    }

    /// The working copy at `path`, backed by one of the user's repositories that has `commit`.
    async fn find(
        &mut self,
        work_dir: &LockedWorkDir,
        tree: &Oid,
        path: &Path,
        commit: &Oid,
    ) -> Result<Option<&mut WorkingCopy>> {
        if let Some(working_copy) = self.0.get(path)
            && working_copy.work_dir.repo.resolve(commit).await?.is_some()
        {
            return Ok(self.0.get_mut(path));
        }
        self.0.remove(path);
        let Some(repo) = work_dir.repo.submodule_repo(tree, path, commit).await? else {
            return Ok(None);
        };
        let index = work_dir.index.with_file_name("modules").join(digest(path)).join("index");
        let working_copy = WorkingCopy::new(&repo, &work_dir.root.join(path), &index, Owner::Ralph);
        Ok(Some(self.0.entry(path.to_owned()).or_insert(working_copy)))
    }
}

/// Gives the agent's git a repository of its own in the submodule, at `commit`.
fn write_repository(work_dir: &LockedWorkDir, commit: &Oid) -> Result<()> {
    let (dir, source) = (work_dir.root.join(".git"), work_dir.repo.common_dir());
    disk::remove(&dir)?;
    disk::make_dir(&dir.join("objects/info"))?;
    disk::make_dir(&dir.join("refs"))?;
    let objects = source.join("objects");
    disk::write_small_file(
        &dir.join("objects/info/alternates"),
        objects.as_os_str().as_encoded_bytes(),
    )?;
    let format = if commit.len() == 64 { "sha256" } else { "sha1" };
    let config =
        format!("[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = {format}");
    disk::write_small_file(&dir.join("config"), config.as_bytes())?;
    let shallow = source.join("shallow");
    if shallow.is_file() {
        std::fs::copy(&shallow, dir.join("shallow")).with_path(&shallow)?;
    }
    disk::copy_index(&work_dir.index, &dir.join("index"))?;
    disk::write_small_file(&dir.join("HEAD"), commit.as_bytes())
}
