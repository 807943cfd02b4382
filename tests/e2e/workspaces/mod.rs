//! The worktrees that agents and checks work in: what is in them, and what lands from them.

mod agents;
mod branches;
mod builds;
mod environment;
mod left_out;
mod mishaps;
mod missing_programs;
mod own_repository;
mod pool;
mod reading;
mod repositories;
mod setup;
mod trial;

use std::path::PathBuf;

use crate::support::World;

/// A step of the plans here, which is done once there is a file of its name.
fn step(id: &str) -> String {
    format!("1. Make {id} `id: {id}` `accept: test -f {id}`\n")
}

/// A world whose plan makes a file for each of `ids` in turn, and whose agent runs `script` first.
pub fn making(ids: &str, script: &str) -> World {
    let world = World::new();
    world.plan(&ids.split(' ').map(step).collect::<String>());
    world.agent(&format!("set -e\n{script}\necho made >\"$RALPH_TASK_ID\""));
    world.set("max_attempts", 1);
    world
}

/// The paths that HEAD holds, joined by spaces.
fn tracked(world: &World) -> String {
    world.git("ls-tree -r -z --name-only HEAD").trim_end_matches('\0').replace('\0', " ")
}

/// How many worktrees there are beside the checkout: Ralph's, and those that git knows of.
pub fn worktrees(world: &World) -> usize {
    let list = |dir: PathBuf| dir.read_dir().into_iter().flatten().flatten().map(|it| it.path());
    let homes = list(world.state().path().join("work")).flat_map(list);
    let ralphs = homes.filter(|home| home.join("tree").exists()).count();
    ralphs + world.git("worktree list").lines().count() - 1
}
