//! Rejecting work that a replay, a repair or a squash has moved: all of it goes, and nothing else.

use super::{files, planned, script, step};
use crate::support::World;

fn side_by_side() -> World {
    planned(&(step("-", "a") + &step("-", "b")))
}

#[track_caller]
fn reject(world: &World, task: &str) {
    world.ralph(["reject", task]).success();
    world.ralph("plan wait").success();
}

/// `a` and `b` have each changed a file that the user has changed too, and `repair-1` has both.
fn repaired() -> World {
    let world = side_by_side();
    world.write("f", "0\n").write("g", "0\n").commit("Add f and g");
    script(&world, "a", "echo a >f");
    script(&world, "b", "echo b >g");
    world.ralph("run plan.md --deliver branch").success();
    world.write("f", "mine\n").write("g", "mine\n").commit("Meanwhile");
    script(&world, "repair-1", "echo mine a >f; echo mine b >g; exit");
    world.ralph("run plan.md --deliver merge").success();
    world
}

#[test]
fn only_its_own_part_of_a_conflicts_repair_goes() {
    let world = repaired();
    reject(&world, "a");
    assert_eq!([world.read("f"), world.read("g")], ["mine\n", "mine b\n"]);
    assert_eq!(files(&world, "main"), "b f g");
}

#[test]
fn a_repair_is_not_taken_out_from_under_the_tasks_whose_work_it_holds() {
    let world = repaired();
    world.ralph("reject repair-1").code(1).says("holds the work of a, b");
    assert_eq!(world.read("g"), "mine b\n");
}

#[test]
fn a_revert_by_hand_that_misses_the_part_in_a_repair_is_pointed_out() {
    let world = repaired();
    world.git(["revert", "--no-edit", world.task("a")["commit"].as_str().unwrap()]);
    world.ralph("run plan.md").success().says("its change to f is in the commit of repair-1");
    assert_eq!(world.read("f"), "mine a\n");
}

#[test]
fn a_change_that_the_user_had_made_too_is_theirs_and_stays() {
    let world = planned(&step("-", "a"));
    world.write("version", "1\n").commit("Add a version");
    script(&world, "a", "echo 2 >version");
    world.ralph("run plan.md --deliver branch").success();
    world.write("version", "2\n").commit("Raise it");
    world.ralph("run plan.md --deliver merge").success();
    reject(&world, "a");
    assert_eq!((files(&world, "main"), world.read("version")), ("version".into(), "2\n".into()));
}

#[test]
fn squashed_work_that_the_user_has_edited_since_is_not_said_to_be_out() {
    let world = side_by_side();
    world.ralph("run plan.md --deliver branch").success();
    world.sh("git merge -q --squash ralph/plan && git commit -qm Both");
    world.write("a", "a\nmine\n").commit("Edit it");
    world.ralph("reject a").code(1).says("conflicts in a");
    world.ralph("run plan.md").code(1).says("conflicts in a");
    assert_eq!(world.worked(), ["a", "b"]);
}

#[test]
fn work_that_has_come_back_can_be_rejected_again() {
    let world = side_by_side();
    world.ralph("run plan.md").success();
    reject(&world, "a");
    world.git("revert --no-edit HEAD");
    world.ralph("run plan.md").success();
    assert_eq!(files(&world, "main"), "a b", "that was the user's decision too");
    reject(&world, "a");
    assert_eq!(files(&world, "main"), "b");
}

#[test]
fn a_revert_that_the_target_lacks_is_shown_as_that() {
    let world = side_by_side();
    world.ralph("run plan.md --deliver branch").success();
    world.sh("git merge -q --squash ralph/plan && git commit -qm Both");
    world.ralph("run plan.md").success();
    world.ralph("diff").success().says("+a");
    reject(&world, "a");
    world.ralph("status").says("its revert is only on the plan's branch");
    world.ralph("reject a").success().says("merge that");

    world.git("merge -q ralph/plan");
    world.ralph("run plan.md").success().never_says("only on the plan's branch");
}

#[test]
fn both_commits_go_of_a_task_that_an_earlier_release_landed_twice() {
    let world = planned(&step("-", "a"));
    world.ralph("run plan.md").success();
    script(&world, "a", "touch more");
    world.ralph("retry a --note More").success();
    world.ralph("plan wait").success();
    world.ralph("service stop").success();
    let database = rusqlite::Connection::open(world.root().join("state/ralph.db")).unwrap();
    let forget = "UPDATE task_progress SET progress = json_remove(progress, '$.landings') WHERE progress LIKE '%landings%'";
    assert_eq!(database.execute(forget, []).unwrap(), 1);
    drop(database);
    reject(&world, "a");
    assert_eq!(files(&world, "main"), "");
}
