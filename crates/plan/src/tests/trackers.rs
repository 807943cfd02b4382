//! Tickets, todos in front matter, `<task>` elements and beads.

use ralph_model::{Format, Mark};
use serde_json::{Value, json};

use super::{assert_refused, assert_shape, assert_tasks, first, marked, read, shape, tasks};

const TICKET: &str = "---\nid: S-1\ntitle: Refuse it\nstatus: To Do\n---\n## Description\nIt takes -3.\n\
                      ## Acceptance Criteria\n<!-- AC:BEGIN -->\n- [x] #1 One\n- [ ] #2 Two\n<!-- AC:END -->\n\
                      ## Implementation Plan\n1. Add a\n2. Add b\n";

#[test]
fn a_ticket_is_one_task_that_its_boxes_mark() {
    let task = first(TICKET);
    assert_eq!((task.id.as_str(), &task.criteria[..]), ("S-1", &["One".into(), "Two".into()][..]));
    assert!(task.text.starts_with("Refuse it\n") && task.text.contains("2. Add b"));
    assert_eq!(marked(TICKET, "S-1", true).unwrap(), TICKET.replace("[ ]", "[x]"));
    assert_tasks(&TICKET.replace("To Do", "Done"), "Refuse it (done)");
    assert_tasks(&TICKET.replace("To Do", "Won't Do"), "Refuse it (skipped)");
    assert_tasks(
        "---\nid: R-1\ntitle: T\nstatus: approved\n---\n1. Add a\n2. Add b\n",
        "Add a; Add b",
    );
    let bug = "# Crash\nIt ends when I save.\n## Steps to reproduce\n1. Delete all\n## Done when\n- It saves\n";
    assert_tasks(bug, "Crash");
    let bare = "# Refuse it\nThe basket takes minus three.\n## Acceptance criteria\n- [ ] One\n";
    assert_tasks(bare, "Refuse it");
    assert_tasks("# Task 2.1: Refuse it\n## Steps\n1. Add a\n## Done when\n- One\n", "Refuse it");
    assert_tasks(&format!("{TICKET}## Before merging\n- [ ] It builds\n"), "Refuse it");
    assert_tasks(&format!("{TICKET}## Subtasks\n- [ ] Add c\n"), "Add c");
}

#[test]
fn todos_are_marked_in_their_own_words_and_the_body_is_context() {
    let text = "---\nname: N\noverview: Why\ntodos:\n  - id: a\n    content: \"One: two\"\n    \
                status: in_progress\n  - id: b\n    content: Three\n    status: cancelled\n---\n\
                ## Phase 1\n- [ ] Body\n";
    assert_tasks(text, "One: two; Three (skipped)");
    let plan = read(text).plan;
    assert!(plan.title == "N" && plan.context.contains("Why") && plan.context.contains("Body"));
    assert_eq!(marked(text, "a", true).unwrap(), text.replace("in_progress", "completed"));
    assert_tasks("---\nname: N\ntodos: []\n---\n- Add a\n", "Add a");
    assert_refused(&text.replace('"', ""), "invalid YAML");
}

#[test]
fn task_elements_may_hold_anything() {
    let text = "<tasks>\n<task type=\"auto\">\n<name>Task 1: A &amp; B</name>\n<action>\nIf a < b && c:\n\n\
                ```md\n<task>\n## Step 1: x\n```\n- [ ] a box\n</action>\n<done>It is\nfast</done>\n</task>\n\
                <task type=\"checkpoint:decision\"><decision>Pick one</decision></task>\n\
                <task type=\"checkpoint:human-verify\">\n<what-built>The page</what-built>\n</task>\n</tasks>\n";
    assert_tasks(text, "A & B; Pick one; The page (skipped)");
    let plan = read(text).plan;
    assert_eq!(plan.tasks[0].criteria, ["It is fast"]);
    assert!(plan.tasks[0].text.contains("If a < b && c:") && plan.tasks[1].approval);
    assert_eq!(marked(text, "1", true), None);
    let text = "<tasks>\n<!--\n<task><name>a</name></task>\n-->\n<task\n  tdd=\"true\">\n<name>b</name>\n</task>\n\
                <task><name>c</name><status>Done</status></task>\n\n## Out of scope\n<task><name>d</name></task>\n";
    assert_tasks(text, "b; c (done)");
    assert_tasks("<feature>\n  <name>Framing</name>\n</feature>\n", "Framing");
    assert_tasks("- Add a\n```xml\n<task><name>b</name></task>\n```\n", "Add a");
}

