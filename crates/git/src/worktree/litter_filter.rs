//! Keeping litter out of a snapshot, unless there is a sign that it is meant.

use std::path::{Path, PathBuf};

use ralph_model::Oid;

use super::litter::{self, Litter, LitterKind};
use super::untracked::{DirEntry, is_cache, list};
use super::work_dir::LockedWorkDir;
use crate::command::{fields, line};
use crate::error::Result;
use crate::ignore::IgnoreRules;
use crate::os::FileKind;

/// Says whether a piece of litter is wanted after all.
pub type IsWanted<'a> = &'a (dyn Fn(&Litter) -> bool + Sync);

pub(super) struct LitterFilter<'a> {
    /// The commit that the work started from.
    pub head: &'a Oid,
    pub is_wanted: IsWanted<'a>,
    /// The tracked files that have gone, and may only have moved.
    pub deleted: Vec<PathBuf>,
    pub left_out: Vec<Litter>,
}

impl LitterFilter<'_> {
    /// `entries`, which git does not ignore, less the litter.
    pub async fn apply(
        &mut self,
        work_dir: &LockedWorkDir,
        rules: &IgnoreRules,
        entries: Vec<DirEntry>,
    ) -> Result<Vec<DirEntry>> {
        let judged = work_dir.blocking(move |work_dir| {
            let judge = |entry: DirEntry| (kind_in_place(work_dir, &entry), entry);
            Ok(entries.into_iter().map(judge).collect::<Vec<_>>())
        });
        let mut kept = Vec::new();
        for (kind, entry) in judged.await? {
            match kind.map(|kind| Litter { path: entry.path.clone(), kind }) {
                Some(litter) if !self.is_meant(work_dir, &litter).await? => {
                    if entry.kind != FileKind::Dir || shows(work_dir, rules, entry.path).await? {
                        self.left_out.push(litter);
                    }
                }
                _ => kept.push(entry),
            }
        }
        Ok(kept)
    }

    async fn is_meant(&self, work_dir: &LockedWorkDir, litter: &Litter) -> Result<bool> {
        if (self.is_wanted)(litter) || work_dir.repo.exists(self.head, &litter.path).await? {
            return Ok(true);
        }
        if litter.kind == LitterKind::Large {
            return Ok(is_in_lfs(work_dir, &litter.path).await?
                || self.is_renamed(work_dir, &litter.path).await?);
        }
        let name = litter.path.file_name().unwrap_or_default();
        Ok(self.deleted.iter().any(|path| path.iter().any(|part| part == name)))
    }

    /// Whether the file holds what one of the deleted ones did.
    async fn is_renamed(&self, work_dir: &LockedWorkDir, path: &Path) -> Result<bool> {
        if self.deleted.is_empty() {
            return Ok(false);
        }
        let id = line(&work_dir.git("hash-object --").arg(path).run().await?);
        for path in &self.deleted {
            if work_dir.repo.entry(self.head, path).await?.is_some_and(|it| *it.oid() == *id) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// A directory of litter that is tracked or wanted is taken whole. Blocks.
fn kind_in_place(work_dir: &LockedWorkDir, entry: &DirEntry) -> Option<LitterKind> {
    work_dir.restore_permissions(&entry.path);
    let kind = litter::kind_of(&work_dir.root, entry)?;
    let mut above = entry.path.ancestors().skip(1).filter(|dir| dir.file_name().is_some());
    let is_taken = above.any(|dir| litter::kind_of_dir(&work_dir.root.join(dir)).is_some());
    (!is_taken).then_some(kind)
}

/// Whether git would have taken anything from `dir`, as far as its top shows.
async fn shows(work_dir: &LockedWorkDir, rules: &IgnoreRules, dir: PathBuf) -> Result<bool> {
    let inside = work_dir.blocking(move |work_dir| {
        if is_cache(&work_dir.root.join(&dir)) { Ok(Vec::new()) } else { list(work_dir, &dir) }
    });
    let inside = inside.await?;
    let paths: Vec<&Path> = inside.iter().map(|it| it.path.as_path()).collect();
    Ok(rules.matches(|args| work_dir.git(args), &paths).await?.contains(&false))
}

async fn is_in_lfs(work_dir: &LockedWorkDir, path: &Path) -> Result<bool> {
    let listed = work_dir.git("check-attr -z filter --").arg(path).run().await?;
    Ok(fields(&listed).nth(2) == Some(b"lfs"))
}
