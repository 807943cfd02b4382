//! File operations that hold whatever an agent left at the path. All but `blocking` block.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use tokio::task::JoinHandle;

use crate::error::{At, GitError, Result};
pub(crate) use crate::os::permit;
use crate::os::write_at_start;

const NOTE_LIMIT: u64 = 64 << 10;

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

/// A small regular file, less its final newline. A pipe in its place cannot make this wait.
pub(crate) fn read_note(path: &Path) -> Option<Vec<u8>> {
    path.symlink_metadata().ok().filter(fs::Metadata::is_file)?;
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(NOTE_LIMIT).read_to_end(&mut bytes).ok()?;
    bytes.pop_if(|last| *last == b'\n');
    Some(bytes)
}

/// Makes `path` a file that holds `note` and a newline, unless it is one already.
pub(crate) fn write_note(path: &Path, note: &[u8]) -> Result<()> {
    if read_note(path).is_some_and(|old| old == note) {
        return Ok(());
    }
    replace(path, |file| file.write_all(&[note, b"\n"].concat()))
}

/// Opens a file of our own for reading and writing, with what it holds.
pub(crate) fn open_or_create(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}

/// Emptying or replacing a file would make ext4 flush it.
pub(crate) fn overwrite(file: &File, bytes: &[u8]) -> io::Result<()> {
    write_at_start(file, bytes)?;
    file.set_len(bytes.len() as u64)
}

/// Copies an index with its time, by which git knows which entries to doubt.
pub(crate) fn copy_index(from: &Path, to: &Path) -> Result<()> {
    let mut source = File::open(from).at(from)?;
    replace(to, |file| {
        io::copy(&mut source, file)?;
        file.set_modified(source.metadata()?.modified()?)
    })
}

/// Puts a file in place in one step, so that no other git sees half of it.
fn replace(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
    let draft = path.with_added_extension("ralph-new");
    remove(&draft)?;
    File::create_new(&draft).and_then(|mut file| fill(&mut file)).at(&draft)?;
    if is_dir(path) {
        remove(path)?;
    }
    fs::rename(&draft, path).at(path)
}

/// Makes `path` a directory that we can use, whatever is there.
pub(crate) fn make_dir(path: &Path) -> Result<()> {
    if is_dir(path) {
        permit(path);
        return Ok(());
    }
    remove(path)?;
    // Another thread may remove the parent, if it was empty, just after we made it.
    fs::create_dir_all(path).or_else(|_| fs::create_dir_all(path)).at(path)
}

/// Removes a file, a link or a whole directory, even a read-only one. Nothing there is fine.
pub(crate) fn remove(path: &Path) -> Result<()> {
    let removed = if is_dir(path) {
        fs::remove_dir_all(path).or_else(|_| {
            permit_all(path);
            fs::remove_dir_all(path)
        })
    } else {
        fs::remove_file(path)
    };
    match removed {
        Err(error) if is_absence(&error) => Ok(()),
        other => other.at(path),
    }
}

pub(crate) fn is_absence(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// [`permit`]s a directory and every one beneath it.
pub(crate) fn permit_all(dir: &Path) {
    let mut pending = vec![dir.to_owned()];
    while let Some(dir) = pending.pop() {
        permit(&dir);
        pending.extend(children(&dir).filter(|path| is_dir(path)));
    }
}
