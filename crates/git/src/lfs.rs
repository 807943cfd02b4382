//! The contents that git-lfs keeps beside a repository's objects.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Seek};
use std::path::PathBuf;

use ralph_model::Oid;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::diff::MAX_PATHS_PER_CALL;
use crate::disk::{self, blocking};
use crate::error::{GitError, IoContext, Result};
use crate::object::checked_oid;
use crate::repo::Repo;

const STORE: &str = "lfs/objects";
const POINTER_LINE: &str = "oid sha256:";

/// The SHA-256 of a file's contents, by which git-lfs knows them.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct LfsId(String);

impl TryFrom<String> for LfsId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_hash =
            text.len() == 64 && text.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'));
        if is_hash { Ok(Self(text)) } else { Err("an LFS id is no SHA-256") }
    }
}

impl LfsId {
    /// Where the contents are, relative to a git directory.
    pub fn path(&self) -> PathBuf {
        [STORE, &self.0[..2], &self.0[2..4], &self.0].iter().collect()
    }
}

impl Repo {
    /// The contents in this repository's store that `tree` points to. Those that it shares with the
    /// tree `since` may be left out.
    pub async fn lfs_contents(&self, since: Option<&Oid>, tree: &Oid) -> Result<BTreeSet<LfsId>> {
        if !self.common_dir().join(STORE).is_dir() {
            return Ok(BTreeSet::new());
        }
        let git = self.git(
            "grep --text -h --no-color --no-line-number --no-column --no-recurse-submodules -E -e",
        );
        let mut git =
            git.arg(format!("^{POINTER_LINE}[0-9a-f]{{64}}$")).args([checked_oid(tree)?, "--"]);
        if let Some(since) = since {
            match self.changes(since, tree).await? {
                changes if changes.is_empty() => return Ok(BTreeSet::new()),
                changes if changes.len() > MAX_PATHS_PER_CALL => {}
                changes => git = git.args(changes.iter().map(|change| &change.path)),
            }
        }
        let found = git.run_optional().await?.unwrap_or_default();
        let dir = self.common_dir().to_owned();
        blocking(move || {
            let found = String::from_utf8_lossy(&found);
            let ids = found
                .lines()
                .filter_map(|it| it.strip_prefix(POINTER_LINE)?.to_owned().try_into().ok());
            Ok(ids.filter(|id: &LfsId| dir.join(id.path()).is_file()).collect())
        })
        .await
    }

    /// Adds `contents` to the store, if `id` is really their hash.
    pub async fn add_lfs_contents(&self, id: &LfsId, mut contents: File) -> Result<()> {
        let (id, path) = (id.clone(), self.common_dir().join(id.path()));
        blocking(move || {
            let mut hasher = Sha256::new();
            io::copy(&mut contents, &mut hasher)
                .and_then(|_| contents.rewind())
                .with_path(&path)?;
            if format!("{:x}", hasher.finalize()) != id.0 {
                return Err(GitError::Refused(format!("the LFS object {} has another hash", id.0)));
            }
            let dir = path.parent().unwrap_or(&path);
            disk::make_dir(dir)?;
            let mut copy = NamedTempFile::new_in(dir).with_path(dir)?;
            io::copy(&mut contents, &mut copy).with_path(&path)?;
            copy.persist(&path).map(drop).with_path(&path)
        })
        .await
    }
}
