//! Checklists, as people, spec-kit and Kiro write them.

use ralph_model::{Format, Mark, Unit};

use super::{assert_shape, assert_warns, first, options, read, read_with, shape};

#[test]
fn boxes_are_found_however_they_are_typed() {
    let text = "- [ ] a\n* [X] b\n+ [-] c\n1. [~] d\n-[x] e\n- [] f\n- [ x] g\n[ ] h\n- [ ]* i\n";
    let marks: Vec<Mark> = read(text).plan.tasks.iter().map(|task| task.mark).collect();
    let (open, done) = (Mark::Open, Mark::Done);
    assert_eq!(marks, [open, done, open, open, done, open, done, open, Mark::Skipped]);
    assert_shape("# T\n\n    - [ ] a\n    - [ ] b\n", "a@0 b@1");
    assert_shape("- Back\n  - [ ] a\n    - [ ] detail\n- Front\n    - [ ] b\n", "a@0 b@1");
    assert_shape("<details>\n- [ ] a\n</details>\n", "a@0");
    assert_shape("Tasks:\n- [ ] a\n", "a@0");
}

#[test]
fn some_boxes_are_no_tasks() {
    let text = "- [x] = done\n- [x](url)\n- [P] beside\n<!--\n- [ ] old\n-->\n~~~\n- [ ] code\n~~~\n- [ ] a\n";
    assert_shape(text, "a@0");
    let text = "# Email verification\n- [ ] a\n## Phase 2: Verification\n- [ ] b\n\
                ## ✅ Success Criteria (MVP):\n### Manual\n- [ ] c\n- [ ] d\n## More\n- [ ] e\n";
    assert_shape(text, "a@0 b@1 e@2");
    assert_warns(text, "2 boxes under \"Manual\"");
    assert_shape("# T\n## Acceptance criteria\n- [ ] a\n", "a@0");
}

#[test]
fn ids_come_from_the_file() {
    for (words, id, title) in [
        ("T001 [P] [US1] Add it", "T001", "Add it"),
        ("**T012a** Add it", "T012a", "Add it"),
        ("**2.1 Add it**", "2.1", "Add it"),
        ("US-3: Add it", "US-3", "Add it"),
        ("[AB-007] Add it", "AB-007", "Add it"),
        ("3 retries", "3-retries", "3 retries"),
        ("S3 upload", "s3-upload", "S3 upload"),
        ("SHA-256 sums", "sha-256-sums", "SHA-256 sums"),
    ] {
        let task = first(&format!("- [ ] {words}\n"));
        assert_eq!((task.id.as_str(), task.title.as_str()), (id, title));
    }
    assert_warns("- [ ] T1 a\n- [ ] T1 b\n", "known as `T1-2`");
}

#[test]
fn parallel_neighbours_run_together_unless_they_share_a_file() {
    let text = "## A\n- [ ] T1 [P] in a/b.rs\n- [ ] T2 [P] in c.rs, e.g. so\n\
                - [ ] T3 [P] in `./a/b.rs`, e.g. so\n## B\n- [ ] T4 [P] d\n- [ ] T5 e\n";
    assert_shape(text, "T1@0 T2@0 T3@1 T4@2 T5@3");
}

#[test]
fn the_leaves_of_a_numbered_tree_are_the_tasks() {
    let text = "- [x] 1. Top\n  - shared detail\n  - [ ] 1.1 Mid\n    - [ ] 1.1.1 a\n- [ ] 1.10 b\n\
                - [ ]* 2. Extra\n  - [ ] 2.1 c\n";
    let plan = read(text).plan;
    assert_shape(text, "1.1.1@0 1.10@1 2.1@2");
    let marks: Vec<Mark> = plan.tasks.iter().map(|task| task.mark).collect();
    assert_eq!(marks, [Mark::Open, Mark::Open, Mark::Skipped]);
    assert_eq!(plan.tasks[1].group.as_deref(), Some("1. Top"));
    assert!(plan.context.contains("shared detail"));
}

