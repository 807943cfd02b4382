//! Working in the user's own directory, with git and without.

use super::TOUCH;
use crate::support::World;

fn both() -> [World; 2] {
    [World::new(), World::without_git()]
}

#[test]
fn with_git_nothing_is_committed_and_the_users_changes_stay() {
    let world = World::new();
    world.plan("1. A `id: a` `accept: test -f a`\n2. B `id: b`");
    world.sh("echo staged >staged; git add staged; echo mine >>README.md");
    world.agent(r#"cat README.md >"$RALPH_TASK_ID""#);
    let start = world.head();
    world.ralph("run plan.md --in-place").success().says("not protected");

    assert_eq!(world.read("a"), "# Sample\nmine\n");
    assert_eq!(world.git("status --porcelain --ignored"), " M README.md\nA  staged\n?? a\n?? b");
    assert_eq!(world.head(), start);
    assert_eq!(world.git("for-each-ref --format=%(refname)"), "refs/heads/main");
    assert_eq!(world.task("a")["grade"], "proven");
    assert!(world.task("a")["commit"].is_null() && world.plan_status()["branch"].is_null());
}

#[test]
fn without_git_it_needs_no_flag() {
    let world = World::without_git();
    world
        .plan("1. A `id: a` `accept-file: a`\n2. B `id: b`")
        .agent(r#"touch "$RALPH_TASK_ID"; echo Made it."#);
    world.ralph("run plan.md").success().says("not protected").never_says("changed nothing");
    assert_eq!(world.sh("ls -A"), "a\nb\nplan.md");

    world.ralph("run plan.md").success();
    assert_eq!(world.worked(), ["a", "b"]);
}

#[test]
fn a_repository_with_no_commit_will_do() {
    let world = World::without_git();
    world.plan("- A `id: a`").agent(TOUCH).git("init --quiet");
    world.ralph("run plan.md --in-place").success();
    assert!(world.exists("a"));
}

#[test]
fn one_task_has_the_directory_through_its_turn_and_its_checks() {
    for world in both() {
        world.plan("- A `id: a` `accept: test -f a && signal checking && await pass`\n- B `id: b`");
        world.agent(r#"signal started; await go; touch "$RALPH_TASK_ID"; echo Done."#);
        let run = world.spawn("run plan.md --in-place");
        assert_eq!(world.await_signal("started").states(), "a=running b=ready");
        assert_eq!(world.signal("go").await_signal("checking").states(), "a=verifying b=ready");
        world.signal("pass");
        run.finish().success();
    }
}

#[test]
fn max_parallel_lets_agents_overlap() {
    for world in both() {
        world.plan("- A `id: a` `accept-file: a`\n- B `id: b` `accept-file: b`");
        world.agent(r#"signal "$RALPH_TASK_ID"; await a b; touch "$RALPH_TASK_ID""#);
        world.ralph("run plan.md --in-place --max-parallel 2").success();
    }
}

#[test]
fn a_message_alone_counts_only_outside_git() {
    for (world, code) in both().into_iter().zip([1, 0]) {
        world.plan("- A `id: a`").agent("echo 'I did it.'").set("max_attempts", 1);
        world.write("unrelated", "the user's own");
        world.ralph("run plan.md --in-place").code(code);
    }
}

#[test]
fn silence_counts_nowhere() {
    for world in both() {
        world.plan("- A `id: a`").agent("true").set("max_attempts", 1);
        world.ralph("run plan.md --in-place").code(1).says("no_evidence");
    }
}

#[test]
fn the_users_edit_between_attempts_is_not_the_agents_evidence() {
    let world = World::new();
    world.plan("- A `id: a`").agent("echo 'Which one?'").set("max_attempts", 1);
    world.ralph("run plan.md --in-place").code(1);
    world.write("unrelated", "the user's own");
    world.ralph("run plan.md").code(1).says("no_evidence");
}

#[test]
fn a_failed_attempt_is_not_undone_and_a_second_run_stays_in_place() {
    for world in both() {
        world.plan("- A `id: a` `accept: grep 3 tries`").set("max_attempts", 2);
        world.agent("echo $RALPH_ATTEMPT >>tries");
        world.ralph("run plan.md --in-place").code(1);
        assert_eq!(world.read("tries"), "1\n2\n");
        world.ralph("run plan.md").success().says("not protected");
        assert_eq!(world.read("tries"), "1\n2\n3\n");
    }
}

#[test]
fn a_changed_protected_path_fails_with_no_retry_and_is_not_restored() {
    for world in both() {
        world.write("tests/a", "strict\n").write("tests/b", "strict\n");
        world.plan("- A `id: a` `protect: tests/**`").agent("echo lax >tests/a; rm tests/b");
        world.ralph("run plan.md --in-place").code(1).says("tests/a").says("tests/b");
        assert_eq!(world.task("a")["failure"]["category"], "tampered");
        assert_eq!(world.worked(), ["a"]);
        assert_eq!(world.read("tests/a"), "lax\n");

        world.write("tests/b", "strict\n").agent("echo Done | tee a");
        world.ralph("run plan.md").code(1).says("protected tests/a is still there");
        assert_eq!(world.worked(), ["a"]);
        world.write("tests/a", "strict\n").ralph("run plan.md").success();
    }
}

#[test]
fn an_ignored_accept_file_will_do() {
    let world = World::new();
    world.write(".gitignore", "out\n").commit("Ignore it");
    world.plan("- A `id: out` `accept-file: out`").agent(TOUCH);
    world.ralph("run plan.md --in-place").success();
    assert_eq!(world.task("out")["grade"], "proven");
}

#[test]
fn one_plan_runs_per_directory() {
    for world in both() {
        world.plan("# First\n- A `id: a`").write("other.md", "# Second\n- B `id: b`\n");
        world.agent(r#"signal started; await go; touch "$RALPH_TASK_ID"; echo Done."#);
        let run = world.spawn("run plan.md --in-place");
        let second = world.await_signal("started").ralph("run other.md --in-place").says("first");
        assert!(!second.status.success());
        world.signal("go");
        run.finish().success();
        assert_eq!(world.worked(), ["a"]);
        world.ralph("run other.md --in-place").success();
    }
}

#[test]
fn the_final_recheck_follows_an_agent_or_a_command() {
    for world in both() {
        world
            .plan("1. A `id: a` `accept-file: a`\n2. Undo `id: undo` `run: rm a`")
            .agent("touch a");
        world.ralph("run plan.md --in-place").success().says("recheck");
        assert!(world.exists("a"));
        assert_eq!(world.worked(), ["a", "repair-1"]);
    }
}

#[test]
fn a_plan_of_passing_checks_runs_each_once() {
    for world in both() {
        world.plan(r#"- Look `accept: echo ran >>"$SCRATCH/runs"` [check]"#);
        world.ralph("run plan.md --in-place").success();
        assert_eq!(world.notes("runs"), ["ran"]);
    }
}

#[test]
fn a_plan_of_checks_checks_again_when_it_is_run_fresh() {
    let world = World::without_git();
    world.plan("- Look `id: look` `accept: test -f good` [check]").write("good", "");
    world.ralph("run plan.md").success();
    world.sh("rm good");
    world.ralph("run plan.md --fresh").code(1);
}

#[test]
fn a_task_may_fix_the_test_that_it_added_to_a_protected_folder() {
    for world in both() {
        world.write("tests/old", "strict\n");
        world.plan("- A `id: a` `accept: grep 2 tests/new` `protect: tests/**`");
        world.agent("echo $RALPH_ATTEMPT >tests/new").ralph("run plan.md --in-place").success();
    }
}

#[test]
fn what_one_task_tampered_with_is_no_baseline_for_the_next() {
    let world = World::new();
    world.write("test", "strict\n").set("protect", ["test"]).agent("echo lax >test");
    world.plan("1. A `id: a`\n2. B `id: b` `accept: grep lax test`");
    world.ralph("run plan.md --in-place").code(1);
    world.ralph("skip a").success();
    world.ralph("plan wait").code(1).says("protected test is still there");
}

#[test]
fn progress_is_not_written_through_a_link_that_an_agent_left() {
    let world = World::without_git();
    let victim = world.home().join("victim");
    world.write(&victim, "mine\n").agent(r#"ln -sf "$HOME/victim" progress.txt; touch a"#);
    world.write("prd.json", r#"{"userStories": [{"id": "a", "title": "A `accept: test -f a`"}]}"#);
    world.ralph("run prd.json").code(1).says("no plain file in the plan's folder");
    assert_eq!(world.read(victim), "mine\n");
}
