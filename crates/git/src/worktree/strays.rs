//! Sorting out what is not tracked.
//!
//! Git stops at a nested repository and overlooks a `.git` in a tracked directory, so the walk is
//! ours. Git only says what is ignored.

use std::ffi::OsStr;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::site::{Owner, Site};
use crate::disk;
use crate::error::{At, Result};
use crate::ignore::Rules;
use crate::os::Shape;

pub(super) const IGNORE_FILE: &str = ".gitignore";

#[derive(Clone)]
pub(super) struct Found {
    pub path: PathBuf,
    pub shape: Shape,
}

/// What to do with an untracked `.gitignore`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NewRules {
    Obey,
    Delete,
}

/// All that is neither tracked nor ignored.
#[derive(Default)]
pub(super) struct Strays {
    pub files: Vec<PathBuf>,
    /// Each comes before those in it.
    dirs: Vec<PathBuf>,
    /// What no tree can hold: special files, and the `.git` of a nested repository.
    litter: Vec<PathBuf>,
}

impl Found {
    pub fn name(&self) -> &OsStr {
        self.path.file_name().unwrap_or_default()
    }
}

impl Strays {
    /// Walks down from `found`, a level at a time, and never enters an ignored directory.
    pub async fn find(
        site: &Site,
        rules: &mut Rules,
        mut found: Vec<Found>,
        new_rules: NewRules,
    ) -> Result<Self> {
        let (mut strays, mut has_new_rules) = (Self::default(), false);
        while !found.is_empty() {
            strays.litter.extend(take_named(&mut found, ".git"));
            if found.iter().any(|it| it.name() == IGNORE_FILE) {
                (has_new_rules, *rules) = (true, Rules::default());
                if new_rules == NewRules::Delete {
                    let files = take_named(&mut found, IGNORE_FILE);
                    site.blocking(move |site| remove_all(site, &files)).await?;
                }
            }
            let paths: Vec<&Path> = found.iter().map(|it| it.path.as_path()).collect();
            let ignored = rules.matches(|words| site.git(words), &paths).await?;
            let mut dirs = Vec::new();
            for (it, _) in found.into_iter().zip(ignored).filter(|(_, ignored)| !ignored) {
                match it.shape {
                    Shape::File => strays.files.push(it.path),
                    Shape::Dir => dirs.push(it.path),
                    Shape::Special => strays.litter.push(it.path),
                }
            }
            if dirs.is_empty() {
                break;
            }
            strays.dirs.extend(dirs.iter().cloned());
            found = site.blocking(move |site| list_all(site, &dirs)).await?;
        }
        if has_new_rules {
            // No stamp would tell us when an untracked file changes.
            *rules = Rules::default();
        }
        Ok(strays)
    }

    /// Removes them. A directory stays if something ignored is left in it. Blocks.
    pub fn sweep(&self, site: &Site) -> Result<()> {
        remove_all(site, &self.files)?;
        remove_all(site, &self.litter)?;
        for dir in self.dirs.iter().rev().map(|dir| site.root.join(dir)) {
            match fs::remove_dir(&dir) {
                Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => {}
                removed => removed.at(&dir)?,
            }
        }
        Ok(())
    }
}

fn take_named(found: &mut Vec<Found>, name: &str) -> Vec<PathBuf> {
    found.extract_if(.., |it| it.name() == name).map(|it| it.path).collect()
}

/// Blocks.
pub(super) fn remove_all<'a>(
    site: &Site,
    paths: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<()> {
    paths.into_iter().try_for_each(|path| disk::remove(&site.root.join(path)))
}

/// What is in a directory. Blocks.
pub(super) fn list(site: &Site, dir: &Path) -> Result<Vec<Found>> {
    let path = site.root.join(dir);
    let entries = match fs::read_dir(&path) {
        // As git does with, say, a database's directory that belongs to another account.
        Err(error) if error.kind() == ErrorKind::PermissionDenied && site.owner == Owner::User => {
            return Ok(Vec::new());
        }
        entries => entries.at(&path)?,
    };
    let describe = |entry: std::io::Result<fs::DirEntry>| {
        let entry = entry?;
        let shape = match entry.file_type()? {
            kind if kind.is_dir() => Shape::Dir,
            kind if kind.is_file() || kind.is_symlink() => Shape::File,
            _ => Shape::Special,
        };
        Ok(Found { path: dir.join(entry.file_name()), shape })
    };
    entries.map(describe).collect::<std::io::Result<_>>().at(&path)
}

fn list_all(site: &Site, dirs: &[PathBuf]) -> Result<Vec<Found>> {
    let mut found = Vec::new();
    for dir in dirs {
        site.permit(dir);
        if !is_cache(&site.root.join(dir)) {
            found.extend(list(site, dir)?);
        }
    }
    Ok(found)
}

/// Tools make a virtual environment or cache ignore itself, so projects often have no rule for it.
fn is_cache(dir: &Path) -> bool {
    let ignores_all =
        |rules: Vec<u8>| rules.split(|&byte| byte == b'\n').any(|rule| rule.trim_ascii() == b"*");
    ["CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|mark| disk::exists(&dir.join(mark)))
        && disk::read_note(&dir.join(IGNORE_FILE)).is_some_and(ignores_all)
}
