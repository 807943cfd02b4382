//! When Ralph merges.

use super::scene::Scene;
use super::server::{Ci, OWNER, STRANGER, WRITER};

pub fn approved_needs_green_and_a_writers_approval_of_the_checked_head(scene: &Scene) {
    let (hub, pull) = (&scene.hub, scene.in_review());
    hub.set_check(&pull.head, "unit", Ci::Green);
    hub.review(WRITER, pull.number, true, "Looks good");
    scene.settle().assert_says(1, "in_review", "waits for review");

    let theirs = scene.push("ralph/issue-1", "touch suggestion");
    scene.await_head(&theirs);
    scene.set("pr.merge", "approved").settle().assert_says(1, "in_review", "waits for CI");
    hub.set_check(&theirs, "unit", Ci::Green);
    hub.review(STRANGER, pull.number, true, "");
    scene.settle().assert_says(1, "in_review", "an approval of its last commit");

    hub.review(WRITER, pull.number, true, "");
    scene.await_state(1, "merged");
    scene.elsewhere(OWNER, "main", "ls issue-1 suggestion tests/issue-1.sh");
    assert_eq!(scene.worked(), ["issue-1"]);
}

pub fn green_merges_no_head_that_fails_ralphs_own_check(scene: &Scene) {
    scene.set("pr.merge", "green");
    let pull = scene.in_review();
    scene.hub.set_check(&pull.head, "unit", Ci::Pending);
    scene.settle().assert_says(1, "in_review", "waits for CI");

    scene.work("exit 1");
    let broken = scene.push("ralph/issue-1", "rm issue-1");
    scene.await_head(&broken).hub.set_check(&broken, "unit", Ci::Green);
    assert_eq!(
        (scene.settle().settle().state_of(1).as_str(), scene.pull().state),
        ("held", "open")
    );

    let fixed = scene.push("ralph/issue-1", "echo fixed >issue-1");
    scene.hub.set_check(&fixed, "unit", Ci::Green);
    scene.await_state(1, "merged");
    assert_eq!(scene.worked(), ["issue-1", "repair-1"]);
}
