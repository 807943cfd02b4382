//! Reading and writing objects through long-lived git processes, with a small cache.

use std::collections::VecDeque;
use std::error::Error;
use std::sync::{Arc, Mutex};

use gix_hash::ObjectId;
use gix_object::{CommitRefIter, Kind, WriteTo};
use ralph_model::Oid;

use crate::batch::{BatchProcess, Framing};
use crate::command::{line, quoted};
use crate::disk::blocking;
use crate::error::{GitError, Result};
use crate::remains::{OBJECT_PREFIX, held_file};
use crate::repo::Repo;

const MAX_CACHED_OBJECTS: usize = 32;
const MAX_CACHED_OBJECT_BYTES: usize = 128 << 10;

#[derive(Default)]
pub(crate) struct ObjectStore {
    reader: BatchProcess,
    /// One for each [`Kind`].
    writers: [BatchProcess; 4],
    /// A cache, newest first, because a task reads the same few objects repeatedly.
    recent: Mutex<VecDeque<Object>>,
}

#[derive(Clone)]
pub(crate) struct Object {
    pub oid: Oid,
    kind: Kind,
    pub bytes: Arc<[u8]>,
}

impl ObjectStore {
    fn cached(&self, oid: &str) -> Option<Object> {
        self.recent.lock().ok()?.iter().find(|object| object.oid.as_str() == oid).cloned()
    }

    fn add_to_cache(&self, object: Object) {
        if object.bytes.len() <= MAX_CACHED_OBJECT_BYTES
            && let Ok(mut recent) = self.recent.lock()
        {
            recent.truncate(MAX_CACHED_OBJECTS - 1);
            recent.push_front(object);
        }
    }
}

impl Object {
    pub fn hash_kind(&self) -> gix_hash::Kind {
        gix_hash::Kind::from_hex_len(self.oid.len()).unwrap_or(gix_hash::Kind::Sha1)
    }

    /// The tree of a commit. Only the first header is decoded, so a malformed author does no harm.
    pub fn commit_tree(&self) -> Result<Oid> {
        let tree = CommitRefIter::from_bytes(&self.bytes, self.hash_kind()).tree_id();
        Ok(tree.map_err(|error| self.corrupt(error))?.to_string().into())
    }

    pub fn corrupt(&self, cause: impl Into<Box<dyn Error + Send + Sync>>) -> GitError {
        GitError::Corrupt {
            kind: kind_name(self.kind),
            oid: self.oid.clone(),
            source: cause.into(),
        }
    }
}

fn kind_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Blob => "blob",
        Kind::Tree => "tree",
        Kind::Commit => "commit",
        Kind::Tag => "tag",
    }
}

impl Repo {
    /// Resolves `name` and peels it to `kind`. `name` must be an id or a ref, never free text.
    pub(crate) async fn find_object(&self, name: &str, kind: Kind) -> Result<Option<Object>> {
        let request = format!("{name}^{{{kind}}}\n").into_bytes();
        let reader = || self.git("cat-file --batch");
        let response = self.0.store.reader.request(reader, request, Framing::Object).await?;
        let header_length =
            response.iter().position(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        let (header, bytes) = response.split_at(header_length);
        let oid = line(header).split(' ').next().and_then(parse_oid);
        Ok(oid.map(|oid| Object { oid, kind, bytes: bytes.into() }))
    }

    /// Peels `oid` to `kind`, bypassing the cache. Fails if the object is missing.
    pub(crate) async fn uncached_object(&self, oid: &Oid, kind: Kind) -> Result<Object> {
        self.find_object(checked_oid(oid)?, kind).await?.ok_or_else(|| GitError::Missing {
            repo: self.root().to_owned(),
            kind: kind_name(kind),
            oid: oid.clone(),
        })
    }

    /// Like [`Self::uncached_object`], but uses the cache.
    pub(crate) async fn object(&self, oid: &Oid, kind: Kind) -> Result<Object> {
        let store = &self.0.store;
        let cached = match store.cached(oid) {
            Some(commit) if (commit.kind, kind) == (Kind::Commit, Kind::Tree) => {
                store.cached(&commit.commit_tree()?)
            }
            cached => cached,
        };
        if let Some(object) = cached.filter(|object| object.kind == kind) {
            return Ok(object);
        }
        let object = self.uncached_object(oid, kind).await?;
        store.add_to_cache(object.clone());
        Ok(object)
    }

    pub(crate) async fn write_encoded(&self, object: &(impl WriteTo + Sync)) -> Result<Oid> {
        let (kind, mut bytes) = (object.kind(), Vec::new());
        object
            .write_to(&mut bytes)
            .map_err(|error| GitError::Encode { kind: kind_name(kind), source: error.into() })?;
        self.write_object(kind, bytes).await
    }

    pub(crate) async fn write_object(&self, kind: Kind, bytes: Vec<u8>) -> Result<Oid> {
        // Not among the objects, where `git gc` would take it for litter.
        let (dir, bytes) = (self.common_dir().to_owned(), Arc::<[u8]>::from(bytes));
        let content = Arc::clone(&bytes);
        let temp_file = blocking(move || held_file(&dir, OBJECT_PREFIX, &content)).await?;
        let request = [quoted(temp_file.path()), b"\n".to_vec()].concat();
        // `--literally` skips validation, because old trees may hold what git now rejects, such as
        // mode 664.
        let writer = || {
            self.git("hash-object -w --literally --no-filters --stdin-paths -t")
                .arg(kind_name(kind))
        };
        let response =
            self.0.store.writers[kind as usize].request(writer, request, Framing::Lines(1)).await;
        tokio::task::spawn_blocking(move || drop(temp_file));
        let oid = Oid::from(line(&response?));
        self.0.store.add_to_cache(Object { oid: oid.clone(), kind, bytes });
        Ok(oid)
    }
}

pub(crate) fn parse_oid(text: &str) -> Option<Oid> {
    ObjectId::from_hex(text.as_bytes()).is_ok().then(|| text.into())
}

pub(crate) fn object_id(oid: &Oid) -> Result<ObjectId> {
    ObjectId::from_hex(oid.as_bytes())
        .map_err(|_| GitError::Refused(format!("{:?} is not the id of a git object", oid.as_str())))
}

/// Validates an id, so that git cannot take it for an option or a second request.
pub(crate) fn checked_oid(oid: &Oid) -> Result<&str> {
    object_id(oid).map(|_| oid.as_str())
}
