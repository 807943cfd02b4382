//! What only remote workers do. `cargo xtask remote` runs the tests of other folders on them too.

mod failing;
mod starting;
mod working;

use crate::support::{BINARY, World};

/// As on another machine, a worker has none of the user's variables, and no settings of git's.
const CLEAN: &str = r#"env -i HOME="$HOME" PATH="$HOME/bin:$PATH" SCRATCH="$SCRATCH" "$@""#;

/// A world whose plan makes a file for each of `ids` in turn, on workers. Its agent runs `script`
/// first, with the number of its turn in `$turn`.
fn making(ids: &str, script: &str) -> World {
    let world =
        crate::workspaces::making(ids, &format!("turn=$(grep -c . \"$SCRATCH/turns\")\n{script}"));
    world
        .behind(&format!("exec {CLEAN}"))
        .set("executor.binary", BINARY)
        .set("executor.env", ["SCRATCH"]);
    world
}

/// Returns once no worker has a process or a file.
fn await_nothing_left(world: &World) {
    world.await_no_leftovers();
    assert_eq!(world.worker_dirs(), [] as [std::path::PathBuf; 0]);
}
