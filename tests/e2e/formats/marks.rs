//! Done marks: Ralph's, the user's, and an agent's.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use super::willing;
use crate::support::json;

const OPEN: &str = "- [ ] A `id: a`\n- [ ] B `id: b`\n";
const HALF: &str = "- [x] A `id: a`\n- [ ] B `id: b`\n";
const DONE: &str = "- [x] A `id: a`\n- [x] B `id: b`\n";

#[test]
fn each_tick_is_part_of_its_tasks_commit() {
    let world = willing();
    world.plan(OPEN).ralph("run plan.md").success();
    assert_eq!(world.git("show HEAD~:plan.md"), HALF.trim_end());
    assert_eq!(world.git("show --format= --name-only HEAD"), "b.txt\nplan.md");
}

#[test]
fn ticks_of_neighbours_that_run_together_never_conflict() {
    let world = willing();
    world.agent(r#"signal "$RALPH_TASK_ID"; await T001 T002 T003; touch "$RALPH_TASK_ID""#);
    let plan = "- [ ] T001 [P] One\n- [ ] T002 [P] Two\n- [ ] T003 [P] Three\n";
    world.plan(plan).ralph("run plan.md").success();
    assert_eq!(world.read("plan.md"), plan.replace("[ ]", "[x]"));
    assert_eq!(world.worked().len(), 3);
}

#[test]
fn a_box_that_is_unticked_by_hand_runs_again() {
    for (flag, commits) in [("--attended", true), ("--attended", false), ("--in-place", false)] {
        let world = willing();
        world.plan(OPEN).ralph(["run", "plan.md", flag]).success();
        world.write("plan.md", HALF);
        if commits {
            world.commit("Reopen b");
        }
        world.ralph("run plan.md").success().says("unticked");
        assert_eq!(world.worked(), ["a", "b", "b"]);
        assert_eq!(world.read("plan.md"), DONE);
    }
}

#[test]
fn a_box_that_is_ticked_by_hand_is_done_with_no_grade() {
    let world = willing();
    world.plan(OPEN).agent(r#"[ "$RALPH_TASK_ID" = b ] && touch b"#).set("max_attempts", 1);
    world.ralph("run plan.md").code(1);
    world.write("plan.md", HALF).ralph("run plan.md").success();
    assert_eq!(world.worked(), ["a", "b"]);
    assert!(world.task("a")["state"] == "done" && world.task("a")["grade"].is_null());
    assert_eq!(world.read("plan.md"), DONE);
    assert_eq!(world.status()["alerts"], json!([]));
}

#[test]
fn ticking_by_hand_beside_a_tick_that_is_not_yet_delivered_is_no_conflict() {
    for commits in [true, false] {
        let world = willing();
        world.plan(OPEN).agent(r#"[ "$RALPH_TASK_ID" = a ] && touch a"#).set("max_attempts", 1);
        world.ralph("run plan.md").code(1);
        assert_eq!(world.read("plan.md"), OPEN);
        world.write("plan.md", OPEN.replace("[ ] B", "[x] B"));
        if commits {
            world.commit("I did b myself");
        }
        world.ralph("run plan.md").success();
        assert_eq!(world.worked(), ["a", "b"], "a was not unticked: its tick had not arrived");
        assert_eq!(world.landed(), ["a"]);
        assert_eq!(world.read("plan.md"), DONE);
    }
}

#[test]
fn work_that_stays_on_its_branch_is_not_taken_for_unticked() {
    let world = willing();
    let story = json!({"id": "a", "title": "Rate", "passes": false});
    let prd = json!({"branchName": "feature/ratings", "userStories": [story]}).to_string();
    world.write("prd.json", &prd).commit("Plan").ralph("run").success().says("feature/ratings");
    assert_eq!(world.read("prd.json"), prd);
    assert_eq!(world.git("show feature/ratings:prd.json"), prd.replace("false", "true"));
    world.ralph("run").success();
    assert_eq!(world.worked(), ["a"]);
    world.git("merge --quiet feature/ratings");
    world.ralph("run").success();
    assert_eq!(world.worked(), ["a"]);
}

#[test]
fn marks_go_onto_the_text_as_the_user_has_edited_it_meanwhile() {
    for tracked in [false, true] {
        let world = willing();
        world.write("plan.md", OPEN).agent(r#"signal started; await go; touch "$RALPH_TASK_ID""#);
        if tracked {
            world.commit("Plan");
        }
        let run = world.spawn("run plan.md");
        world.await_signal("started").write("plan.md", format!("# Mine\n\n{OPEN}")).signal("go");
        run.finish().success();
        assert_eq!(world.read("plan.md"), format!("# Mine\n\n{DONE}"));
        assert_eq!(world.landed(), ["a", "b"]);
    }
}

#[test]
fn a_box_that_is_reworded_meanwhile_is_not_ticked_for_the_old_words() {
    for tracked in [false, true] {
        let world = willing();
        let save = |text| _ = if tracked { world.plan(text) } else { world.write("plan.md", text) };
        save("- [ ] T001 Paint it red\n");
        let run = world.agent("signal started; await go; touch a").spawn("run plan.md");
        world.await_signal("started");
        save("- [ ] T001 Sand it\n- [ ] T002 Paint it red\n");
        world.signal("go");
        run.finish().success();
        assert!(world.read("plan.md").contains("[ ] T001 Sand it"), "{}", world.read("plan.md"));
    }
}

#[test]
fn an_agents_edits_to_the_plan_never_land() {
    let world = willing();
    world.plan(OPEN).agent("touch a; sed 's/\\[ /[x/; s/B/Nothing/' plan.md >new; mv new plan.md");
    world.ralph("run plan.md --only a").success();
    assert_eq!(world.read("plan.md"), HALF);
    world.agent("touch b; rm plan.md").ralph("run plan.md").success();
    assert_eq!(world.read("plan.md"), DONE);
}

#[test]
fn in_place_an_agents_tick_is_not_taken_for_the_users() {
    let world = willing();
    world.plan("- [ ] A `id: a` `accept: test -f a`").set("max_attempts", 1);
    world.agent("sed 's/\\[ /[x/' plan.md >new; mv new plan.md");
    world.ralph("run plan.md --in-place").code(1);
    world.ralph("run plan.md --in-place").code(1);
    assert_eq!(world.states(), "a=failed");
}

#[test]
fn marking_keeps_a_bom_crlf_the_files_mode_and_a_link_to_it() {
    let world = willing();
    let saved = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let real = world.home().join("todo.md");
    world.write(&real, saved(OPEN));
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&real, world.path("plan.md")).unwrap();
    world.ralph("run plan.md").success();
    assert_eq!(world.read(&real), saved(DONE));
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert!(world.path("plan.md").is_symlink());
}

#[test]
fn a_file_that_git_checks_out_with_crlf_keeps_it() {
    let world = willing();
    world.write(".gitattributes", "*.md text eol=crlf\n");
    world.write("plan.md", OPEN.replace('\n', "\r\n")).commit("Plan");
    world.ralph("run plan.md").success();
    assert_eq!(world.read("plan.md"), DONE.replace('\n', "\r\n"));
    world.ralph("run plan.md").success();
    assert_eq!(world.worked(), ["a", "b"]);
}

#[test]
fn nothing_left_to_do_is_a_success_that_needs_no_agent() {
    let world = crate::support::World::new();
    let before = world.plan(DONE).head();
    world.ralph("run plan.md").success();
    assert_eq!((world.head(), world.branches()), (before, vec!["main".into()]));
}

#[test]
fn a_storys_notes_are_no_part_of_its_text() {
    let world = willing();
    let prd = json!({"stories": [{"id": "a", "title": "Rate", "notes": "first", "passes": false}]});
    world.write("prd.json", prd.to_string()).ralph("run").success();
    world.write("prd.json", world.read("prd.json").replace("first", "second"));
    world.ralph("run").success();
    assert_eq!(world.worked(), ["a"]);
    world.write("prd.json", world.read("prd.json").replace("true", "false"));
    world.ralph("run").success();
    assert!(world.prompt("a", 2).contains("second"));
}

#[test]
fn several_open_tags_are_listed_and_each_is_marked_alone() {
    let world = willing();
    let tag = |title, status| json!({"tasks": [{"id": 1, "title": title, "status": status}]});
    let file = |web| json!({"api": tag("Serve", "pending"), "web": tag("Serve", web)}).to_string();
    world.write("tasks.json", file("pending")).commit("Plan");
    world.ralph("run tasks.json").code(2).says("api").says("web").says("--tag");
    world.ralph("run tasks.json --tag web").success();
    assert_eq!(world.read("tasks.json"), file("done"));
    world.ralph("run tasks.json --tag api").success();
    assert_eq!(world.worked(), ["1", "1"]);
    assert!(!world.read("tasks.json").contains("pending"));
}

#[test]
fn a_task_of_one_tag_is_not_done_because_its_namesake_in_another_is() {
    let world = willing();
    let tag = json!({"tasks": [{"id": 1, "title": "Set up", "status": "pending"}]});
    world.write("tasks.json", json!({"api": tag, "web": tag}).to_string()).commit("Plan");
    world.ralph("run tasks.json --tag web --deliver branch").success();
    world.ralph("run tasks.json --tag api --deliver branch").success();
    assert_eq!(world.worked(), ["1", "1"]);
}

#[test]
fn a_title_that_is_taken_gains_its_folders_name() {
    let world = willing();
    for folder in ["login", "search"] {
        let file = format!(".kiro/specs/{folder}/tasks.md");
        world.write(&file, "# Implementation Plan\n\n- [ ] 1. Build it\n").commit("Plan");
        world.ralph(["run", &file]).success();
    }
    let slugs = world.trailers("HEAD", "Ralph-Plan");
    assert_eq!(slugs, ["implementation-plan", "implementation-plan-search"]);
}

#[test]
fn a_box_that_began_ticked_or_optional_runs_once_it_is_plainly_open() {
    let world = willing();
    world.plan("- [x] A `id: a`\n- [ ]* B `id: b`").ralph("run plan.md").success();
    assert_eq!(world.states(), "a=done b=skipped");
    world.plan(OPEN).ralph("run plan.md").success();
    assert_eq!(world.worked(), ["a", "b"]);
    assert_eq!(world.read("plan.md"), DONE);
}