fn issue(id: &str, status: &str, links: &[(&str, &str)]) -> Value {
    let link =
        |(kind, to): &(&str, &str)| json!({"issue_id": id, "depends_on_id": to, "type": kind});
    let links: Vec<Value> = links.iter().map(link).collect();
    json!({"id": id, "title": id, "status": status, "issue_type": "task", "dependencies": links})
}

fn epic(id: &str, status: &str, links: &[(&str, &str)]) -> Value {
    let mut epic = issue(id, status, links);
    epic["issue_type"] = json!("epic");
    epic
}

fn lines(issues: &[Value]) -> String {
    issues.iter().map(|it| format!("{it}\n")).collect()
}

#[test]
fn only_a_blocking_link_orders_issues() {
    let text = lines(&[
        issue("a", "open", &[("blocks", "b"), ("blocks", "gone")]),
        issue("b", "in_progress", &[("related", "a"), ("discovered-from", "c")]),
        issue("c", "closed", &[("blocks", "a")]),
        issue("d", "deferred", &[]),
        issue("e", "blocked", &[]),
        issue("gone", "tombstone", &[]),
    ]);
    assert_tasks(&text, "a; b; c (done); d (skipped); e (skipped)");
    assert_shape(&text, "a@1 b@0 c@0 d@0 e@0");
    assert_eq!(marked(&text, "a", true), None);
    assert_shape(&format!("[\n{}]", text.replace('\n', ",\n")), "a@1 b@0 c@0 d@0 e@0");
}

#[test]
fn an_epics_children_stand_in_its_place() {
    let parsed = read(&lines(&[
        issue("first", "open", &[]),
        epic("epic", "open", &[("blocks", "first")]),
        issue("a", "open", &[("parent-child", "epic")]),
        issue("b", "open", &[("parent-child", "epic")]),
        issue("last", "open", &[("blocks", "epic")]),
    ]));
    assert_eq!(shape(&parsed), "first@0 a@1 b@1 last@2");
    assert_eq!(parsed.left_out, ["1 epic, whose children are the tasks"]);
}

#[test]
fn a_hold_passes_to_children_and_to_what_it_blocks() {
    let mut later = issue("later", "open", &[]);
    later["defer_until"] = json!("2030-01-01T00:00:00Z");
    let text = lines(&[
        epic("epic", "deferred", &[]),
        issue("a", "open", &[("parent-child", "epic")]),
        issue("b", "open", &[("blocks", "a")]),
        later,
        issue("bug", "open", &[]),
        issue("part", "open", &[("parent-child", "bug")]),
    ]);
    assert_tasks(&text, "a (skipped); b (skipped); later (skipped); bug; part");
    assert_shape(&text, "a@0 b@1 later@0 bug@1 part@0");
}

#[test]
fn an_issues_text_does_not_change_as_the_tracker_is_used() {
    let mut one = issue("a", "open", &[]);
    one["acceptance_criteria"] = json!("- [ ] It is fast\n- It is small");
    let before = read(&one.to_string());
    assert_eq!((before.plan.format, tasks(&before).as_str()), (Format::Beads, "a"));
    assert_eq!(before.plan.tasks[0].criteria, ["It is fast", "It is small"]);
    (one["content_hash"], one["assignee"], one["status"]) =
        (json!("f"), json!("x"), json!("closed"));
    let after = first(&one.to_string());
    assert_eq!((&after.text, after.mark), (&before.plan.tasks[0].text, Mark::Done));
    assert_refused(&format!("{one}\n{one}\n<<<<<<< HEAD\n"), "plan.md:3:1");
}
