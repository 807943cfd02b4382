//! A database that refuses a write while the supervisor runs.

use super::{GREET, assert_delivered_once, assert_paused, database};
use crate::support::World;

#[test]
fn a_turn_that_cannot_be_recorded_does_not_start() {
    let world = World::new();
    world.plan(GREET).agent("touch hello").ralph("service start").success();
    let supervisor = world.supervisor_pid();
    database::execute(
        &world,
        r#"CREATE TRIGGER refuse BEFORE INSERT ON task_progress
        WHEN instr(NEW.progress, '"in_turn"') BEGIN SELECT RAISE(FAIL, 'no room'); END"#,
    );
    world.ralph("run plan.md").code(1).says("no room");
    assert_paused(&world, "disk");
    world.await_no_leftovers();
    assert!(world.turns().is_empty());

    database::execute(&world, "DROP TRIGGER refuse");
    world.ralph("run plan.md").success();
    assert_eq!(world.supervisor_pid(), supervisor);
    assert_eq!(world.worked(), ["greet"]);
    assert_eq!(world.task("greet")["attempts"], 1);
    assert_delivered_once(&world, &["greet"]);
}
