//! One place to look: every project at once, a whole plan's diff, and who holds the slots.

mod diff;
mod projects;
mod slots;
mod waiting;

use std::path::PathBuf;

use crate::support::World;

/// Makes a second project beside the world's own, with `plan` as its `plan.md`.
fn other_project(world: &World, name: &str, plan: &str) -> PathBuf {
    let dir = world.root().join(name);
    world.write(dir.join("plan.md"), plan);
    world.sh(&format!("cd '../{name}' && git init -q && git add . && git commit -qm Start"));
    dir
}
