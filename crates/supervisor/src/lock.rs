//! One supervisor per state directory.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;

use ralph_ipc::StateDir;

const STICKY: u32 = 0o1000;

/// Held until it is dropped or the process ends, however it ends.
pub(crate) struct Lock {
    _file: File,
}

impl Lock {
    /// Makes `state` a private directory and locks it. `None` if another supervisor has it.
    pub fn take(state: &StateDir) -> io::Result<Option<Self>> {
        make_private(state.path())?;
        let mut file =
            File::options().create(true).append(true).mode(0o600).open(state.lock_file())?;
        for tries_left in (0..500).rev() {
            match file.try_lock() {
                Ok(()) => break,
                // A child that a crash caught between fork and exec has the lock for an instant more.
                Err(TryLockError::WouldBlock)
                    if tries_left > 0 && Self::holder(state).is_some_and(is_gone) =>
                {
                    std::thread::sleep(Duration::from_millis(10));
                }
                Err(TryLockError::WouldBlock) => return Ok(None),
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
        // The pid is only a hint, so a full disk need not stop the start.
        file.set_len(0).and_then(|()| writeln!(file, "{}", std::process::id())).ok();
        Ok(Some(Self { _file: file }))
    }

    /// The process that took the lock last.
    pub fn holder(state: &StateDir) -> Option<u32> {
        fs::read_to_string(state.lock_file()).ok()?.trim().parse().ok()
    }
}

fn is_gone(pid: u32) -> bool {
    let pid = rustix::process::Pid::from_raw(pid.cast_signed().max(0));
    pid.is_some_and(|pid| rustix::process::test_kill_process(pid) == Err(rustix::io::Errno::SRCH))
}

fn make_private(dir: &Path) -> io::Result<()> {
    if dir.is_file() {
        return Err(io::Error::other("it is a file"));
    }
    DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    let metadata = dir.metadata()?;
    if metadata.uid() != rustix::process::geteuid().as_raw() {
        return Err(io::Error::other("it belongs to another user"));
    }
    // Closing a directory such as /tmp to others would break the machine.
    if metadata.mode() & STICKY != 0 {
        return Err(io::Error::other("it is shared with other users"));
    }
    fs::set_permissions(dir, Permissions::from_mode(0o700))
}

#[cfg(test)]
mod tests {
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
