//! Looking into trees, and making new ones from them.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Component, Path, PathBuf};

use gix_object::Kind;
use ralph_model::Oid;

use crate::error::{GitError, Result};
use crate::object::{hex, unhex};
use crate::os;
use crate::repo::Repo;

const DIRECTORY: u32 = 0o40000;
const PLAIN_FILE: u32 = 0o100644;
const SUBMODULE: u32 = 0o160000;

/// A change that [`Repo::edit_tree`] makes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Edit {
    /// Gives a file these bytes, unfiltered. One that exists keeps its mode.
    Write(PathBuf, Vec<u8>),
    /// Makes a file or directory what it is in that commit or tree: absent, if it is absent there.
    Take(PathBuf, Oid),
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Entry {
    pub mode: u32,
    pub oid: Oid,
}

/// One directory.
pub(crate) type Tree = BTreeMap<OsString, Entry>;

impl Entry {
    pub fn is_dir(&self) -> bool {
        self.mode == DIRECTORY
    }

    pub fn is_submodule(&self) -> bool {
        self.mode == SUBMODULE
    }

    pub fn is_file(&self) -> bool {
        !self.is_dir() && !self.is_submodule()
    }
}

impl Repo {
    /// The tree of a commit. A tree is its own.
    pub async fn tree_of(&self, commit: &Oid) -> Result<Oid> {
        Ok(self.object(commit, Kind::Tree).await?.oid)
    }

    /// Whether a commit or tree has anything at `path`.
    pub async fn exists(&self, tree: &Oid, path: &Path) -> Result<bool> {
        Ok(self.entry(tree, path).await?.is_some())
    }

    /// A file of a commit or tree as it is stored, with no filter applied.
    pub async fn read(&self, tree: &Oid, path: &Path) -> Result<Option<Vec<u8>>> {
        match self.entry(tree, path).await?.filter(Entry::is_file) {
            Some(file) => Ok(Some(self.object(&file.oid, Kind::Blob).await?.bytes.to_vec())),
            None => Ok(None),
        }
    }

    /// The tree that `edits`, in order, make of a commit or tree.
    pub async fn edit_tree(&self, tree: &Oid, edits: &[Edit]) -> Result<Oid> {
        let mut entries = Vec::new();
        for edit in edits {
            entries.push(match edit {
                Edit::Take(path, source) => (path.clone(), self.entry(source, path).await?),
                Edit::Write(path, bytes) => {
                    let old = self.entry(tree, path).await?.filter(Entry::is_file);
                    let oid = self.write_object(Kind::Blob, bytes.clone()).await?;
                    (path.clone(), Some(Entry { mode: old.map_or(PLAIN_FILE, |it| it.mode), oid }))
                }
            });
        }
        self.put_entries(tree, entries).await
    }

    pub(crate) async fn entry(&self, tree: &Oid, path: &Path) -> Result<Option<Entry>> {
        let Some(names) = names_in(path) else { return Ok(None) };
        let mut entry = Entry { mode: DIRECTORY, oid: tree.clone() };
        for name in names {
            if !entry.is_dir() {
                return Ok(None);
            }
            let Some(child) = self.read_tree(&entry.oid).await?.remove(name) else {
                return Ok(None);
            };
            entry = child;
        }
        Ok(Some(entry))
    }

    /// Sets or removes each path, and writes every directory on the way once.
    pub(crate) async fn put_entries(
        &self,
        tree: &Oid,
        entries: Vec<(PathBuf, Option<Entry>)>,
    ) -> Result<Oid> {
        if entries.is_empty() {
            return self.tree_of(tree).await;
        }
        let mut open = BTreeMap::from([(PathBuf::new(), self.read_tree(tree).await?)]);
        'entries: for (path, entry) in entries {
            let names = names_in(&path).unwrap_or_default();
            let Some((&name, parents)) = names.split_last() else {
                return Err(GitError::Refused(format!("{path:?} is not a path in the project")));
            };
            let mut dir = PathBuf::new();
            for &parent in parents {
                let existing = open[&dir].get(parent).filter(|it| it.is_dir()).cloned();
                dir.push(parent);
                match existing {
                    _ if open.contains_key(&dir) => {}
                    Some(it) => _ = open.insert(dir.clone(), self.read_tree(&it.oid).await?),
                    None if entry.is_some() => _ = open.insert(dir.clone(), Tree::new()),
                    None => continue 'entries,
                }
            }
            let replaced = dir.join(name);
            if open.contains_key(&replaced) {
                open.retain(|dir, _| !dir.starts_with(&replaced));
            }
            set(open.entry(dir).or_default(), name, entry);
        }
        // A directory sorts after its parent, so the root comes last.
        loop {
            let (dir, tree) = open.pop_last().unwrap_or_default();
            let Some((parent, name)) = dir.parent().zip(dir.file_name()) else {
                return self.write_tree(&tree).await;
            };
            let oid = if tree.is_empty() { None } else { Some(self.write_tree(&tree).await?) };
            let entry = oid.map(|oid| Entry { mode: DIRECTORY, oid });
            set(open.entry(parent.to_owned()).or_default(), name, entry);
        }
    }

    pub(crate) async fn read_tree(&self, tree: &Oid) -> Result<Tree> {
        let object = self.object(tree, Kind::Tree).await?;
        parse(&object.bytes, object.oid.len() / 2)
            .ok_or_else(|| GitError::Refused(format!("the tree {tree} is damaged; run `git fsck`")))
    }

    pub(crate) async fn write_tree(&self, tree: &Tree) -> Result<Oid> {
        let mut entries: Vec<_> = tree.iter().collect();
        entries.sort_by_cached_key(|(name, entry)| {
            [name.as_encoded_bytes(), if entry.is_dir() { b"/" } else { b"" }].concat()
        });
        let mut bytes = Vec::new();
        for (name, entry) in entries {
            bytes.extend(format!("{:o} ", entry.mode).as_bytes());
            bytes.extend(name.as_encoded_bytes());
            bytes.push(0);
            bytes.extend(unhex(&entry.oid));
        }
        self.write_object(Kind::Tree, bytes).await
    }
}

fn set(tree: &mut Tree, name: &OsStr, entry: Option<Entry>) {
    match entry {
        Some(entry) => tree.insert(name.to_owned(), entry),
        None => tree.remove(name),
    };
}

/// The steps of a path, unless no tree could hold it.
pub(crate) fn names_in(path: &Path) -> Option<Vec<&OsStr>> {
    let steps = path.components().filter(|step| *step != Component::CurDir);
    steps
        .map(|step| match step {
            Component::Normal(name) if name.eq_ignore_ascii_case(".git") => None,
            Component::Normal(name) if !name.as_encoded_bytes().contains(&0) => Some(name),
            _ => None,
        })
        .collect()
}

fn parse(mut bytes: &[u8], oid_length: usize) -> Option<Tree> {
    let mut entries = Vec::new();
    while !bytes.is_empty() {
        let space = bytes.iter().position(|&byte| byte == b' ')?;
        let end = bytes.iter().position(|&byte| byte == 0)?;
        let mode = u32::from_str_radix(str::from_utf8(&bytes[..space]).ok()?, 8).ok()?;
        let name = bytes.get(space + 1..end)?;
        if matches!(name, b"" | b"." | b"..") || name.contains(&b'/') {
            return None;
        }
        let (oid, rest) = bytes[end + 1..].split_at_checked(oid_length)?;
        entries.push((os::name_from(name), Entry { mode, oid: hex(oid).into() }));
        bytes = rest;
    }
    Some(entries.into_iter().collect())
}
