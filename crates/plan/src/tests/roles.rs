//! What an author excluded, finished or gave as background never runs.

use ralph_model::{Format, Mark, Reading};

use super::{assert_refused, assert_tasks, assert_warns, marked, options, read, read_with, tasks};

#[test]
fn what_is_excluded_is_no_task_in_any_format() {
    for title in [
        "Out of scope",
        "❌ Out-of-Scope (do not implement)",
        "NON-GOALS",
        "7. Non goals",
        "What We're NOT Doing",
        "Won't do",
        "Payments (do not touch)",
        "Rejected alternatives",
        "Must NOT Have (Guardrails)",
        "Not in MVP",
        "Rollback plan",
        "Option B: A queue",
        "Fora do escopo",
        "非目标",
        "~~Payments~~",
    ] {
        assert_tasks(&format!("## Build\n- [ ] Add a\n## {title}\n- [ ] Add b\n"), "Add a");
        assert_tasks(&format!("# T\n- Add a\n## {title}\n### Web\n- Add b\n"), "Add a");
        let sections = format!("## Task 1: a\n## Task 2: b\n## {title}\n### Task 3: c\n");
        assert_tasks(&sections, "a; b");
    }
    assert_tasks("## Task 1: a\n## Task 2: b (cancelled)\n## Task 3: c\n", "a; c");
    assert_tasks("- [ ] Add a\n\n**Out of scope:**\n- [ ] Add b\n", "Add a");
    assert_tasks("Add these:\n- Add a\n\nNon-goals:\n\n- Add b\n", "Add a");
    assert_tasks("- Add a\n\n**Out of scope**\n\nThese wait.\n\n- Add b\n", "Add a");
    assert_tasks("- Add a\n\nThe following are out of scope:\n- Add b\n", "Add a");
    assert_tasks("- [ ] Add a\n- Out of scope\n  - [ ] Add b\n", "Add a");
    assert_tasks("- Add a\n- Out of scope:\n  - Add b\n- Add c\n", "Add a; Add c");
    let parsed = read("- [ ] Add a\n\n**Out of scope:**\n- [ ] Add b\n");
    assert_eq!(parsed.left_out, ["\"Out of scope\" (excluded)"]);
    assert_eq!(parsed.plan.tasks[0].text, "Add a");
    assert!(parsed.plan.context.contains("Add b"), "workers are told what to leave alone");
}

#[test]
fn what_is_optional_or_for_later_starts_skipped() {
    for title in ["Optional", "Nice-to-haves", "Phase 3 (Future): Apps", "Deferred / future work"] {
        let text = format!("## Now\n- [ ] Add a\n## {title}\n- [ ] Add b\n- [x] Add c\n");
        assert_tasks(&text, "Add a; Add b (skipped); Add c (done)");
        assert_tasks(&format!("## Now\n- Add a\n## {title}\n- Add b\n"), "Add a; Add b (skipped)");
    }
    assert_tasks(
        "- [ ] (Optional) a\n- [ ] b — deferred to v2\n- [ ] c (won't do)\n- [ ] a `name` field (optional)\n",
        "(Optional) a (skipped); b — deferred to v2 (skipped); a `name` field (optional)",
    );
    assert_tasks("- [ ] ~~Add a~~\n- [ ] Add b\n", "~~Add a~~ (skipped); Add b");
    assert_tasks("## Task 1: a\n## Task 2: b (optional)\n", "a; b (optional) (skipped)");
    assert_tasks("## Steps\n1. Add a\n## Later\n- [ ] Add b\n", "Add a; Add b (skipped)");
}

#[test]
fn what_is_finished_is_done() {
    for (heading, below) in [
        ("Phase 1: Read ✅", ""),
        ("✅ Phase 1: Read", ""),
        ("Phase 1: Read (COMPLETED - Feb 2026)", ""),
        ("Phase 1 — Read — done", ""),
        ("Phase 1: Read `[x]`", ""),
        ("Phase 1: Read DONE", ""),
        ("Phase 1: Read", "**Owner:** me | **Status**: ✅\n"),
        ("Phase 1: Read", "**Status:** Complete\n"),
    ] {
        let text = format!("## {heading}\n{below}Read it.\n## Phase 2: Write\nWrite it.\n");
        let marks: Vec<Mark> = read(&text).plan.tasks.iter().map(|it| it.mark).collect();
        assert_eq!(marks, [Mark::Done, Mark::Open], "{text}");
        assert_eq!(marked(&text, "1", false), None);
    }
    assert_tasks(
        "## Done\n- Add a\n## Next\n- Add b\n- ✅ Add c\n",
        "Add a (done); Add b; ✅ Add c (done)",
    );
}

#[test]
fn a_title_that_only_mentions_such_a_word_is_work() {
    for title in [
        "Optional parameters",
        "Autocomplete",
        "Complete OAuth 2.0 flow",
        "Complete v2 migration",
        "Completed items",
        "Don't run hooks twice",
        "Show a ✓ beside saved rows",
        "Order status: cancelled",
        "Out of scope errors return 403",
        "Mark a to-do as done",
        "Backlog",
        "Context",
        "Reject out of scope tokens",
        "Export (not done)",
        "Export (50% complete)",
    ] {
        let text = format!("## Step 1: {title}\nDo it.\n## Step 2: b\n**Status:** Done | Open\n");
        assert_tasks(&text, &format!("{title}; b"));
    }
    assert_tasks("# Optional features\n- Add a\n", "Add a");
    assert_tasks(
        "## ✅ Tasks\n- [ ] Add a\n## Context and reducers\n- [ ] Add b\n",
        "Add a; Add b",
    );
    assert_tasks("## 4. Tests\n- [ ] Add a\n## 5. Verification\n- [ ] Add b\n", "Add a; Add b");
}

