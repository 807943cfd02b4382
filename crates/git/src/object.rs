//! Reading and writing raw objects, with no process for each.

use std::collections::VecDeque;
use std::error::Error;
use std::io::Write;
use std::sync::{Arc, Mutex};

use gix_hash::ObjectId;
use gix_object::{CommitRefIter, Kind, WriteTo};
use ralph_model::Oid;

use crate::command::line;
use crate::disk::blocking;
use crate::error::{At, GitError, Result};
use crate::helper::{Answer, Helper};
use crate::repo::Repo;

/// How many objects are remembered, and the size of the largest.
const MEMORY: (usize, usize) = (32, 128 << 10);

#[derive(Default)]
pub(crate) struct Store {
    reader: Helper,
    /// One for each [`Kind`].
    writers: [Helper; 4],
    /// A task's steps ask for the same few objects again and again. The newest is first.
    recent: Mutex<VecDeque<Object>>,
}

#[derive(Clone)]
pub(crate) struct Object {
    pub oid: Oid,
    kind: Kind,
    pub bytes: Arc<[u8]>,
}

impl Store {
    fn recall(&self, oid: &str) -> Option<Object> {
        self.recent.lock().ok()?.iter().find(|object| object.oid.as_str() == oid).cloned()
    }

    fn remember(&self, object: Object) {
        if object.bytes.len() <= MEMORY.1
            && let Ok(mut recent) = self.recent.lock()
        {
            recent.truncate(MEMORY.0 - 1);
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
    /// The object of that kind that `name` leads to. `name` is an id or a ref, never free text.
    pub(crate) async fn find_object(&self, name: &str, kind: Kind) -> Result<Option<Object>> {
        let request = format!("{name}^{{{kind}}}\n").into_bytes();
        let reader = || self.git("cat-file --batch");
        let reply = self.0.store.reader.request(reader, request, Answer::Object).await?;
        let header_length = reply.iter().position(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        let (header, bytes) = reply.split_at(header_length);
        let oid = line(header).split(' ').next().and_then(parse_oid);
        Ok(oid.map(|oid| Object { oid, kind, bytes: bytes.into() }))
    }

    /// The object of that kind that `oid` leads to, as the repository has it now.
    pub(crate) async fn fetch_object(&self, oid: &Oid, kind: Kind) -> Result<Object> {
        self.find_object(checked(oid)?, kind).await?.ok_or_else(|| {
            GitError::Refused(format!("{} has no {kind} {oid}", self.root().display()))
        })
    }

    /// Like [`Self::fetch_object`], but perhaps from memory.
    pub(crate) async fn object(&self, oid: &Oid, kind: Kind) -> Result<Object> {
        let store = &self.0.store;
        let recalled = match store.recall(oid) {
            Some(commit) if (commit.kind, kind) == (Kind::Commit, Kind::Tree) => {
                store.recall(&commit.commit_tree()?)
            }
            recalled => recalled,
        };
        if let Some(object) = recalled.filter(|object| object.kind == kind) {
            return Ok(object);
        }
        let object = self.fetch_object(oid, kind).await?;
        store.remember(object.clone());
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
        let (dir, bytes) = (self.common_dir().join("objects"), Arc::<[u8]>::from(bytes));
        let content = Arc::clone(&bytes);
        // Should we die before it is removed, `git gc` knows a file of this name for litter.
        let draft = blocking(move || {
            let mut file =
                tempfile::Builder::new().prefix("tmp_ralph_").tempfile_in(&dir).at(&dir)?;
            file.write_all(&content).at(&dir)?;
            Ok(file.into_temp_path())
        })
        .await?;
        let quoted = draft.as_os_str().as_encoded_bytes().iter().flat_map(|&byte| match byte {
            b'"' | b'\\' | b'\n' => format!("\\{byte:03o}").into_bytes(),
            _ => vec![byte],
        });
        let request = [b'"'].into_iter().chain(quoted).chain(*b"\"\n").collect();
        // Unchecked, as an old repository may hold what git no longer writes, such as mode 664.
        let writer = || {
            self.git("hash-object -w --literally --no-filters --stdin-paths -t")
                .arg(kind_name(kind))
        };
        let reply =
            self.0.store.writers[kind as usize].request(writer, request, Answer::Lines(1)).await;
        tokio::task::spawn_blocking(move || drop(draft));
        let oid = Oid::from(line(&reply?));
        self.0.store.remember(Object { oid: oid.clone(), kind, bytes });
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

/// An id as text that git cannot take for an option or a second request.
pub(crate) fn checked(oid: &Oid) -> Result<&str> {
    object_id(oid).map(|_| oid.as_str())
}
