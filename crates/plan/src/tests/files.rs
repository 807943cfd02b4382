//! Files that are no plans, and plans at and past the limits.

use std::path::Path;

use ralph_model::ReadOptions;

use super::{assert_refused, attempt, first, read};
use crate::{MAX_BLOCKS, MAX_BYTES, MAX_NESTING, MAX_TASKS, MAX_VALUES};

#[test]
fn what_is_no_plan_is_refused_with_help() {
    let dir = tempfile::tempdir().unwrap();
    let refusal = |path: &Path| {
        let error = crate::read_file(path, &ReadOptions::default()).unwrap_err().to_string();
        assert!(error.contains(path.to_str().unwrap()) && error.contains("help: "), "{error}");
        error
    };
    let path = dir.path().join("plan.md");
    assert!(refusal(&path).contains("no such file"));
    assert!(refusal(dir.path()).contains("a directory"));
    #[cfg(unix)]
    assert!(refusal(Path::new("/dev/null")).contains("not a regular file"));
    for (bytes, words) in [
        (&b"\xef\xbb\xbf \n"[..], "is empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "binary"),
        (b"- \xc3\xa9\n- \xff\n", "line 2 is not valid UTF-8"),
        (b"# Only prose\n", "looked for"),
        (&vec![b'-'; MAX_BYTES + 1], "limit of 8 MiB"),
    ] {
        std::fs::write(&path, bytes).unwrap();
        assert!(refusal(&path).contains(words), "{words}");
    }
    std::fs::write(&path, "- a\n").unwrap();
    assert_eq!(crate::read_file(&path, &ReadOptions::default()).unwrap().plan.tasks.len(), 1);
}

#[test]
fn a_long_task_arrives_whole() {
    let detail = "A line of `detail`, with [brackets]: é.\n".repeat(5200);
    let task = first(&format!("- Do it `accept: true`\n  {}", detail.replace('\n', "\n  ")));
    assert!(detail.len() > 200_000);
    assert!(task.text == format!("Do it\n{}", detail.trim_end()));
}

#[test]
fn many_tasks_take_as_many_edges() {
    let list =
        |bullet: &str| (0..2500).map(|n| format!("{bullet} Do it {n}\n")).collect::<String>();
    let (bullets, numbers) = (list("-"), list("1."));
    let plan = read(&format!("## A\n{bullets}## B\n{bullets}## C\n{numbers}## D\n{bullets}")).plan;
    let lists = plan.tasks.iter().map(|it| &it.after).chain(plan.joins.iter().map(|it| &it.after));
    assert_eq!((plan.tasks.len(), lists.map(Vec::len).sum::<usize>()), (10_000, 12_500));
    assert_eq!(crate::waves(&plan).last(), Some(&2502));
    assert_refused(&format!("[{}]", "\"a\",".repeat(MAX_TASKS + 1)), "limit of 20000 tasks");
}

#[test]
fn a_flood_of_short_entries_is_refused_before_it_is_parsed() {
    for line in ["- a\n", "## Task 1: a\n", "a\n\n"] {
        assert_refused(&line.repeat(MAX_BLOCKS + 1), "limit of 150000 lines and items");
    }
    assert_refused(&"- - - a\n".repeat(MAX_BLOCKS / 2), "limit of 150000 lines and items");
    let entries = MAX_VALUES / 3 + 1;
    for text in [
        format!("[{}]", r#"{"title":"a"},"#.repeat(entries)),
        "{\"title\":\"a\"}\n".repeat(entries),
        format!("tasks:\n{}", "- title: a\n".repeat(entries)),
    ] {
        assert_refused(&text, "limit of 600000 keys and values");
    }
}

#[test]
fn nesting_has_a_limit_and_no_stack_overflows() {
    read(&format!("{}a\n", "- ".repeat(MAX_NESTING)));
    for depth in [MAX_NESTING + 2, 20_000] {
        assert_refused(&format!("{}a\n", "- ".repeat(depth)), "nested deeper");
        assert_refused(&format!("{}a\n", "> ".repeat(depth)), "nested deeper");
        assert_refused(&format!("{}{}", "[".repeat(depth), "]".repeat(depth)), "nest");
        assert_refused(
            &format!("tasks:\n- title: a\n  x:\n  {}b\n", "- ".repeat(depth)),
            "nested deeper",
        );
        read(&format!("- a {}b{}\n", "*[".repeat(depth), "](c)*".repeat(depth)));
    }
    let laughs: String = (1..30).map(|n| format!("k{n}: &k{n} [*k{0}, *k{0}]\n", n - 1)).collect();
    assert_refused(&format!("k0: &k0 ha\n{laughs}tasks:\n- title: a\n"), "aliases expand");
}

#[test]
fn a_flood_of_mistakes_is_counted_and_a_long_line_is_cut() {
    let error = attempt(&format!("- a {}\n", "`acept: b` ".repeat(150))).unwrap_err().to_string();
    assert!(error.contains("50 more mistakes not shown") && error.contains("plan.md:1:16"));
    assert!(error.lines().all(|line| line.len() < 100));
}
