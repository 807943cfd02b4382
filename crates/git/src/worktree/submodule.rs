//! Submodules, filled from the user's own copies.
//!
//! Each gets a throwaway repository that borrows the objects of the user's, so that no network is
//! needed and the user's configuration, refs and checkout stay as they are.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;

use ralph_model::Oid;

use super::entry::digest;
use super::files::Files;
use super::site::{Owner, Site};
use crate::command::{OUTPUT_LIMIT, fields, line, path_from};
use crate::disk;
use crate::error::{At, Result};
use crate::object::parse_oid;
use crate::repo::Repo;
use crate::tree::names_in;

/// Submodules nest, and a recursive future needs a named type.
type Nested<'a, T> = Pin<Box<dyn Future<Output = Result<T>> + Send + 'a>>;

/// Submodules that are at another commit now, and a sentence on each change that cannot land.
type Findings = (Vec<(PathBuf, Oid)>, Vec<String>);

/// Those that the user has a copy of, by path.
#[derive(Default)]
pub(super) struct Submodules(BTreeMap<PathBuf, Files>);

impl Submodules {
    /// Fills each at its commit. One that the user does not have at that commit is left empty.
    pub fn restore<'a>(
        &'a mut self,
        site: &'a Site,
        tree: &'a Oid,
        wanted: BTreeMap<PathBuf, Oid>,
    ) -> Nested<'a, ()> {
        Box::pin(async move {
            self.0.retain(|path, _| wanted.contains_key(path));
            for (path, commit) in wanted {
                if let Some(files) = self.find(site, tree, &path, &commit).await? {
                    let tree = files.place.repo.tree_of(&commit).await?;
                    let inner = files.restore(&tree).await?;
                    inner.blocking(move |inner| write_repository(inner, &commit)).await?;
                } else {
                    let dir = site.root.join(path);
                    site.blocking(move |_| disk::remove(&dir).and_then(|()| disk::make_dir(&dir)))
                        .await?;
                }
            }
            Ok(())
        })
    }

    /// A submodule has moved only if its files are exactly a commit that the user's copy has.
    pub fn capture<'a>(
        &'a mut self,
        site: &'a Site,
        tree: &'a Oid,
        present: BTreeMap<PathBuf, Oid>,
    ) -> Nested<'a, Findings> {
        Box::pin(async move {
            let (mut moved, mut left_out) = Findings::default();
            for (path, commit) in present {
                let dir = site.root.join(&path);
                let look = site.blocking(move |_| {
                    let head = disk::read_note(&dir.join(".git/HEAD"));
                    Ok((
                        head.and_then(|it| parse_oid(&line(&it))),
                        disk::children(&dir).count() == 0,
                    ))
                });
                let (claimed, is_empty) = look.await?;
                if is_empty {
                    continue;
                }
                let lost = format!("Changes inside the submodule {path:?} do not land");
                let Some(files) = self.find(site, tree, &path, &commit).await? else {
                    left_out.push(format!("{lost}: your checkout has no copy of it."));
                    continue;
                };
                let repo = files.place.repo.clone();
                let snapshot = files.capture(Some(&commit)).await?;
                let claimed = match claimed {
                    Some(claimed) => repo.resolve(&claimed).await?,
                    None => None,
                };
                let now = claimed.unwrap_or_else(|| commit.clone());
                if repo.tree_of(&now).await? != snapshot.tree {
                    let kept = snapshot.tree;
                    left_out.push(format!(
                        "{lost}; for now your copy of it holds them as the tree {kept}."
                    ));
                } else if now != commit {
                    moved.push((path.clone(), now));
                }
                left_out.extend(snapshot.left_out.iter().map(|it| format!("In {path:?}: {it}")));
            }
            Ok((moved, left_out))
        })
    }

    /// The files at `path`, backed by a copy of the user's that has `commit`.
    async fn find(
        &mut self,
        site: &Site,
        tree: &Oid,
        path: &Path,
        commit: &Oid,
    ) -> Result<Option<&mut Files>> {
        if let Some(files) = self.0.get(path)
            && files.place.repo.resolve(commit).await?.is_some()
        {
            return Ok(self.0.get_mut(path));
        }
        self.0.remove(path);
        for repo in copies(site, tree, path).await? {
            // A copy that git cannot read is as good as none.
            if repo.resolve(commit).await.is_ok_and(|found| found.is_some()) {
                let index = site.index.with_file_name("modules").join(digest(path)).join("index");
                let files = Files::new(&repo, &site.root.join(path), &index, Owner::Ralph);
                return Ok(Some(self.0.entry(path.to_owned()).or_insert(files)));
            }
        }
        Ok(None)
    }
}

/// The user's repositories for the submodule at `path`, checked out or not.
async fn copies(site: &Site, tree: &Oid, path: &Path) -> Result<Vec<Repo>> {
    let (name, path) = (name_of(&site.repo, tree, path).await?, path.to_owned());
    site.blocking(move |site| {
        let repo = &site.repo;
        let checked_out = [repo.root(), repo.main_root()].map(|root| {
            let root = root.join(&path);
            let note = disk::read_note(&root.join(".git")).unwrap_or_default();
            (root.join(path_from(note.strip_prefix(b"gitdir: ").unwrap_or(b".git"))), root)
        });
        let stored = name.iter().flat_map(|name| {
            [&repo.0.git_dir, repo.common_dir()].map(|dir| dir.join("modules").join(name))
        });
        let places = checked_out.into_iter().chain(stored.map(|dir| (dir.clone(), dir)));
        let open = |(git_dir, root): (PathBuf, PathBuf)| {
            Repo::at(Arc::clone(&repo.0.program), root, git_dir.canonicalize().ok()?).ok()
        };
        Ok(places.filter_map(open).collect())
    })
    .await
}

/// What the `.gitmodules` of `tree` calls the submodule at `path`, if that is a harmless name.
async fn name_of(repo: &Repo, tree: &Oid, path: &Path) -> Result<Option<PathBuf>> {
    let git = repo.git("config -z --list --no-includes --blob").arg(format!("{tree}:.gitmodules"));
    let listed = git.output(OUTPUT_LIMIT).await?.stdout;
    let ending = [b".path\n", path.as_os_str().as_encoded_bytes()].concat();
    let name =
        fields(&listed).find_map(|it| it.strip_prefix(b"submodule.")?.strip_suffix(&*ending));
    Ok(name.map(path_from).filter(|name| names_in(name).is_some()))
}

/// Gives the agent's git a repository of its own in the submodule, at `commit`.
fn write_repository(site: &Site, commit: &Oid) -> Result<()> {
    let (dir, source) = (site.root.join(".git"), site.repo.common_dir());
    disk::remove(&dir)?;
    disk::make_dir(&dir.join("objects/info"))?;
    disk::make_dir(&dir.join("refs"))?;
    let objects = source.join("objects");
    disk::write_note(&dir.join("objects/info/alternates"), objects.as_os_str().as_encoded_bytes())?;
    let format = if commit.len() == 64 { "sha256" } else { "sha1" };
    let config =
        format!("[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = {format}");
    disk::write_note(&dir.join("config"), config.as_bytes())?;
    let shallow = source.join("shallow");
    if shallow.is_file() {
        std::fs::copy(&shallow, dir.join("shallow")).at(&shallow)?;
    }
    disk::copy_index(&site.index, &dir.join("index"))?;
    disk::write_note(&dir.join("HEAD"), commit.as_bytes())
}
