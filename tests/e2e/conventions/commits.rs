//! Commit messages, and the hooks that would have had a say in them.

use crate::workspaces::making;

#[test]
fn the_agent_proposes_the_subject_and_the_title_stands_in() {
    let script =
        r#"[ $RALPH_TASK_ID = b ] || report '{"subject": "feat(a): add it\n\nRalph-Task: x"}'"#;
    let world = making("a b", script);
    world.set("commit.template", "{subject}").ralph("run plan.md").success();
    assert_eq!(world.git("log -2 --reverse --format=%s"), "feat(a): add it\nMake b");
    assert_eq!(world.landed(), ["a", "b"]);
    assert!(world.prompt("a", 1).contains("`subject`"));
}

#[test]
fn a_commit_finished_by_hand_keeps_its_message_and_its_author() {
    let world = making("a", "touch draft; exit 1");
    world.ralph("run plan.md").code(1);
    world.ralph("take a").success();
    world.sh("git switch -q ralph/plan-a; touch a; git add a
        git commit -qsm 'fix: finish it' -m 'It was the cache.' --author 'Other <other@example.com>'
        git switch -q main");
    world.ralph("retry a --from ralph/plan-a").success();
    world.ralph("plan wait plan").success();

    let shown = world.git(["log", "-1", "--format=%an: %B"]);
    assert!(shown.starts_with("Other: fix: finish it\n\nIt was the cache.\n"), "{shown}");
    assert_eq!(world.trailers("HEAD", "Signed-off-by"), ["Test User <user@example.com>"]);
    assert_eq!(world.landed(), ["a"]);
    assert!(world.task("a")["provider"].is_null());
}

#[test]
fn each_hook_that_is_skipped_is_pointed_out_until_its_setting_is_given() {
    let world = making("a", "");
    world.ralph("run plan.md --dry-run").success().never_says("hook");
    for hook in ["pre-commit", "commit-msg", "pre-push"] {
        world.executable(format!(".git/hooks/{hook}"), "exit 1");
    }
    let run = world.ralph("run plan.md --dry-run").success();
    run.says("--set fix=")
        .says("commit.template='{subject}'")
        .says("pre-push hook does not run: --check");
    let covered = "run plan.md --set fix=true --check true --set commit.template={subject}";
    world.ralph(covered).success().never_says("hook");
}

#[test]
fn huskys_stubs_are_no_hooks() {
    let world = making("a", "");
    world.git("config core.hooksPath .husky/_");
    for hook in ["_/pre-commit", "_/pre-push", "pre-commit"] {
        world.executable(format!(".husky/{hook}"), "true");
    }
    world
        .ralph("run plan.md --dry-run")
        .success()
        .says("pre-commit hook")
        .never_says("pre-push hook");
}

#[test]
fn a_formatter_that_fails_as_a_check_is_pointed_to_fix() {
    let world = making("a", "");
    world.program("format", "[ ! -f a ] || grep -q MADE a || { echo MADE >a; exit 1; }");
    world
        .ralph("run plan.md --check format")
        .code(1)
        .says("it changed a")
        .says("the setting `fix`");
    world.ralph("run plan.md --set fix=format").success();
    assert_eq!(world.read("a"), "MADE\n");
}
