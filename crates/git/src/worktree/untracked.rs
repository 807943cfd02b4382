//! Finding and removing untracked files.
//!
//! Git stops at a nested repository and overlooks a `.git` in a tracked directory, so we walk the
//! directories ourselves and ask git only what is ignored.

use std::ffi::OsStr;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::litter_filter::LitterFilter;
use super::work_dir::LockedWorkDir;
use crate::disk;
use crate::error::{IoContext, Result};
use crate::ignore::IgnoreRules;
use crate::os::FileKind;

pub(super) const IGNORE_FILE: &str = ".gitignore";

#[derive(Clone)]
pub(super) struct DirEntry {
    pub path: PathBuf,
    pub kind: FileKind,
}

/// What to do with an untracked `.gitignore`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum UntrackedGitignore {
    Obey,
    Delete,
}

/// All that is neither tracked nor ignored.
#[derive(Default)]
pub(super) struct Untracked {
    pub files: Vec<PathBuf>,
    /// Parents come before their children.
    dirs: Vec<PathBuf>,
    /// What no tree can hold: special files, and the `.git` of a nested repository.
    unstorable: Vec<PathBuf>,
}

impl DirEntry {
    pub fn name(&self) -> &OsStr {
        self.path.file_name().unwrap_or_default()
    }
}

impl Untracked {
    /// Walks down from `entries`, a level at a time, and never enters a directory that is ignored,
    /// or that `litter` leaves out.
    pub async fn find(
        work_dir: &LockedWorkDir,
        rules: &mut IgnoreRules,
        mut entries: Vec<DirEntry>,
        gitignore: UntrackedGitignore,
        mut litter: Option<&mut LitterFilter<'_>>,
    ) -> Result<Self> {
        let (mut untracked, mut has_gitignore) = (Self::default(), false);
        while !entries.is_empty() {
            untracked.unstorable.extend(take_named(&mut entries, ".git"));
            if entries.iter().any(|it| it.name() == IGNORE_FILE) {
                (has_gitignore, *rules) = (true, IgnoreRules::default());
                if gitignore == UntrackedGitignore::Delete {
                    let files = take_named(&mut entries, IGNORE_FILE);
                    work_dir.blocking(move |work_dir| remove_all(work_dir, &files)).await?;
                }
            }
            let paths: Vec<&Path> = entries.iter().map(|it| it.path.as_path()).collect();
            let ignored = rules.matches(|args| work_dir.git(args), &paths).await?;
            entries = entries.into_iter().zip(ignored).filter(|it| !it.1).map(|it| it.0).collect();
            if let Some(litter) = &mut litter {
                entries = litter.apply(work_dir, rules, entries).await?;
            }
            let mut dirs = Vec::new();
            for it in entries {
                match it.kind {
                    FileKind::File => untracked.files.push(it.path),
                    FileKind::Dir => dirs.push(it.path),
                    FileKind::Special => untracked.unstorable.push(it.path),
                }
            }
            if dirs.is_empty() {
                break;
            }
            untracked.dirs.extend(dirs.iter().cloned());
            entries = work_dir.blocking(move |work_dir| list_all(work_dir, &dirs)).await?;
        }
        if has_gitignore {
            // An untracked `.gitignore` has no fingerprint, so its rules cannot be kept for the
            // next call.
            *rules = IgnoreRules::default();
        }
        Ok(untracked)
    }

    /// Removes them. A directory stays if something ignored is left in it. Blocks.
    pub fn remove(&self, work_dir: &LockedWorkDir) -> Result<()> {
        remove_all(work_dir, &self.files)?;
        remove_all(work_dir, &self.unstorable)?;
        for dir in self.dirs.iter().rev().map(|dir| work_dir.root.join(dir)) {
            match fs::remove_dir(&dir) {
                Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => {}
                removed => removed.with_path(&dir)?,
            }
        }
        Ok(())
    }
}

fn take_named(entries: &mut Vec<DirEntry>, name: &str) -> Vec<PathBuf> {
    entries.extract_if(.., |it| it.name() == name).map(|it| it.path).collect()
}

/// Blocks.
pub(super) fn remove_all<'a>(
    work_dir: &LockedWorkDir,
    paths: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<()> {
    paths.into_iter().try_for_each(|path| disk::remove(&work_dir.root.join(path)))
}

/// What is in a directory. Blocks.
pub(super) fn list(work_dir: &LockedWorkDir, dir: &Path) -> Result<Vec<DirEntry>> {
    let path = work_dir.root.join(dir);
    let entries = match fs::read_dir(&path) {
        // Like git, skip a directory that is another user's, such as a database's.
        Err(error) if error.kind() == ErrorKind::PermissionDenied => return Ok(Vec::new()),
        entries => entries.with_path(&path)?,
    };
    let describe = |entry: std::io::Result<fs::DirEntry>| {
        let entry = entry?;
        let kind = match entry.file_type()? {
            kind if kind.is_dir() => FileKind::Dir,
            kind if kind.is_file() || kind.is_symlink() => FileKind::File,
            _ => FileKind::Special,
        };
        Ok(DirEntry { path: dir.join(entry.file_name()), kind })
    };
    entries.map(describe).collect::<std::io::Result<_>>().with_path(&path)
}

fn list_all(work_dir: &LockedWorkDir, dirs: &[PathBuf]) -> Result<Vec<DirEntry>> {
    let mut entries = Vec::new();
    for dir in dirs {
        work_dir.restore_permissions(dir);
        if !is_cache(&work_dir.root.join(dir)) {
            entries.extend(list(work_dir, dir)?);
        }
    }
    Ok(entries)
}

/// Whether `dir` is a virtual environment or cache that ignores itself. Projects often have no rule
/// of their own for these.
pub(super) fn is_cache(dir: &Path) -> bool {
    let ignores_all =
        |rules: Vec<u8>| rules.split(|&byte| byte == b'\n').any(|rule| rule.trim_ascii() == b"*");
    ["CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|mark| disk::exists(&dir.join(mark)))
        && disk::read_small_file(&dir.join(IGNORE_FILE)).is_some_and(ignores_all)
}
