//! The entry in the user's `.git/worktrees` that release 0.1.0 gave each worktree.

use std::path::Path;

use sha2::{Digest, Sha256};

use crate::disk;
use crate::error::Result;
use crate::repo::Repo;

const PREFIX: &str = "ralph-";
const DIGEST_DIGITS: usize = 16;

/// Decides by the directory's name, because an agent could rewrite its contents.
pub(crate) fn is_old_entry(dir: &Path) -> bool {
    let digest = dir.file_name().and_then(|name| name.to_str()?.strip_prefix(PREFIX));
    digest.is_some_and(|it| it.len() == DIGEST_DIGITS && it.chars().all(|c| c.is_ascii_hexdigit()))
}

/// A short, stable hash of a path.
pub(super) fn digest(path: &Path) -> String {
    format!("{:x}", Sha256::digest(path.as_os_str().as_encoded_bytes()))[..DIGEST_DIGITS].to_owned()
}

/// Removes the entry of the worktree at `path`, if it has one. Blocks.
pub(super) fn remove(repo: &Repo, path: &Path) -> Result<()> {
    let entries = repo.common_dir().join("worktrees");
    let dir = entries.join(format!("{PREFIX}{}", digest(path)));
    if disk::exists(&dir) {
        // Remove `gitdir` first: without it, git ignores a half-removed directory.
        disk::restore_permissions(&dir);
        disk::remove(&dir.join("gitdir"))?;
        disk::remove(&dir)?;
        // This fails, as it should, while there are other worktrees.
        _ = std::fs::remove_dir(entries);
    }
    Ok(())
}
