//! Workspaces and delivery with the real npm, uv, Python, git-lfs and gh, all of them offline.

mod github;
mod lfs;
mod npm;
mod pull_request;
mod python;
mod systemd;

use std::env;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use crate::support::World;

/// A world that has those of the pinned programs on its `PATH`.
fn world_with(names: &[&str]) -> World {
    let installed = env::var_os("RALPH_CONTRACT_TOOLS").map(PathBuf::from);
    let installed = installed.expect("the tools: run these tests with `cargo xtask contract`");
    let world = World::new();
    for name in names {
        symlink(installed.join(name).canonicalize().expect(name), world.bin().join(name)).unwrap();
    }
    world
}
