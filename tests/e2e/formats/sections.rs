//! `--unit section`: the open boxes under one heading are one task.

use super::willing;

const PLAN: &str = "\
## Setup
- [x] T001 Create the package
- [ ] T002 Write a failing test `accept: test -f test`
- [ ] T003 Make it pass `accept: test -f code`

## Polish
- [ ] T004 Write the docs
- [ ]* T005 Add a benchmark
";

#[test]
fn a_headings_boxes_are_one_turn_and_one_commit_with_all_their_checks() {
    let world = willing();
    world.plan(PLAN).agent(r#"touch test; [ "$RALPH_ATTEMPT" = 1 ] || touch code; date >>log"#);
    world.ralph("run plan.md --unit section").success();
    assert_eq!(world.worked(), ["setup", "setup", "polish"]);
    assert_eq!(world.landed(), ["setup", "polish"]);
    let prompt = world.prompt("setup", 1);
    assert!(prompt.contains("Write a failing test") && prompt.contains("Make it pass"), "{prompt}");
    assert_eq!(world.read("plan.md"), PLAN.replace("[ ] ", "[x] "));
}

#[test]
fn the_unit_persists_and_an_unticked_box_reopens_its_section() {
    let world = willing();
    world.plan(PLAN).agent("touch test code; echo more >>log");
    world.ralph("run plan.md --unit section --limit 1").success();
    world.ralph("run plan.md").success();
    assert_eq!(world.worked(), ["setup", "polish"]);
    world.plan(&world.read("plan.md").replace("[x] T003", "[ ] T003"));
    world.ralph("run plan.md").success();
    assert_eq!(world.worked(), ["setup", "polish", "setup"]);
    assert_eq!(world.read("plan.md"), PLAN.replace("[ ] ", "[x] "));
}

#[test]
fn it_is_suggested_above_twenty_open_boxes() {
    let world = willing();
    let boxes = |count| (0..count).map(|it| format!("- [ ] Step {it}\n")).collect::<String>();
    let check = |count| {
        world.write("plan.md", format!("## One\n{}\n## Two\n- [ ] End\n", boxes(count - 1)));
        world.ralph("plan check plan.md").success()
    };
    check(20).never_says("--unit section");
    check(21).says("--unit section");
}
