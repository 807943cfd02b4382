//! File operations that stay safe where an agent has been, and keep off the async threads.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Component, Path, PathBuf};

use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;

pub(crate) use crate::os::free_bytes;
use crate::os::symlink;

/// Runs file work on a thread that may block.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(io::Error::other)?
}

/// Makes an error name its path.
pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

/// Up to `limit` bytes of a plain file. A link, a fifo or a device gives nothing.
pub(crate) fn read_plain(path: &Path, limit: u64) -> Option<String> {
    fs::symlink_metadata(path).ok().filter(fs::Metadata::is_file)?;
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(limit).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// What is in a directory; nothing if it cannot be read.
pub(crate) fn children(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The SHA-256 of a file, in hexadecimal; `None` if it is no file that can be read.
pub(crate) fn sha256(path: &Path) -> Option<String> {
    let mut hasher = Sha256::new();
    let mut file = File::open(Some(path).filter(|path| path.is_file())?).ok()?;
    io::copy(&mut file, &mut hasher).ok()?;
    Some(format!("{:x}", hasher.finalize()))
}

/// Removes whatever is at `path`, without following a link.
pub(crate) fn remove(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).map_err(at(path)),
        Ok(_) => fs::remove_file(path).map_err(at(path)),
        Err(_) => Ok(()),
    }
}

/// Makes the directories that lead to `path` under `root`.
///
/// An agent may have left a link on the way, and Ralph is not contained, so none is followed.
pub(crate) fn create_parents(root: &Path, path: &Path) -> io::Result<()> {
    let mut dir = root.to_owned();
    for part in path.parent().into_iter().flat_map(Path::components) {
        match part {
            Component::Normal(name) => dir.push(name),
            Component::CurDir => continue,
            _ => return Err(at(path)(io::Error::other("it leaves the project"))),
        }
        if !fs::symlink_metadata(&dir).is_ok_and(|found| found.is_dir()) {
            remove(&dir)?;
            fs::create_dir(&dir).map_err(at(&dir))?;
        }
    }
    Ok(())
}

/// The outermost parent of `path` under `root` that is a link or a file, which [`create_parents`]
/// would remove.
pub(crate) fn non_directory_parent<'a>(root: &Path, path: &'a Path) -> Option<&'a Path> {
    let is_no_dir = |dir: &&Path| fs::symlink_metadata(root.join(dir)).is_ok_and(|it| !it.is_dir());
    path.ancestors().skip(1).filter(|dir| !dir.as_os_str().is_empty()).filter(is_no_dir).last()
}

/// Copies a file with its time, by which build tools know it, and shares its blocks where the disk can.
pub(crate) fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    reflink_copy::reflink_or_copy(from, to)?;
    let original = from.metadata()?;
    fs::set_permissions(to, original.permissions())?;
    File::open(to)?.set_modified(original.modified()?)
}

/// Copies `path`, a file or a directory, from under `source` to the same place under `root`.
pub(crate) fn copy_into(
    source: &Path,
    root: &Path,
    path: &Path,
    cancel: &CancellationToken,
) -> io::Result<()> {
    copy_for(source, root, root, path, cancel)
}

/// As [`copy_into`]. A link to something under `source` leads to the same under `final_root`.
fn copy_for(
    source: &Path,
    root: &Path,
    final_root: &Path,
    path: &Path,
    cancel: &CancellationToken,
) -> io::Result<()> {
    let moved =
        |link: PathBuf| link.strip_prefix(source).map(|rest| final_root.join(rest)).unwrap_or(link);
    create_parents(root, path)?;
    let (from, to) = (source.join(path), root.join(path));
    remove(&to)?;
    if from.is_file() {
        return copy_file(&fs::canonicalize(&from)?, &to).map_err(at(&from));
    }
    for entry in walkdir::WalkDir::new(&from) {
        let entry = entry?;
        let target = to.join(entry.path().strip_prefix(&from).map_err(io::Error::other)?);
        match entry.file_type() {
            _ if entry.depth() == 0 => fs::create_dir(&to),
            kind if kind.is_dir() => fs::create_dir(&target),
            kind if kind.is_file() => copy_file(entry.path(), &target),
            kind if kind.is_symlink() => symlink(moved(fs::read_link(entry.path())?), &target),
            _ => Ok(()),
        }
        .map_err(at(entry.path()))?;
        if cancel.is_cancelled() {
            return Err(io::ErrorKind::Interrupted.into());
        }
    }
    Ok(())
}

