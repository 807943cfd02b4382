//! Looking into trees, and making new ones from them.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Component, Path, PathBuf};

use gix_hash::ObjectId;
use gix_object::tree::{EntryKind, EntryMode, EntryRef};
use gix_object::{Kind, TreeRef, TreeRefIter};
use ralph_model::Oid;

use crate::error::{GitError, Result};
use crate::object::object_id;
use crate::os;
use crate::repo::Repo;

/// A change that [`Repo::edit_tree`] makes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Edit {
    /// Gives a file these bytes, unfiltered. One that exists keeps its mode.
    Write(PathBuf, Vec<u8>),
    /// Makes a file or directory what it is in that commit or tree: absent, if it is absent there.
    CopyFrom(PathBuf, Oid),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Entry {
    pub mode: EntryMode,
    pub id: ObjectId,
}

/// The entries of one directory, by name.
pub(crate) type Tree = BTreeMap<OsString, Entry>;

impl Entry {
    pub fn new(mode: impl Into<EntryMode>, oid: &Oid) -> Result<Self> {
        Ok(Self { mode: mode.into(), id: object_id(oid)? })
    }

    pub fn oid(&self) -> Oid {
        self.id.to_string().into()
    }

    pub fn is_dir(&self) -> bool {
        self.mode.is_tree()
    }

    /// Whether it is a regular file or a symlink.
    pub fn is_file(&self) -> bool {
        self.mode.is_blob_or_symlink()
    }
}

impl Repo {
    /// The tree of a commit. Given a tree, returns that tree.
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
            Some(file) => Ok(Some(self.object(&file.oid(), Kind::Blob).await?.bytes.to_vec())),
            None => Ok(None),
        }
    }

    /// The tree that `edits`, in order, make of a commit or tree.
    pub async fn edit_tree(&self, tree: &Oid, edits: &[Edit]) -> Result<Oid> {
        let mut entries = Vec::new();
        for edit in edits {
            entries.push(match edit {
                Edit::CopyFrom(path, source) => (path.clone(), self.entry(source, path).await?),
                Edit::Write(path, bytes) => {
                    let old = self.entry(tree, path).await?.filter(Entry::is_file);
                    let oid = self.write_object(Kind::Blob, bytes.clone()).await?;
                    let mode = old.map_or(EntryKind::Blob.into(), |it| it.mode);
                    (path.clone(), Some(Entry::new(mode, &oid)?))
                }
            });
        }
        self.put_entries(tree, entries).await
    }

    pub(crate) async fn entry(&self, tree: &Oid, path: &Path) -> Result<Option<Entry>> {
        let Some(names) = valid_components(path) else { return Ok(None) };
        let mut entry = Entry::new(EntryKind::Tree, tree)?;
        for name in names {
            if !entry.is_dir() {
                return Ok(None);
            }
            let Some(child) = self.read_tree(&entry.oid()).await?.remove(name) else {
                return Ok(None);
            };
            entry = child;
        }
        Ok(Some(entry))
    }

    /// Sets or removes each path, and writes every directory on the way once.
    ///
    /// `gix_object::tree::Editor` does not fit: it reads and writes objects synchronously, and it
    /// keeps earlier edits beneath a directory that a later edit replaces.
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
            let names = valid_components(&path).unwrap_or_default();
            let Some((&name, parents)) = names.split_last() else {
                return Err(GitError::Refused(format!("{path:?} is not a path in the project")));
            };
            let mut dir = PathBuf::new();
            for &parent in parents {
                let existing = open[&dir].get(parent).filter(|it| it.is_dir()).copied();
                dir.push(parent);
                match existing {
                    _ if open.contains_key(&dir) => {}
                    Some(it) => _ = open.insert(dir.clone(), self.read_tree(&it.oid()).await?),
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
            let entry = oid.map(|oid| Entry::new(EntryKind::Tree, &oid)).transpose()?;
            set(open.entry(parent.to_owned()).or_default(), name, entry);
        }
    }

    pub(crate) async fn read_tree(&self, tree: &Oid) -> Result<Tree> {
        let object = self.object(tree, Kind::Tree).await?;
        let decode = |entry| {
            let EntryRef { mode, filename, oid } = entry;
            // Such a name would lead out of its directory when joined to a path.
            if matches!(&**filename, b"" | b"." | b"..") || filename.contains(&b'/') {
                return Err(object.corrupt(format!("it has an entry named {filename:?}")));
            }
            // Old tools wrote a directory's mode as `040000`, which `git fsck` rejects in a push.
            let mode = if mode.is_tree() { EntryKind::Tree.into() } else { mode };
            Ok((os::name_from(filename), Entry { mode, id: oid.to_owned() }))
        };
        let entries = TreeRefIter::from_bytes(&object.bytes, object.hash_kind());
        entries.map(|entry| decode(entry.map_err(|error| object.corrupt(error))?)).collect()
    }

    pub(crate) async fn write_tree(&self, tree: &Tree) -> Result<Oid> {
        let entries = tree.iter().map(|(name, entry)| EntryRef {
            mode: entry.mode,
            filename: name.as_encoded_bytes().into(),
            oid: &entry.id,
        });
        let mut entries: Vec<_> = entries.collect();
        // Git's order differs from the map's: a directory sorts as if its name ended with a slash.
        entries.sort();
        self.write_encoded(&TreeRef { entries }).await
    }
}

fn set(tree: &mut Tree, name: &OsStr, entry: Option<Entry>) {
    match entry {
        Some(entry) => tree.insert(name.to_owned(), entry),
        None => tree.remove(name),
    };
}

/// The components of a path, or `None` if a tree cannot hold it: it is absolute, or has `..`,
/// `.git` or a NUL.
pub(crate) fn valid_components(path: &Path) -> Option<Vec<&OsStr>> {
    let components = path.components().filter(|component| *component != Component::CurDir);
    components
        .map(|component| match component {
            Component::Normal(name) if name.eq_ignore_ascii_case(".git") => None,
            Component::Normal(name) if !name.as_encoded_bytes().contains(&0) => Some(name),
            _ => None,
        })
        .collect()
}
