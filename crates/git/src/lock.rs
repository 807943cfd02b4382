//! A file lock that our git children inherit, so that it is released only when they have exited
//! too.

use std::fs::{self, File, TryLockError};
use std::io::Seek;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::command::GIT_TIMEOUT;
use crate::disk::{self, blocking};
use crate::error::{GitError, IoContext, Result};

const MAX_RETRY_DELAY: Duration = Duration::from_millis(100);

pub(crate) struct Lock {
    file: File,
    path: PathBuf,
}

impl Lock {
    /// Waits for any git that a crashed or cancelled owner left running.
    pub async fn acquire(path: &Path) -> Result<Self> {
        let path = path.to_owned();
        let lock = blocking(move || {
            let open = || disk::open_or_create(&path);
            let file = open().or_else(|_| {
                path.parent().map_or(Ok(()), fs::create_dir_all)?;
                open()
            });
            Ok(Self { file: file.with_path(&path)?, path })
        })
        .await?;
        let (started, mut delay) = (Instant::now(), Duration::from_millis(1));
        loop {
            match lock.file.try_lock() {
                Ok(()) => return Ok(lock),
                Err(TryLockError::Error(error)) => return Err(error).with_path(&lock.path),
                Err(TryLockError::WouldBlock) if started.elapsed() > GIT_TIMEOUT => {
                    let path = lock.path.display();
                    return Err(GitError::Refused(format!(
                        "an earlier git process still holds {path}; end it and try again"
                    )));
                }
                Err(TryLockError::WouldBlock) => tokio::time::sleep(delay).await,
            }
            delay = MAX_RETRY_DELAY.min(delay * 2);
        }
    }

    /// Writes `input` to the locked file, and returns a handle for a child's stdin. The child then
    /// shares the lock.
    pub fn share(&self, input: &[u8]) -> Result<File> {
        let mut file = self.file.try_clone().with_path(&self.path)?;
        disk::overwrite(&file, input).and_then(|()| file.rewind()).with_path(&self.path)?;
        Ok(file)
    }

    pub fn file(&self) -> &File {
        &self.file
    }
}
