//! An agent's honest ways out, and what it is told so that it need not guess.

use super::PASS;
use crate::support::World;

#[test]
fn a_report_of_failure_fails_the_attempt_whatever_has_changed() {
    for (status, code) in
        [("failed", 1), ("Error", 1), ("partial", 1), ("incomplete", 1), ("great", 0)]
    {
        let world = World::new();
        world.plan("- A `id: a` `accept: test -f a`").set("max_attempts", 2);
        world.agent(&format!(
            r#"touch a; report '{{"status": "{status}", "summary": "No idea."}}'"#
        ));
        let output = world.ralph("run plan.md").code(code);
        assert_eq!(world.exists("a"), code == 0);
        if code == 1 {
            output.says("gave_up").says("No idea.");
            assert!(world.prompt("a", 2).contains("No idea."));
        }
        assert!(world.prompt("a", 1).contains("To give up is a good answer"));
    }
}

#[test]
fn a_last_message_that_only_asks_is_a_doubt() {
    for (message, verdict) in
        [("Which port should it use?", "reviewed question"), ("Done. Anything else?", "claimed")]
    {
        let world = World::new();
        world.plan("- A `id: a`").agent(&format!("touch a; echo '{message}'")).judge(PASS);
        world.ralph("run plan.md").success();
        assert_eq!(world.verdict("a"), verdict);
    }
}

#[test]
fn a_worker_is_told_its_neighbours_and_whether_its_work_has_landed() {
    let world = World::new();
    world.plan("1. First `id: a`\n2. Second `id: b`\n3. Third `id: c`");
    world.agent("echo >>$RALPH_TASK_ID").ralph("run plan.md").success();
    let prompt = world.prompt("b", 1);
    assert!(
        prompt.contains("a (done): First")
            && prompt.contains("c (to be done by another agent): Third")
    );
    assert!(!prompt.contains("has landed"), "{prompt}");

    world.ralph("retry b").success();
    world.ralph("plan wait").success();
    assert!(world.prompt("b", 2).contains("that work has landed"));
}
