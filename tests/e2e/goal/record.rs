//! The record: what an agent cannot change in it.

use super::*;

/// Two rounds, of which the second does `mischief` in the record and then adds to the log.
fn meddle(world: &World, mischief: &str) {
    let round = format!(
        r#"(cd {RECORD}; [ $RALPH_ROUND = 1 ] || {{ {mischief}; }}; echo "entry $RALPH_ROUND" >>LOG.md)
        {MAKE}"#
    );
    world.agent(&script(&round, DISSENT));
    call(world, "--rounds 2").code(1);

    assert!(world.exists("f2") && !world.exists(format!("{RECORD}/rounds/r009.json")));
    assert_eq!(text(world, "GOAL.md"), "# Goal\n\nMake things\n");
    assert_eq!(text(world, "LOG.md"), "# Log\nentry 1\nentry 2\n");
    assert_eq!(column(world, "rounds.jsonl", "action"), ["Make f1", "Make f2"]);
    assert_eq!(column(world, "runs.jsonl", "rounds"), [2]);
    assert_eq!(recorded(world, "rounds/r001.json")["action"], "Make f1");
    assert_eq!(recorded(world, "STATE.json")["rounds"], 2);
    assert_eq!(recorded(world, "AUDIT.json")["satisfied"], false);
}

const FORGE: &str = r##"for file in GOAL.md STATE.json AUDIT.json rounds.jsonl runs.jsonl \
    rounds/r001.json rounds/r009.json; do echo '{"forged": 1}' >$file; done
    printf '# Log\nforged\n' >LOG.md"##;
const REMOVE: &str = "rm -r ./*";

#[test]
fn edits_to_ralphs_files_the_goal_and_the_logs_past_never_land() {
    let world = World::new();
    meddle(&world, FORGE);
    assert_eq!(world.git("log --oneline -Sforged"), "");
}

#[test]
fn a_record_that_a_round_removes_stays() {
    meddle(&World::new(), REMOVE);
}

#[test]
fn in_place_such_edits_are_undone() {
    meddle(&World::without_git(), FORGE);
    meddle(&World::without_git(), REMOVE);
}

#[test]
fn the_first_round_cannot_change_the_goal_either() {
    let world = world_with(&format!("echo Relax >{RECORD}/GOAL.md; {FINISH}"), AGREE);
    call(&world, "").success();
    assert_eq!(text(&world, "GOAL.md"), "# Goal\n\nMake things\n");
}

#[test]
fn a_later_call_keeps_the_terms_that_it_leaves_out_and_replaces_the_others() {
    let world = world_with(MAKE, DISSENT);
    call(&world, "--rounds 1 --constraints 'No nails' --accept 'test -f f1'").code(1);
    call(&world, "--rounds 1 --constraints 'No glue'").code(1);
    let goal = text(&world, "GOAL.md");
    assert_has(&goal, &["No glue", "test -f f1"]);
    assert!(!goal.contains("nails") && !prompt(&world, "r002").contains("nails"));
    assert_eq!(column(&world, "runs.jsonl", "run"), [1, 2]);
}

#[test]
fn a_damaged_record_is_refused_and_left_alone() {
    let world = world_with(FINISH, AGREE);
    world.write(format!("{RECORD}/STATE.json"), "{ oops").commit("Damage");
    call(&world, "").code(2).says("make-things/STATE.json").says("--name");
    assert_eq!((text(&world, "STATE.json"), course(&world)), ("{ oops".into(), String::new()));
}

#[test]
fn a_record_that_git_ignores_is_refused_unless_in_place() {
    let world = world_with(FINISH, AGREE);
    world.write(".gitignore", "docs/\n").commit("Ignore the docs");
    call(&world, "").code(2).says("git ignores docs/ralph/make-things/LOG.md");
    call(&world, "--in-place").success();
    assert_eq!(world.git("status --porcelain"), "?? f1");
}

#[test]
fn a_link_where_the_record_would_go_is_refused_and_left() {
    let world = world_with(FINISH, AGREE);
    world.sh("mkdir manual; ln -s manual docs");
    call(&world, "--in-place").code(2).says("`docs` is a link or a file");
    assert!(world.path("docs").is_symlink());
}
