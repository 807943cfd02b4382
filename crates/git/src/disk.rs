//! File operations that work whatever an agent left at the path. The synchronous ones block.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use tokio::task::JoinHandle;

use crate::error::{GitError, IoContext, Result};
pub(crate) use crate::os::restore_permissions;
use crate::os::write_at_start;

const MAX_SMALL_FILE_BYTES: u64 = 64 << 10;

/// Runs `work` off the async threads.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    join(tokio::task::spawn_blocking(work)).await
}

/// Waits for a task, and passes on its panic.
pub(crate) async fn join<T>(task: JoinHandle<Result<T>>) -> Result<T> {
    task.await.unwrap_or_else(|error| match error.try_into_panic() {
        Ok(panic) => std::panic::resume_unwind(panic),
        Err(error) => Err(GitError::Refused(error.to_string())),
    })
}

pub(crate) fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Whether `path` is a directory itself, not a link to one.
pub(crate) fn is_dir(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|it| it.is_dir())
}

/// What is in a directory; nothing if it cannot be read.
pub(crate) fn children(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Everything beneath `dir` that is no directory.
pub(crate) fn descendants(dir: &Path) -> Vec<PathBuf> {
    let (mut found, mut pending) = (Vec::new(), children(dir).collect::<Vec<_>>());
    while let Some(path) = pending.pop() {
        if is_dir(&path) { pending.extend(children(&path)) } else { found.push(path) }
    }
    found
}

/// Up to `limit` bytes of a regular file. Anything else is `None`, because opening a FIFO would
/// block.
pub(crate) fn read_start(path: &Path, limit: u64) -> Option<Vec<u8>> {
    path.symlink_metadata().ok().filter(fs::Metadata::is_file)?;
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(limit).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// Reads a small regular file, without its final newline.
pub(crate) fn read_small_file(path: &Path) -> Option<Vec<u8>> {
    let mut bytes = read_start(path, MAX_SMALL_FILE_BYTES)?;
    bytes.pop_if(|last| *last == b'\n');
    Some(bytes)
}

pub(crate) fn write_file(path: &Path, contents: &[u8]) -> Result<()> {
    replace(path, |file| file.write_all(contents))
}

/// Writes `contents` and a newline, unless the file already holds them.
pub(crate) fn write_small_file(path: &Path, contents: &[u8]) -> Result<()> {
    if read_small_file(path).is_some_and(|old| old == contents) {
        return Ok(());
    }
    write_file(path, &[contents, b"\n"].concat())
}

/// Opens a file for reading and writing, without truncating it.
pub(crate) fn open_or_create(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}

/// Rewrites a file in place. Truncating it to zero or renaming over it would make ext4 flush it,
/// which is slow.
pub(crate) fn overwrite(file: &File, bytes: &[u8]) -> io::Result<()> {
    write_at_start(file, bytes)?;
    file.set_len(bytes.len() as u64)
}

/// Copies an index and its mtime, which git uses to detect racily clean entries.
pub(crate) fn copy_index(from: &Path, to: &Path) -> Result<()> {
    let mut source = File::open(from).with_path(from)?;
    replace(to, |file| {
        io::copy(&mut source, file)?;
        file.set_modified(source.metadata()?.modified()?)
    })
}

/// Replaces a file atomically, so that no git reads a partial one.
fn replace(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
    let temp_file = path.with_added_extension("ralph-new");
    remove(&temp_file)?;
    File::create_new(&temp_file).and_then(|mut file| fill(&mut file)).with_path(&temp_file)?;
    if is_dir(path) {
        remove(path)?;
    }
    fs::rename(&temp_file, path).with_path(path)
}

/// Makes `path` a directory that we can use, whatever is there.
pub(crate) fn make_dir(path: &Path) -> Result<()> {
    if is_dir(path) {
        restore_permissions(path);
        return Ok(());
    }
    remove(path)?;
    // Another thread may remove the parent, if it was empty, just after we made it.
    fs::create_dir_all(path).or_else(|_| fs::create_dir_all(path)).with_path(path)
}

/// Removes a file, a symlink or a whole directory, even a read-only one. A missing path is not an
/// error.
pub(crate) fn remove(path: &Path) -> Result<()> {
    let removed = if is_dir(path) {
        fs::remove_dir_all(path).or_else(|_| {
            restore_permissions_recursively(path);
            fs::remove_dir_all(path)
        })
    } else {
        fs::remove_file(path)
    };
    match removed {
        Err(error) if is_not_found(&error) => Ok(()),
        other => other.with_path(path),
    }
}

pub(crate) fn is_not_found(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// Calls [`restore_permissions`] on a directory and every directory beneath it.
pub(crate) fn restore_permissions_recursively(dir: &Path) {
    let mut pending = vec![dir.to_owned()];
    while let Some(dir) = pending.pop() {
        restore_permissions(&dir);
        pending.extend(children(&dir).filter(|path| is_dir(path)));
    }
}
