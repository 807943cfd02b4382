//! From a well-known agent on `PATH` to a task that it has landed, by doing as Ralph says.

use std::os::unix::fs::symlink;

use super::LIBRARY;
use crate::support::{BINARY, World};

#[test]
fn the_suggested_command_binds_it_with_its_state_writable() {
    let world = World::new();
    world.plan("- Write a greeting `id: greet` `accept: test -f hello`");
    let script = "begin; echo \"$@\" >~/.gemini/args && touch hello; say Done; stop end_turn";
    world.program("gemini", &format!("{LIBRARY}{script}"));
    symlink(BINARY, world.bin().join("radioactive_ralph")).unwrap();
    let bind = r#"radioactive_ralph config set bindings.gemini '{ type = "acp", binary = "gemini", args = ["--acp"] }'"#;

    world.ralph("run plan.md").code(2).says(bind).says("--provider gemini");
    world.ralph("run plan.md --provider gemini").code(2).says(bind);
    world.ralph("doctor").code(1).says(bind).says("config set provider gemini");
    assert_eq!(world.notes("heard"), [""; 0]);

    world.sh(bind);

    world.ralph("run plan.md --provider gemini").success();
    assert_eq!(world.read(world.home().join(".gemini/args")), "--acp\n");
    world.ralph("doctor").never_says("not bound");
}
