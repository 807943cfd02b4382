//! A reviewer that stops at a budget of its own.

use super::{GREET, outcomes, served_by, stream};
use crate::support::World;

#[test]
fn each_stop_costs_an_attempt() {
    let world = World::new();
    world.plan(GREET).agent("touch hello").set("review", "all").set("reviewer", "judge");
    stream::bind(&world, "judge", "replay claude-budget; exit 1");
    world.set("max_turns", 12).ralph("run plan.md").code(1).says("a budget of its own");
    assert_eq!(outcomes(&world, "greet"), ["agent_error"; 3]);
    assert_eq!(served_by(&world), ["sh", "judge"].repeat(3));
    assert!(world.landed().is_empty());

    stream::bind(&world, "judge", r#"report '{"pass": true}'; result"#);
    world.ralph("run plan.md").success();
    assert_eq!(world.landed(), ["greet"]);
}
