//! Linux and macOS.

use std::fs::{DirBuilder, Metadata};
use std::io;
pub(crate) use std::os::unix::fs::symlink;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;

/// Makes `dir` and its missing parents, for this user alone.
pub(crate) fn make_private_dir(dir: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir)
}

pub(crate) fn inode(metadata: &Metadata) -> u64 {
    metadata.ino()
}

/// How many bytes can still be written under `dir`.
pub(crate) fn free_bytes(dir: &Path) -> u64 {
    // Some file systems have no size, and report none.
    let disk = rustix::fs::statvfs(dir).ok().filter(|disk| disk.f_blocks > 0);
    let free = |disk: rustix::fs::StatVfs| {
        let blocks = if ralph_agent_pty::is_root() { disk.f_bfree } else { disk.f_bavail };
        blocks.saturating_mul(disk.f_frsize)
    };
    disk.map_or(u64::MAX, free)
}

pub(crate) fn in_new_process_group(command: &mut tokio::process::Command) {
    command.process_group(0);
}
