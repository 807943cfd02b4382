//! One supervisor per state directory.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::time::Duration;

use ralph_ipc::StateDir;

use crate::os;

/// Held until it is dropped or the process ends, however it ends.
pub(crate) struct Lock {
    _file: File,
}

impl Lock {
    /// Makes `state` a private directory and locks it. `None` if another supervisor has it.
    pub fn take(state: &StateDir) -> io::Result<Option<Self>> {
        os::make_private(state.path())?;
        let mut file = os::open_private(&state.lock_file())?;
        for tries_left in (0..500).rev() {
            match file.try_lock() {
                Ok(()) => break,
                // After a crash, a child between fork and exec holds the lock a moment longer.
                Err(TryLockError::WouldBlock)
                    if tries_left > 0 && Self::holder(state).is_some_and(os::is_gone) =>
                {
                    std::thread::sleep(Duration::from_millis(10));
                }
                Err(TryLockError::WouldBlock) => return Ok(None),
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
        // The pid is only a hint, so a full disk need not stop the start.
        os::truncate(&file, &state.lock_file())
            .and_then(|()| writeln!(file, "{}", std::process::id()))
            .ok();
        Ok(Some(Self { _file: file }))
    }

    /// The process that took the lock last.
    pub fn holder(state: &StateDir) -> Option<u32> {
        fs::read_to_string(state.lock_file()).ok()?.trim().parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use std::fs::Permissions;
    use std::os::unix::fs::{MetadataExt, PermissionsExt};

    use super::*;

    fn dir_with_mode(mode: u32) -> (tempfile::TempDir, StateDir) {
        let dir = tempfile::tempdir().unwrap();
        fs::set_permissions(dir.path(), Permissions::from_mode(mode)).unwrap();
        let state = StateDir::at(dir.path());
        (dir, state)
    }

    fn mode(state: &StateDir) -> u32 {
        state.path().metadata().unwrap().mode() & 0o7777
    }

    #[test]
    fn the_first_comer_holds_a_private_directory() {
        let (_dir, state) = dir_with_mode(0o755);
        let _held = Lock::take(&state).unwrap().unwrap();
        assert!(Lock::take(&state).unwrap().is_none());
        assert_eq!(Lock::holder(&state), Some(std::process::id()));
        assert_eq!(mode(&state), 0o700);
    }

    #[test]
    fn a_shared_directory_is_refused_and_left_as_it_is() {
        let (_dir, state) = dir_with_mode(0o1777);
        assert!(Lock::take(&state).err().unwrap().to_string().contains("shared"));
        assert_eq!(mode(&state), 0o1777);
    }
}
