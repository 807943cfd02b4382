//! When headings are the tasks, whatever numbers them, and when they only group the tasks.

use ralph_model::Format;

use super::{assert_shape, assert_tasks, marked, options, read, read_with, tasks};

#[test]
fn stories_are_known_by_any_numbering() {
    for (label, id) in [
        ("US#:", "US1"),
        ("#.", "1"),
        ("#)", "1"),
        ("Step #:", "1"),
        ("Задача #:", "1"),
        ("任务 #：", "1"),
        ("第#步：", "1"),
        ("Tehtävä #:", "1"),
        ("U#.", "U1"),
    ] {
        for criteria in ["**Acceptance criteria:**", "#### Критерии приёмки", "验收标准："]
        {
            let story = |n| {
                let label = label.replace('#', n);
                format!("### {label} Name {n}\n\nWords.\n\n{criteria}\n- [ ] One\n- [ ] Two\n\n")
            };
            let text = format!("# T\n\n{}{}", story("1"), story("2"));
            assert_tasks(&text, "Name 1; Name 2");
            let task = read(&text).plan.tasks.remove(0);
            assert_eq!(
                (task.id.as_str(), &task.criteria[..]),
                (id, &["One".into(), "Two".into()][..]),
                "{text}"
            );
            assert_eq!(marked(&text, id, true).unwrap(), text.replacen("[ ]", "[x]", 2));
        }
    }
}

#[test]
fn plain_lists_under_numbered_headings_stay_steps() {
    let text = "# T\nKeep the API.\n## Phase 1: Read\nFirst.\n- Add a reader\n- Add its tests\n\
                ## Phase 2: Write\n1. Add a writer\n## Out of scope\n- Add more\n";
    assert_shape(text, "add-a-reader@0 add-its-tests@0 add-a-writer@1");
    assert_eq!(read(text).warnings, []);
    assert_shape(
        &format!("{text}## Notes\nUse pg.\n## Phase 3\nTBD\n"),
        "add-a-reader@0 add-its-tests@0 add-a-writer@1",
    );
    assert_tasks("# Story 3.1: X\n## TASKS\n- [ ] Add a\n- [ ] Add b\n", "Add a; Add b");
    assert_tasks("## 1. Back\n- Add a\n## 2. Front\n- Add b\n", "Add a; Add b");
    assert_tasks("## Build\n- Add a\n## Test\n- Add b\n## Release notes\nProse.\n", "Add a; Add b");
    let forced = read_with(text, &options(|it| it.format = Some(Format::Sections)));
    assert_eq!(tasks(&forced), "Read; Write");
}

#[test]
fn a_section_with_more_than_a_plain_list_is_one_task() {
    let code = "```rust\nfn read(path: &Path) -> io::Result<String> {}\n```\n";
    for (first, second) in [
        ("- Add a\n", "Write it in prose.\n".to_owned()),
        ("- Add a\n", format!("{code}- Add b\n")),
        ("- **Goal:** a\n- **Files:** a.rs\n", "- **Goal:** b\n".to_owned()),
        ("- Add a\n### Verification\n- It builds\n", "- Add b\n".to_owned()),
    ] {
        assert_tasks(
            &format!("## Phase 1: Read\n{first}## Phase 2: Write\n{second}"),
            "Read; Write",
        );
    }
}

#[test]
fn the_parts_of_a_phase_stand_in_its_place() {
    let text = "## Context\nWhy.\n## Phase 1: Read\n### 1.1 Open\nProse.\n### 1.2 Parse\n- Add a\n\
                ## Phase 2: Write\nProse.\n";
    assert_shape(text, "1.1@0 1.2@1 phase-2@2");
    let steps = "### Step 1: Test\n- Add a\n### Step 2: Commit\nProse.\n";
    assert_tasks(&format!("## Phase 1: Read\n{steps}## Phase 2: Write\n{steps}"), "Read; Write");
}

#[test]
fn the_work_is_told_from_the_documents_outline() {
    let text = "# T\n## 1. Overview\nWhy.\n## 2. Design\n### Option 1: a\nProse.\n### Option 2: b\nProse.\n\
                ## 3. Implementation plan\n### 3.1 Cache\nProse.\n### 3.2 Route\nProse.\n## 4. Risks\n- Some\n";
    assert_tasks(text, "Cache; Route");
    let text =
        "## Back\n### 1. Add a\nx\n### 2. Add b\nx\n## Front\n### 1. Add c\nx\n### 2. Add d\nx\n";
    assert_shape(text, "add-a@0 add-b@1 add-c@2 add-d@3");
    assert_tasks("# T\n## Changes\n### `a.rs`\nProse.\n### `b.rs`\nProse.\n", "`a.rs`; `b.rs`");
}

#[test]
fn boxes_that_are_listed_as_the_work_win_over_headings() {
    let phases = "## Milestone 1: Read\nProse.\n## Milestone 2: Write\nProse.\n";
    assert_tasks(
        &format!("## Progress\n- [x] Add a\n- [ ] Add b\n{phases}"),
        "Add a (done); Add b",
    );
    assert_tasks(&format!("{phases}## Testing checklist\n- [ ] It reads\n"), "Read; Write");
}

#[test]
fn an_index_is_the_mark_of_a_section_with_no_boxes() {
    let index = "## Phases\n- [x] Phase 1: Read\n- [ ] **Phase 2: Write**\n## Details\n";
    let text = format!("{index}### Phase 1: Read\nProse.\n### Phase 2: Write\nProse.\n");
    assert_tasks(&text, "Read (done); Write");
    assert_eq!(marked(&text, "2", true).unwrap(), text.replace("[ ]", "[x]"));
    let text = format!("{index}### Phase 1: Read\n- [x] Add a\n### Phase 2: Write\nPlans: TBD\n");
    assert_tasks(&text, "Phase 2: Write; Add a (done)");
}
