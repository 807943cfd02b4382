//! Writing done marks and discovered tasks back.

use ralph_model::{Format, ReadOptions, Task};

use super::{marked, read, samples};

#[test]
fn a_mark_is_written_in_the_files_own_words() {
    for (open, done) in [
        ("\u{feff}# é\r\n- [ ] a\r\n  - [ ] b\r\n", "\u{feff}# é\r\n- [x] a\r\n  - [ ] b\r\n"),
        ("\x1b[1m- [ ] a\x1b[0m\r", "\x1b[1m- [x] a\x1b[0m\r"),
        (r#"[{"passes" :false,"title":"a"}]"#, r#"[{"passes" :true,"title":"a"}]"#),
        (r#"[{"title": "a", "done": "no"}]"#, r#"[{"title": "a", "done": "yes"}]"#),
        (
            r#"[{"title": "a", "status": "todo"}, {"title": "b", "status": "todo"}, {"title": "c", "status": "completed"}]"#,
            r#"[{"title": "a", "status": "completed"}, {"title": "b", "status": "todo"}, {"title": "c", "status": "completed"}]"#,
        ),
        (
            "tasks:\n- title: a # é\n  completed: False # x\n",
            "tasks:\n- title: a # é\n  completed: True # x\n",
        ),
        ("tasks:\n- title: a\n  status: 'pending'\n", "tasks:\n- title: a\n  status: 'done'\n"),
    ] {
        assert_eq!(marked(open, "a", true).as_deref(), Some(done));
        assert_eq!(marked(done, "a", false).as_deref(), Some(open));
        assert_eq!(marked(done, "a", true), None);
        assert_eq!(marked(open, "gone", true), None);
    }
    assert_eq!(marked("- a\n", "a", true), None);
    assert!(!crate::has_marks(Format::Steps));
}

#[test]
fn a_missing_mark_is_inserted() {
    for (before, added, after) in [
        (r#"[{"title":"a""#, r#","passes":true"#, "}]"),
        (
            "[{\r\n\t\"title\": \"a\"",
            ",\r\n\t\"done\": true",
            "\r\n}, {\"title\": \"b\", \"done\": false}]",
        ),
        (r#"{"x": {"tasks": [{"title": "a""#, r#", "status": "done""#, "}]}}"),
        ("tasks:\n  - title: a # mine", "\n    completed: true", "\n  # next\n  - title: b\n"),
        ("tasks:\n- title: |\n    a", "\n  completed: true", "\n\n# next\n- title: b\n"),
        ("tasks:\n- title: a\n  files: [x,\n    y\n    ]", "\n  completed: true", "\n"),
        ("tasks:\n- title: a\n  files:\n  - x", "\n  completed: true", ""),
        ("tasks:\n- title: a\n  files:", "\n  completed: true", "\n- title: b\n"),
        ("tasks:\n- {title: a, files: [x]", ", completed: true", "}\n"),
        ("tasks:\n- title: a\n  completed:", " true", " # later\n- title: b\n"),
        (
            "x: &x {done: false}\ntasks:\n- <<: *x\n  title: a",
            "\n  done: true",
            "\n- <<: *x\n  title: b\n",
        ),
    ] {
        let expected = format!("{before}{added}{after}");
        assert_eq!(marked(&format!("{before}{after}"), "a", true), Some(expected));
    }
}

#[test]
fn a_file_keeps_its_encoding() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    for (open, done) in [
        (utf16("\u{feff}😀\r\n- [ ] a"), utf16("\u{feff}😀\r\n- [x] a")),
        (b"caf\xe9\n- [ ] a".to_vec(), b"caf\xe9\n- [x] a".to_vec()),
    ] {
        let marks = [("a".into(), true)];
        assert_eq!(crate::mark(&open, &ReadOptions::default(), &marks), Ok(Some(done)));
    }
}

fn discovered(id: &str, text: &str) -> Task {
    let mut task = Task::new(id, text).accept("test \"$x\" = `y`");
    task.discovered = true;
    task
}

#[test]
fn a_discovered_task_is_laid_out_like_its_neighbour() {
    let text = "[\r\n  {\r\n    \"title\": \"a\",\r\n    \"status\": \"done\"\r\n  }\r\n]";
    let bytes = crate::append(text.as_bytes(), &ReadOptions::default(), &[Task::new("n", "New")]);
    let added = "},\r\n  {\r\n    \"id\": \"n\",\r\n    \"title\": \"New\",\r\n    \"discovered\": true,\
                 \r\n    \"status\": \"pending\"\r\n  }";
    assert_eq!(bytes.unwrap().unwrap(), text.replace('}', added).as_bytes());
}

#[test]
fn discovered_tasks_read_back_as_they_were() {
    let options = ReadOptions::default();
    let new = [
        discovered("new", "Mend `acept: x` [approval] in 検索"),
        discovered("long", &format!("{}\n\nMore.\n", "é ".repeat(100))),
    ];
    let legacy = b"[{\"title\": \"caf\xe9\"}]".to_vec();
    for bytes in samples().into_iter().map(|it| it.text.into_bytes()).chain([legacy]) {
        let before = crate::read("p", &bytes, &options).unwrap().plan;
        let appended = crate::append(&bytes, &options, &new).unwrap();
        assert_eq!(appended.is_some(), before.format == Format::Prd);
        let Some(appended) = appended else { continue };
        let mut after = crate::read("p", &appended, &options).unwrap().plan.tasks;
        for (mut found, given) in after.split_off(before.tasks.len()).into_iter().zip(&new) {
            (found.after, found.priority) = (Vec::new(), 0);
            assert_eq!(&found, given);
        }
        assert_eq!(after, before.tasks);
        assert_eq!(crate::append(&appended, &options, &new), Ok(None));
    }
}

#[test]
fn parsed_options_keep_marks_to_their_tag() {
    let text = r#"{"x": {"tasks": [{"id": 1, "title": "a", "status": "pending"}]},
                   "y": {"tasks": [{"id": 1, "title": "b", "status": "done"}]}}"#;
    let done = text.replace("pending", "done");
    let bytes = crate::mark(done.as_bytes(), &read(text).options, &[("1".into(), false)]);
    assert_eq!(bytes.unwrap().unwrap(), text.as_bytes());
}
