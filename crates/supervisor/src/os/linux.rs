//! Linux: `/proc` and inotify.

use std::io;
use std::path::Path;

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

pub(super) fn recorded_parent(pid: u32) -> Option<u32> {
    parent_in_stat(&std::fs::read(format!("/proc/{pid}/stat")).ok()?)
}

/// Reads `PID (NAME) STATE PARENT …`, where a process chooses its own name.
fn parent_in_stat(stat: &[u8]) -> Option<u32> {
    let after_name = stat.rsplit(|byte| *byte == b')').next()?;
    str::from_utf8(after_name).ok()?.split_whitespace().nth(1)?.parse().ok()
}

/// Blocks while `condition` is true, checking again whenever `dir` or an entry of it is removed.
pub(crate) fn watch_while(dir: &Path, condition: impl Fn() -> bool) -> io::Result<()> {
    let events = inotify::init(CreateFlags::CLOEXEC)?;
    let removals = WatchFlags::DELETE | WatchFlags::MOVE | WatchFlags::MOVE_SELF;
    let watched = inotify::add_watch(&events, dir, removals);
    while condition() {
        watched?;
        rustix::io::retry_on_intr(|| rustix::io::read(&events, &mut [0; 4096]))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pose_as_a_parent() {
        assert_eq!(parent_in_stat(b"7 (\xff) S 1 ) S 42 7 7"), Some(42));
    }
}
