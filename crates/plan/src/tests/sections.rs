//! Plans whose tasks are sections.

use ralph_model::{Format, Mark};

use super::{assert_shape, assert_warns, first, marked, read};

#[test]
fn task_headings_are_known_in_their_many_forms() {
    for (heading, id) in [
        ("# TASK 1: Do it", "1"),
        ("### **Task 1.2 — Do it** ###", "1.2"),
        ("## ✅ Task A1. Do it", "A1"),
        ("## [ ] Task #1 - Do it", "1"),
        ("#### US-001: Do it", "US-001"),
        ("## Story 1: Do it", "1"),
        ("Task 1: Do it\n---", "1"),
    ] {
        let task = first(&format!("{heading}\nProse.\n\n# Task 9: Last\n"));
        assert_eq!((task.id.as_str(), task.title.as_str()), (id, "Do it"), "{heading}");
    }
    assert_shape("## Task 1 Setup\n## Task 2 Build\n", "1@0 2@1");
    assert_shape("## Task 1: a\n## Task 2: b\n## Task 1 results\n", "1@0 2@1");
    assert_shape("## Step 1: a\nProse.\n## Step 2: b\nProse.\n", "1@0 2@1");
}

#[test]
fn other_numbered_headings_are_no_tasks() {
    for (text, format) in [
        ("## Task 1: a\n- [ ] b\n", Format::Checklist),
        ("## Phase 1: a\n- [ ] b\n## Phase 2: c\n", Format::Checklist),
        ("## Step 1: a\n- b\n## Step 2: c\n- d\n", Format::Steps),
        ("## FR-1: a\n## FR-2: b\n## Work\n- [ ] c\n", Format::Checklist),
        ("- [ ] T001 a\n## User Story 1: b\n## User Story 2: c\n", Format::Checklist),
    ] {
        assert_eq!(read(text).plan.format, format, "{text}");
    }
}

#[test]
fn a_section_runs_to_the_next_task_or_equal_heading() {
    let text = "## Task 1: a\nIntro.\n### Task 1.1: b\n#### Files\nx.rs\n### Task 1.2: c\n## End\n- [ ] d\n";
    assert_shape(text, "1.1@0 1.2@1");
    let task = first(text);
    assert_eq!(task.text, "Task 1.1: b\n#### Files\nx.rs");
    assert_eq!(task.group.as_deref(), Some("Task 1: a"));
    assert_warns(text, "1 box under \"End\"");
}

#[test]
fn only_written_criteria_are_criteria() {
    let text = "## US-1: a\n- [ ] a step\n\n**Acceptance Criteria**:\n\n- [x] One that\n  wraps\n\
                - [ ] `accept: make`\n- Two `accept: true`\n  - in detail\n\n**Notes:**\n- no\n\
                ## US-2: b\n- [ ] **Step 1:** only steps\n## US-3: c\n### Done when\n1. Three\n";
    let tasks = read(text).plan.tasks;
    assert_eq!(tasks[0].criteria, ["One that wraps", "Two - in detail"]);
    assert_eq!(tasks[0].accept, ["make", "true"]);
    assert!(tasks[1].criteria.is_empty());
    assert_eq!(tasks[2].criteria, ["Three"]);
}

#[test]
fn a_section_is_done_when_all_its_boxes_are() {
    let text = "## Task 1: a\n- [X] b\n  - [ ] c\n- [ ]* d\n## Task 2: e\n";
    assert_eq!(first(text).mark, Mark::Open);
    let ticked = marked(text, "1", true).unwrap();
    assert_eq!(ticked, text.replace("[ ] c", "[x] c"));
    assert_eq!(first(&ticked).mark, Mark::Done);
    assert_eq!(marked(text, "2", true), None);
}

#[test]
fn a_task_lost_in_a_fence_is_pointed_out() {
    let text = "## Task 1: a\n## Task 2: b\n```md\n```sh\nls\n```\n```\n## Task 3: c\n```sh\n```\n";
    assert_warns(text, "inside a code fence");
}

#[test]
fn listed_commands_are_suggested_and_not_run() {
    let parsed = read(
        "## Validation Commands\n- `make` (slow)\n```\nls x\n```\n## Task 1: a\n## Task 2: b\n",
    );
    assert_eq!(parsed.plan.suggested, ["make", "ls x"]);
    assert!(parsed.plan.context.contains("`make`"));
    assert!(parsed.plan.tasks.iter().all(|task| !task.has_checks()));
}
