//! A lock that the git we start holds too, so that it is free only once both have ended.

use std::fs::{self, File, TryLockError};
use std::io::Seek;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::command::TIMEOUT;
use crate::disk::{self, blocking};
use crate::error::{At, GitError, Result};

const LONGEST_PAUSE: Duration = Duration::from_millis(100);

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
            Ok(Self { file: file.at(&path)?, path })
        })
        .await?;
        let (since, mut pause) = (Instant::now(), Duration::from_millis(1));
        loop {
            match lock.file.try_lock() {
                Ok(()) => return Ok(lock),
                Err(TryLockError::Error(error)) => return Err(error).at(&lock.path),
                Err(TryLockError::WouldBlock) if since.elapsed() > TIMEOUT => {
                    let path = lock.path.display();
                    return Err(GitError::Refused(format!(
                        "an earlier git process still holds {path}; end it and try again"
                    )));
                }
                Err(TryLockError::WouldBlock) => tokio::time::sleep(pause).await,
            }
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    /// The locked file, holding `input`. A child that has it as stdin shares the lock.
    pub fn share(&self, input: &[u8]) -> Result<File> {
        let mut file = self.file.try_clone().at(&self.path)?;
        disk::overwrite(&file, input).and_then(|()| file.rewind()).at(&self.path)?;
        Ok(file)
    }

    pub fn file(&self) -> &File {
        &self.file
    }
}
