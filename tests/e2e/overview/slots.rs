//! A task that waits for a slot says who holds them.

use super::other_project;
use crate::support::*;

#[test]
fn another_projects_task_is_named_and_so_is_the_next() {
    let world = World::new();
    world.set("max_parallel", 1).plan("- A `id: a`\n- B `id: b`");
    world.agent("signal $RALPH_TASK_ID; await go-$RALPH_TASK_ID; echo x >$RALPH_TASK_ID");
    let blog = other_project(&world, "blog", "- Theme `id: theme`\n");
    world.command("run plan.md --background").dir(&blog).run().success();
    world.await_signal("theme");

    let mut run = world.spawn("run plan.md");
    let held = format!("2 tasks wait for a slot, held by plan plan in {} (theme)", blog.display());
    run.await_text(&held);
    world.ralph("status").success().says(&held);
    let holder = json!({"project": blog, "plan": "plan", "slots": 1, "tasks": ["theme"]});
    assert_eq!(world.plan_status()["slot_holders"], json!([holder]));
    let mut tui = world.command("tui").spawn_on_terminal();
    tui.await_text("(theme)");

    world.signal("go-theme").await_signal("a");
    world.ralph("status").success().says("b waits for a slot, held by a");
    world.signal("go-a").await_signal("b");
    assert_eq!(world.plan_status()["slot_holders"], json!([]));
    world.signal("go-b");
    assert_eq!(run.finish().success().stdout.matches("for a slot").count(), 1);
}
