//! Reading and writing raw objects, with no process for each.

use std::io::Write;

use ralph_model::Oid;

use crate::command::line;
use crate::disk::blocking;
use crate::error::{At, GitError, Result};
use crate::helper::{Answer, Helper};
use crate::repo::Repo;

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Blob,
    Tree,
    Commit,
}

#[derive(Default)]
pub(crate) struct Store {
    reader: Helper,
    /// One for each [`Kind`].
    writers: [Helper; 3],
}

pub(crate) struct Object {
    pub oid: Oid,
    pub bytes: Vec<u8>,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Blob => "blob",
            Self::Tree => "tree",
            Self::Commit => "commit",
        }
    }
}

impl Repo {
    /// The object of that kind that `name` leads to. `name` is an id or a ref, never free text.
    pub(crate) async fn find_object(&self, name: &str, kind: Kind) -> Result<Option<Object>> {
        let request = format!("{name}^{{{}}}\n", kind.name()).into_bytes();
        let reader = || self.git("cat-file --batch");
        let mut bytes = self.0.store.reader.ask(reader, request, Answer::Object).await?;
        let header_length = bytes.iter().position(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        let header = line(bytes.drain(..header_length).as_slice());
        Ok(header.split(' ').next().and_then(parse_oid).map(|oid| Object { oid, bytes }))
    }

    pub(crate) async fn object(&self, oid: &Oid, kind: Kind) -> Result<Object> {
        self.find_object(checked(oid)?, kind).await?.ok_or_else(|| {
            GitError::Refused(format!("{} has no {} {oid}", self.root().display(), kind.name()))
        })
    }

    pub(crate) async fn write_object(&self, kind: Kind, bytes: Vec<u8>) -> Result<Oid> {
        let dir = self.common_dir().join("objects");
        // Should we die before it is removed, `git gc` knows a file of this name for litter.
        let draft = blocking(move || {
            let mut file =
                tempfile::Builder::new().prefix("tmp_ralph_").tempfile_in(&dir).at(&dir)?;
            file.write_all(&bytes).at(&dir)?;
            Ok(file.into_temp_path())
        })
        .await?;
        let quoted = draft.as_os_str().as_encoded_bytes().iter().flat_map(|&byte| match byte {
            b'"' | b'\\' | b'\n' => format!("\\{byte:03o}").into_bytes(),
            _ => vec![byte],
        });
        let request = [b'"'].into_iter().chain(quoted).chain(*b"\"\n").collect();
        let writer = || self.git("hash-object -w --no-filters --stdin-paths -t").arg(kind.name());
        let reply =
            self.0.store.writers[kind as usize].ask(writer, request, Answer::Lines(1)).await;
        tokio::task::spawn_blocking(move || drop(draft));
        Ok(line(&reply?).into())
    }
}

pub(crate) fn parse_oid(text: &str) -> Option<Oid> {
    let is_oid = matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_oid.then(|| text.into())
}

/// An id as text that git cannot take for an option or a second request.
pub(crate) fn checked(oid: &Oid) -> Result<&str> {
    match parse_oid(oid) {
        Some(_) => Ok(oid),
        None => Err(GitError::Refused(format!("{:?} is not the id of a git object", oid.as_str()))),
    }
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    let digit = |nibble: u8| char::from(b"0123456789abcdef"[usize::from(nibble)]);
    bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]).collect()
}

pub(crate) fn unhex(oid: &Oid) -> impl Iterator<Item = u8> {
    let pairs = oid.as_bytes().chunks(2);
    pairs.filter_map(|pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok())
}