#[test]
fn background_is_context() {
    let text = "# T\n## Context\n- It is slow\n## Goals\n- Make it fast\n## Data flow\n- The cache\n\
                ## Steps\n1. Add a\n## Tests\n- Add b\n## Risks & mitigations\n- Keep a copy\n\
                ## Rollback\n### Step 1: Stop\n- Stop it\n### Step 2: Revert\n- Revert it\n";
    assert_tasks(text, "Add a; Add b");
    assert!(read(text).plan.context.contains("- It is slow"));
    assert_tasks("## Tags\n- Add tags\n## Timeline\n- Render it\n", "Add tags; Render it");
    assert_tasks("## Completed\n- [x] Add a\n## Remaining work\n1. Add b\n", "Add a (done); Add b");
    let files =
        "# T\n## Context\nSlow.\n## Files to modify\n- `a.ts`: add a\n## Testing\n- Run it\n";
    assert_tasks(files, "`a.ts`: add a");
    assert_tasks("# T\n## Goals\n- Add a\n", "Add a");
    assert_refused("# T\n## Background\n- It is slow\n", "left out \"Background\" (background)");
    assert_warns("## Tasks\n- [ ] Add a\n## Open questions\n- [ ] Why?\n", "1 box under");
}

#[test]
fn a_label_ends_where_the_next_task_begins() {
    let text = "- [ ] Unit 1\n\n**Verification:**\n- It builds\n\n- [ ] Unit 2\n\n\
                Verify:\n```\nmake\n```\n- [ ] Unit 3\n";
    assert_tasks(text, "Unit 1; Unit 2; Unit 3");
}

#[test]
fn the_criteria_of_a_group_go_to_its_last_step() {
    let parsed = read("## A\n- Add a\n- Add b\n- **Acceptance criteria:**\n  - One\n  - Two\n");
    assert_eq!(super::shape(&parsed), "add-a@0 add-b@1");
    assert_eq!(parsed.plan.tasks[1].criteria, ["One", "Two"]);
}

#[test]
fn a_plan_that_is_over_does_not_run_and_says_why() {
    let steps = "## Step 1: a\nDo it.\n## Step 2: b\nDo it.\n";
    for text in [
        format!("---\nstatus: completed\n---\n# T\n{steps}"),
        format!("# T\n**Status:** Done\n{steps}"),
        format!("# T\n## Status\n\nDone\n{steps}"),
        format!("# T (implemented)\n{steps}"),
        format!("# T\n{steps}## Acceptance criteria\n- [x] It is fast\n- [x] It is small\n"),
    ] {
        assert_eq!(tasks(&read(&text)), "a (done); b (done)", "{text}");
        assert_warns(&text, "2 tasks will not run");
        let forced = read_with(&text, &options(|it| it.format = Some(Format::Sections)));
        assert_eq!(tasks(&forced), "a; b");
    }
    assert_warns("## Done\n- [ ] Add a\n", "its open boxes will not run");
    assert_warns("# T\nStatus: Done\n- [ ] Add a\n", "but 1 task will run");
}

const SHOP: &str = "## Now\n- [ ] Add a\n## Optional\n- [ ] Add b\n## Non-goals\n- [ ] Add c\n";

#[test]
fn a_literal_reading_takes_every_item() {
    let all = "Add a; Add b; Add c";
    for format in [Format::Steps, Format::Checklist] {
        let parsed = read_with(SHOP, &options(|it| it.format = Some(format)));
        assert_eq!((tasks(&parsed).as_str(), parsed.warnings.len()), (all, 0));
    }
    // As release 0.1.0 stored them.
    let stored = serde_json::from_str(r#"{"format": null, "tag": null, "unit": "task"}"#).unwrap();
    assert_eq!(tasks(&read_with(SHOP, &stored)), all);
}

#[test]
fn a_marker_asks_for_the_literal_reading_and_is_warned_of_what_then_runs() {
    for marker in ["`accept: true`", "`id: first`", "[approval]", "[signoff]", "`protect: a`"] {
        let text = SHOP.replace("Add a", &format!("Add a {marker}"));
        assert_eq!(tasks(&read(&text)), "Add a; Add b; Add c", "{marker}");
        assert_warns(&text, "\"Optional\" runs too");
        assert_warns(&text, "--reading inferred");
        let inferred = read_with(&text, &options(|it| it.reading = Some(Reading::Inferred)));
        assert_eq!(tasks(&inferred), "Add a; Add b (skipped)");
    }
    assert_tasks(&SHOP.replace("Add a", "Add `id: string`"), "Add `id: string`; Add b (skipped)");
    let meant = "## Build\n- Add a `accept: true`\n## Verification\n- Try it `run: true`\n";
    assert_tasks(meant, "Add a; Try it");
}