#[test]
fn a_parent_whose_leaves_are_all_optional_keeps_its_own_work() {
    assert_shape(
        "- [ ] 1. Build\n  - the work\n- [ ]* 1.1 Test\n- [ ]* 1.2 Test more\n",
        "1@0 1.1@1 1.2@2",
    );
    assert_shape("- [ ] 1. Build\n  - a remark\n- [ ]* 1.1 Test\n- [ ] 1.2 Work\n", "1.1@0 1.2@1");
    assert_shape("- [ ] 1. Tests\n- [ ]* 1.1 Test\n", "1.1@0");
}

#[test]
fn depends_adds_an_edge() {
    let text =
        "- [ ] 1. a (P)\n- [ ] 2. b (P)\n  - _Depends: 1_\n- [ ] 3. c (P)\n  - _Requirements: 2_\n";
    assert_shape(text, "1@0 2@1 3@0");
    assert_shape(
        "- [ ] 1. a\n  - _Depends: 2_\n- [ ] 2. P\n- [ ] 2.1 b\n- [ ] 3. c\n",
        "1@1 2.1@0 3@2",
    );
    assert_warns("- [ ] 1. a\n  - _Depends: 9.9_\n", "no task has the id `9.9`");
}

#[test]
fn a_section_is_one_task_whatever_is_ticked() {
    let by_section = options(|it| it.unit = Unit::Section);
    let text = "## One\n- [x] a\n- [ ] b `accept: true`\n- [ ]* c\n## Two\n- [x] d\n";
    let before = read_with(text, &by_section);
    assert_eq!(shape(&before), "one@0 two@1");
    let [one, two] = &before.plan.tasks[..] else { panic!() };
    assert_eq!(
        (one.text.as_str(), one.mark, two.mark),
        ("One\n\n- a\n- b", Mark::Open, Mark::Done)
    );
    assert_eq!(one.accept, ["true"]);
    assert!(before.plan.context.contains("Done already in \"One\":\n- a"));

    let bytes = crate::mark(text.as_bytes(), &by_section, &[(one.id.clone(), true)]).unwrap();
    assert_eq!(bytes.unwrap(), text.replace("[ ] b", "[x] b").as_bytes());
}

#[test]
fn the_shape_of_a_file_draws_advice() {
    let boxes = |count| (0..count).map(|n| format!("- [ ] a{n}\n")).collect::<String>();
    assert_warns("1. a\n## Success criteria\n- [ ] b\n", "--format steps");
    assert_warns("- [ ] a\n- b `accept: true`\n", "belong to the task above");
    assert_warns(&boxes(21), "--unit section");
    assert_eq!(read(&boxes(20)).warnings, []);
    assert_warns(&format!("{}- [ ] a\n", "## H\nProse.\n".repeat(8)), "may be a design");
}

#[test]
fn a_format_can_be_forced() {
    let as_steps = read_with("- [x] a\n- b\n", &options(|it| it.format = Some(Format::Steps)));
    assert_eq!(shape(&as_steps), "a@0 b@0");
    let as_boxes = options(|it| it.format = Some(Format::Checklist));
    assert_eq!(
        shape(&read_with("## Task 1: x\n- [ ] a\n## Task 2: y\n- [ ] b\n", &as_boxes)),
        "a@0 b@1"
    );
    let error = crate::read("p", b"- a\n", &as_boxes).unwrap_err();
    assert!(error.to_string().contains("looked for checkboxes"));
}

#[test]
fn a_parallel_box_waits_for_the_neighbour_that_it_says_it_needs() {
    let text =
        "- [ ] T001 [P] a\n- [ ] T002 [P] b (depends on T001).\n- [ ] T003 [P] c, unlike T002\n";
    assert_shape(text, "T001@0 T002@1 T003@0");
}

#[test]
fn a_sentence_about_the_parallel_flag_does_not_carry_it() {
    let text = "- [ ] T001a [P] add it\n- [ ] T002 [P] b\n- [ ] T003 Document the [P] marker\n";
    assert_shape(text, "T001a@0 T002@0 T003@1");
    assert_eq!(read(text).plan.tasks[2].title, "Document the [P] marker");
}

#[test]
fn an_id_is_the_same_however_its_accents_are_encoded() {
    assert_eq!(first("- [ ] Cafe\u{301}s").id, first("- [ ] Caf\u{e9}s").id);
}
