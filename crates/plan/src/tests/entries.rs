//! PRDs, Task Master's files and YAML.

use ralph_model::{Edge, Format, Mark, Node};

use super::{assert_refused, assert_shape, assert_warns, first, options, read, read_with};

#[test]
fn the_list_is_found_wherever_tools_put_it() {
    for text in [
        r#"{"user_stories": [{"name": "a"}, {"description": "b"}], "features": ["fast"]}"#,
        r#"{"Tasks": ["a", "b"]}"#,
        r#"{"phases": [{"name": "One", "tasks": [{"title": "a"}]}, {"tasks": []}, {"tasks": ["b"]}]}"#,
        r#"{"features": [{"name": "F", "userStories": [{"title": "a"}, {"title": "b"}]}]}"#,
        r#"{"prd": {"stories": [{"title": "a"}, {"title": "b"}]}}"#,
        r#"[{"title": "a", "passes": false, "tasks": ["x"]}, {"title": "b"}]"#,
        "// mine\n[{\"title\": \"a\",}, /* later */ {\"title\": \"b\"},]",
    ] {
        assert_shape(text, "a@0 b@1");
        assert_eq!(read(text).plan.format, Format::Prd);
    }
    assert_refused(r#"{"name": "a package"}"#, "looked for a list named");
    assert_refused("[]", "no tasks");
    assert_refused("```json\n[\"a\"]\n```\n", "opens with a code fence");
    assert_refused("{\"tasks\": [\n{\"title\": \"a\"}\n{}]}", "invalid JSON");
    assert_refused(r#"[{"id": 1, "passes": false}]"#, "does not say what to do");
    assert_warns(
        r#"{"stories": [{"title": "a"}], "bugs": [{"passes": false}]}"#,
        "`bugs` are context",
    );
    assert_shape("[a link](x)\n\n- a\n", "a@0");
}

#[test]
fn implied_order_is_soft_and_declared_order_is_hard() {
    let text = r#"[{"title": "a", "priority": "10", "dependsOn": []}, {"title": "b", "priority": 9}, {"title": "c"}]"#;
    assert_shape(text, "a@1 b@0 c@2");
    assert_eq!(first(text).after, [Edge::soft(Node::Task("b".into()))]);
    assert_shape(
        r#"[{"title": "a", "priority": "Low"}, {"title": "b", "priority": "high"}]"#,
        "a@1 b@0",
    );
    assert_shape(
        r#"[{"title": "a", "priority": "P1"}, {"title": "b", "priority": "P0"}]"#,
        "a@1 b@0",
    );

    let text = r#"[{"id": 1, "title": "a", "depends_on": ["2"]}, {"id": 2, "title": "b"}, {"id": 3, "title": "c"}]"#;
    assert_shape(text, "1@1 2@0 3@0");
    assert_eq!(first(text).after, [Edge::hard(Node::Task("2".into()))]);
}

#[test]
fn a_dependency_on_nothing_is_refused_only_where_it_matters() {
    assert_refused(r#"[{"id": "a", "title": "a", "dependsOn": ["z"]}]"#, "no task has the id `z`");
    assert_refused(r#"[{"id": "a", "title": "a", "dependsOn": "a"}]"#, "a cycle");
    assert_warns(r#"[{"id": "a", "title": "a", "dependsOn": ["z"], "done": true}]"#, "`z`");
    assert_shape(r#"[{"title": "a", "dependencies": ["zod"]}, {"title": "b"}]"#, "a@0 b@1");
}

#[test]
fn marks_are_read_in_any_spelling() {
    for (field, mark) in [
        (r#""passes": true"#, Mark::Done),
        (r#""Completed": "yes""#, Mark::Done),
        (r#""passes": false, "status": "✅ Completed""#, Mark::Done),
        (r#""passes": false, "passes": true"#, Mark::Done),
        (r#""status": "in_progress""#, Mark::Open),
        (r#""complete": null"#, Mark::Open),
        (r#""status": "cancelled""#, Mark::Skipped),
        (r#""status": "deferred""#, Mark::Skipped),
    ] {
        assert_eq!(first(&format!(r#"[{{"title": "a", {field}}}]"#)).mark, mark, "{field}");
    }
    assert_warns(r#"[{"title": "a", "status": "shipped"}]"#, "is unknown");
    assert_warns(r#"[{"title": "a", "done": "Monday"}]"#, "neither true nor false");
}

#[test]
fn escaped_colour_codes_are_not_part_of_a_title() {
    assert_eq!(first(r#"[{"title": "\u001b[32mAdd a test\u001b[0m"}]"#).title, "Add a test");
}

#[test]
fn text_holds_unknown_fields_and_nothing_that_moves() {
    let plain = first(
        r#"[{"title": "a", "description": "b", "files": ["x"], "risk": 1, "acceptance": ["c"]}]"#,
    );
    assert_eq!(plain.text, "a\n\nb\n\nfiles:\n  - x\nrisk: 1\n\nAcceptance criteria:\n- c");
    let text = r#"[{"risk": 1, "files": ["x"], "title": "a", "description": "b", "priority": 3, "passes": false,
        "notes": "mind the gap", "accept": ["d"], "acceptance": ["`accept: e`", "c `accept-file: f`"]}]"#;
    let task = first(text);
    assert_eq!((&task.id, &task.text, &task.criteria), (&plain.id, &plain.text, &plain.criteria));
    assert_eq!((task.accept, task.accept_files), (vec!["d".into(), "e".into()], vec!["f".into()]));
    assert!(read(text).plan.context.contains("mind the gap"));

    let long = first(&format!(r#"[{{"title": "{}"}}]"#, "word ".repeat(100)));
    assert!(long.title.len() < 130 && long.text.len() == 499);
}

#[test]
fn a_check_in_an_entry_never_vanishes() {
    assert_refused(r#"[{"title": "a", "acept": "make"}]"#, "did you mean `accept`?");
    assert_refused(r#"[{"title": "a", "accept": {"run": "make"}}]"#, "takes a string");
    assert_refused(r#"[{"title": "a", "acceptance": ["accept: npm test"]}]"#, "backticks");
    assert_warns(r#"{"accept": "make", "tasks": ["a"]}"#, "no effect outside a task");
    assert!(!first(r#"[{"title": "a", "details": "```\naccept: make\n```"}]"#).has_checks());
}

#[test]
fn a_prd_names_its_branch_and_suggests_its_gates() {
    let parsed =
        read(r#"{"branchName": "ralph/x", "qualityGates": {"lint": "make lint"}, "tasks": ["a"]}"#);
    assert_eq!(parsed.plan.branch.as_deref(), Some("ralph/x"));
    assert_eq!(parsed.plan.suggested, ["make lint"]);
    assert_eq!(read(r#"{"branchName": "main", "tasks": ["a"]}"#).plan.branch, None);
}

#[test]
fn the_tag_with_open_work_is_taken() {
    let text = r#"{"x": {"tasks": [{"id": 1, "title": "a", "status": "pending"}]},
                   "y": {"tasks": [{"id": 1, "title": "b", "status": "pending"}]}}"#;
    assert_refused(text, "several tags have open work: `x`, `y`");
    let parsed = read_with(text, &options(|it| it.tag = Some("y".into())));
    assert_eq!(parsed.plan.tasks[0].title, "b");
    assert_eq!(parsed.left_out, ["the tag `x`, with 1 open task"]);
    let unknown = crate::read("p", text.as_bytes(), &options(|it| it.tag = Some("z".into())));
    assert!(unknown.unwrap_err().to_string().contains("`x`, `y`"));
    assert_eq!(read(&text.replacen("pending", "done", 1)).options.tag.as_deref(), Some("y"));
    assert_eq!(first(&text.replace("pending", "done")).mark, Mark::Done);
    assert_shape(
        r#"{"x": {"tasks": [{"id": 1, "title": "a"}, {"id": 2, "title": "b", "dependencies": [1.2]}]}}"#,
        "1@0 2@1",
    );
}

#[test]
fn yaml_groups_run_in_rising_order() {
    let text = "tasks:\n- {title: a, parallel_group: 10}\n- {title: b, parallel_group: 2}\n\
                - {title: c, parallel_group: 2}\n- title: d\n- title: e\n";
    assert_shape(text, "a@1 b@0 c@0 d@2 e@3");
    assert!(read(text).plan.joins[0].after.iter().all(|edge| edge.soft));
    assert_shape("---\nname: x\ntasks:\n  - a\n  - b\n", "a@0 b@1");
    assert_shape("tasks:\n  - id: 1.10\n    title: a\n", "1.10@0");
    assert_eq!(first("tasks:\n  - title: a\n    accept: true\n").accept, ["true"]);
    assert_refused("tasks:\n  - title: a: b\n", "invalid YAML");
    assert_refused("tasks:\n  - title: a\n   completed: true\n", "plan.md:3:");
    assert_eq!(read("# Plan\n\nTasks:\n- a\n- b\n").plan.format, Format::Steps);
    assert_eq!(read("- a\n  ```\n  tasks:\n  - title: x\n  ```\n").plan.format, Format::Steps);
}

#[test]
fn to_depend_on_a_subtask_by_name_is_to_depend_on_its_task() {
    let text = r#"{"x": {"tasks": [{"id": "a", "title": "A", "subtasks": [{"id": "part"}]},
                                   {"id": "b", "title": "B", "dependencies": ["part"]}]}}"#;
    assert_shape(text, "a@0 b@1");
}
