//! Seeded properties: no input panics, and marking changes nothing but marks.

use fastrand::Rng;
use ralph_model::{Format, Mark, ReadOptions, Task, Unit};

use super::{options, samples};

const PIECES: &[&str] = &[
    "\n",
    "\n\n",
    "\r\n",
    "\r",
    "  ",
    "\t",
    "\u{a0}",
    "\u{feff}",
    "\u{2028}",
    "é",
    "😀",
    "•",
    "`",
    "``",
    "```",
    "\\",
    "- ",
    "1. ",
    "> ",
    "# ",
    "---\n",
    "===\n",
    "<!--",
    "-->",
    "[ ] ",
    "[x]",
    "- [ ]* ",
    "[P] ",
    "1.1 ",
    "_Depends: 1_",
    "## Task 2: ",
    "`accept: a`",
    "`id: a`",
    "`after: a`",
    "accept: ",
    "[check]",
    "(",
    ")",
    "```ralph-task\n",
    "ralph:\n",
    "{",
    "}",
    "[",
    "]",
    "\"",
    "'",
    ",",
    ": ",
    "&a ",
    "*a",
    "<<: ",
    "? ",
    "|\n",
    "null",
    "\"passes\": 0,",
    "\"id\": 1,",
    "completed:",
    "Acceptance criteria:",
    "## Phase 1: ",
    "### 1.1 ",
    "## Out of scope\n",
    "**Optional:**\n",
    " ✅",
    "Status: done\n",
    "Run: ",
    "Expected: FAIL\n",
    "<task>",
    "</task>",
    "<verify>",
    "<automated>",
    "todos:\n",
];

fn mutate(bytes: &mut Vec<u8>, rng: &mut Rng) {
    let at = rng.usize(..=bytes.len());
    let until = bytes.len().min(at + rng.usize(..24));
    match rng.u8(..12) {
        0 => bytes.insert(at, rng.u8(..)),
        1 => bytes.truncate(at),
        2 | 3 => drop(bytes.drain(at..until)),
        4 => drop(bytes.splice(at..at, bytes[at..until].to_vec())),
        kind => {
            let line_start = bytes[..at].iter().rposition(|&it| it == b'\n').map_or(0, |it| it + 1);
            let at = if kind < 8 { line_start } else { at };
            bytes.splice(at..at, PIECES[rng.usize(..PIECES.len())].bytes());
        }
    }
}

/// Mutated samples, soups of syntax and plain noise, each with options to read it by.
fn inputs(seed: u64, count: usize) -> impl Iterator<Item = (Vec<u8>, ReadOptions)> {
    let (mut rng, samples) = (Rng::with_seed(seed), samples());
    (0..count).map(move |_| {
        let mut bytes = match rng.u8(..10) {
            0 => (0..rng.usize(..40)).map(|_| rng.u8(..)).collect(),
            1 | 2 => (0..30).flat_map(|_| PIECES[rng.usize(..PIECES.len())].bytes()).collect(),
            _ => samples[rng.usize(..samples.len())].text.clone().into_bytes(),
        };
        (0..rng.u8(..5)).for_each(|_| mutate(&mut bytes, &mut rng));
        let options = options(|it| {
            it.format = Format::ALL.get(rng.usize(..40)).copied();
            it.unit = if rng.u8(..5) == 0 { Unit::Section } else { Unit::Task };
            it.trust_commands = rng.u8(..4) == 0;
        });
        (bytes, options)
    })
}

#[test]
fn any_bytes_give_a_sound_plan_or_a_printable_error() {
    let mut read = 0;
    for (bytes, options) in inputs(1, 3000) {
        let text = String::from_utf8_lossy(&bytes);
        let shown = match crate::read("plan", &bytes, &options) {
            Ok(parsed) => {
                read += 1;
                assert_eq!(crate::validate(&parsed.plan), Ok(()), "{text:?}");
                let appended = crate::append(&bytes, &options, &[Task::new("new", "New")]);
                assert!(appended.is_ok(), "{text:?}");
                parsed.render_warnings().concat()
            }
            Err(error) => error.to_string(),
        };
        assert!(!shown.contains(|c: char| c.is_control() && c != '\n'), "{shown:?}");
    }
    assert!(read > 1000);
}

/// The bytes less everything that a done mark is written with.
fn without_marks(bytes: &[u8]) -> String {
    let mark = pattern!(
        r#"(?ix) \[ \s? [-x~/!?>]? \s? \]
        | (?:\r\n|[\r\n])\ * status:\ [a-z][^\r\n\#]*
        | (?: ,\s* | (?:\r\n|[\r\n])\ * )? "? (?:passes|completed|status) "? \s* : \s*
          (?: "[^"]*" | [^\s,}]* (?:\ +[^\s,}\#]+)* )"#
    );
    mark.replace_all(&String::from_utf8_lossy(bytes), "").into_owned()
}

#[test]
fn marking_changes_one_tasks_mark_and_no_other_byte() {
    let (mut rng, mut written) = (Rng::with_seed(2), 0);
    for (bytes, mut options) in inputs(13, 3000) {
        // Where the whole plan's commands go depends on what is done.
        options.trust_commands = false;
        let Ok(before) = crate::read("plan", &bytes, &options) else { continue };
        let text = String::from_utf8_lossy(&bytes);
        let mut tasks = before.plan.tasks;
        let chosen = rng.usize(..tasks.len());
        let done = tasks[chosen].mark != Mark::Done;
        let result = crate::mark(&bytes, &before.options, &[(tasks[chosen].id.clone(), done)]);
        let Some(after) = result.unwrap_or_else(|error| panic!("{text:?}\n{error}")) else {
            continue;
        };
        written += 1;
        assert_eq!(without_marks(&after), without_marks(&bytes), "{text:?}");
        let found = crate::read("plan", &after, &before.options).unwrap().plan.tasks;
        assert_eq!(found[chosen].mark == Mark::Done, done, "{text:?}");
        tasks[chosen].mark = found[chosen].mark;
        assert_eq!(found, tasks, "{text:?}");
    }
    assert!(written > 600);
}