/// As [`copy_into`], but by way of `staging`, so that a copy that is cut short is never taken for a
/// whole one.
pub(crate) fn copy_atomically(
    source: &Path,
    staging: &Path,
    root: &Path,
    path: &Path,
    cancel: &CancellationToken,
) -> io::Result<()> {
    fs::create_dir_all(staging).map_err(at(staging))?;
    copy_for(source, staging, root, path, cancel)?;
    create_parents(root, path)?;
    let to = root.join(path);
    remove(&to)?;
    fs::rename(staging.join(path), &to).map_err(at(&to))
}

/// Replaces a user's file in one step, keeping its permissions and any link to it.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let partial = path.with_added_extension("ralph-partial");
    remove(&partial)?;
    let write = || {
        let mut file = File::create_new(&partial)?;
        file.write_all(bytes)?;
        if let Ok(old) = fs::metadata(&path) {
            file.set_permissions(old.permissions())?;
        }
        file.sync_all()?;
        fs::rename(&partial, &path)
    };
    write().inspect_err(|_| drop(remove(&partial))).map_err(at(&path))
}

/// A file's new contents; `None` removes whatever is at the path.
pub(crate) type FileEdit = (PathBuf, Option<Vec<u8>>);

/// Writes each file under `root` atomically, in order, and never through a link.
pub(crate) async fn write_files(root: &Path, edits: Vec<FileEdit>) -> io::Result<()> {
    let root = root.to_owned();
    blocking(move || {
        for (path, bytes) in edits {
            create_parents(&root, &path)?;
            let path = root.join(path);
            if bytes.is_none() || !fs::symlink_metadata(&path).is_ok_and(|found| found.is_file()) {
                remove(&path)?;
            }
            bytes.map(|bytes| replace(&path, &bytes)).transpose()?;
        }
        Ok(())
    })
    .await
}

/// With less free space than this, git may not finish what it starts.
pub(crate) const MIN_FREE_BYTES: u64 = 1 << 20;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_does_not_go_through_a_planted_link() {
        let dir = tempfile::tempdir().unwrap();
        let [source, root, victim] = ["source", "root", "victim"].map(|it| dir.path().join(it));
        for path in [&source.join("config"), &root, &victim] {
            fs::create_dir_all(path).unwrap();
        }
        fs::write(source.join("config/.env"), "secret").unwrap();
        symlink(&victim, root.join("config")).unwrap();

        copy_into(&source, &root, Path::new("config/.env"), &Default::default()).unwrap();
        assert_eq!(fs::read_to_string(root.join("config/.env")).unwrap(), "secret");
        assert_eq!(fs::read_dir(victim).unwrap().count(), 0);
    }

    #[test]
    fn a_cancelled_copy_leaves_no_part_of_a_directory() {
        let dir = tempfile::tempdir().unwrap();
        let [source, staging, root] = ["source", "staging", "root"].map(|it| dir.path().join(it));
        for path in [&source.join("cache"), &root] {
            fs::create_dir_all(path).unwrap();
        }
        fs::write(source.join("cache/entry"), "whole").unwrap();
        let copy = |cancel| copy_atomically(&source, &staging, &root, Path::new("cache"), &cancel);

        let cancelled = CancellationToken::new();
        cancelled.cancel();
        assert_eq!(copy(cancelled).unwrap_err().kind(), io::ErrorKind::Interrupted);
        assert!(!root.join("cache").exists());

        copy(CancellationToken::new()).unwrap();
        assert_eq!(fs::read_to_string(root.join("cache/entry")).unwrap(), "whole");
    }
}
