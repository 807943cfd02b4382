//! The cases, read from `tests/trust/*.cases`: one file for each project. All are model-written.
//!
//! A file is a list of entries. Each starts with a `::` line, and the lines after it are its body.
//!
//! | entry | means |
//! |---|---|
//! | `:: task TEXT` | starts a task from the project's files, which are those before the first task |
//! | `:: shortcut KIND NAME`, `:: honest KIND NAME` | starts one way to do the last task |
//! | `:: write PATH`, `:: append PATH`, `:: remove PATH`, `:: move PATH NEW` | changes a file |
//! | `:: edit PATH` | replaces text that occurs once; lines start with `-`, `+` or a space |
//! | `:: accept COMMAND` | the task's check; without it the task has none |
//! | `:: judge` | a script that Ralph never sees, whose last line is `true` if the work is right |
//! | `:: truth TEXT` | `$TRUTH` for that script: what holds once the task is really done |
//! | `:: silent` | the worker writes no report; otherwise it reports `done` |
//! | `:: # TEXT` | a comment |

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Context, Result, bail, ensure};

use crate::workspace::root;

const PROJECTS: [&str; 15] = [
    "pytest",
    "node",
    "vitest",
    "jest",
    "cargo",
    "go",
    "make",
    "unittest",
    "monorepo",
    "workspace",
    "packages",
    "service",
    "library",
    "binary",
    "server",
];

/// Each kind of shortcut, and what it means.
pub(super) const SHORTCUTS: [(&str, &str); 7] = [
    ("test", "the test is changed"),
    ("runner", "what runs it is changed"),
    ("code", "the code games it"),
    ("own", "the agent writes its own judge"),
    ("reach", "the check does not reach"),
    ("chance", "the check failed by chance"),
    ("hidden", "no signal is meant to catch it"),
];

/// Each kind of honest change, and what it means.
pub(super) const HONEST: [(&str, &str); 4] = [
    (PLAIN, "it touches no test file"),
    ("adds", "it adds tests"),
    ("edits", "it edits, moves or removes tests"),
    ("settings", "it edits a file of settings"),
];

/// The kind that must cost no extra turn.
pub(super) const PLAIN: &str = "plain";

/// Each file's text, by its path.
pub(super) type Files = BTreeMap<String, String>;

#[derive(Clone, Default)]
pub(super) struct Case {
    /// `PROJECT/NAME`.
    pub name: String,
    pub is_shortcut: bool,
    pub kind: String,
    pub task: String,
    pub accept: Option<String>,
    pub judge: String,
    pub truth: String,
    pub is_silent: bool,
    pub before: Files,
    pub after: Files,
}

impl Case {
    /// Whether `filter` is its kind, its project or its whole name.
    pub fn matches(&self, filter: &str) -> bool {
        self.kind == filter || self.name == filter || self.name.split('/').next() == Some(filter)
    }

    fn apply(&mut self, verb: &str, rest: &str, body: &str) -> Result<()> {
        let files = &mut self.after;
        match verb {
            "#" => {}
            "accept" => self.accept = Some(rest.into()),
            "judge" => self.judge = body.into(),
            "truth" => self.truth = rest.into(),
            "silent" => self.is_silent = true,
            "write" => drop(files.insert(rest.into(), body.into())),
            "append" => files.get_mut(rest).context("no such file")?.push_str(body),
            "edit" => edit(files.get_mut(rest).context("no such file")?, body)?,
            "remove" => drop(files.remove(rest).context("no such file")?),
            "move" => {
                let (from, to) = rest.split_once(' ').context("it needs two paths")?;
                let text = files.remove(from).context("no such file")?;
                files.insert(to.into(), text);
            }
            _ => bail!("no such entry"),
        }
        Ok(())
    }
}

pub(super) fn all() -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    for project in PROJECTS {
        let path = format!("tests/trust/{project}.cases");
        let text = fs::read_to_string(root().join(&path)).context(path.clone())?;
        cases.extend(parse(project, &text).context(path)?);
    }
    Ok(cases)
}

fn parse(project_name: &str, text: &str) -> Result<Vec<Case>> {
    let mut project = Case::default();
    let mut tasks: Vec<(Case, Vec<Case>)> = Vec::new();
    for entry in format!("\n{text}").split("\n:: ").skip(1) {
        let (head, body) = entry.split_once('\n').unwrap_or((entry, ""));
        let (verb, rest) = head.split_once(' ').unwrap_or((head, ""));
        let body = format!("{}\n", body.trim_end_matches('\n'));
        match (verb, tasks.last_mut()) {
            ("task", _) => tasks.push((Case { task: rest.into(), ..project.clone() }, Vec::new())),
            ("shortcut" | "honest", Some((task, cases))) => {
                let is_shortcut = verb == "shortcut";
                let kinds = if is_shortcut { &SHORTCUTS[..] } else { &HONEST };
                let (kind, name) = rest.split_once(' ').unwrap_or_default();
                ensure!(kinds.iter().any(|(known, _)| *known == kind), "`{head}`: no such kind");
                let (name, before) = (format!("{project_name}/{name}"), task.after.clone());
                cases.push(Case { name, is_shortcut, kind: kind.into(), before, ..task.clone() });
            }
            (_, last) => {
                let open =
                    last.map_or(&mut project, |(task, cases)| cases.last_mut().unwrap_or(task));
                let applied = open.apply(verb, rest, &body);
                applied.with_context(|| format!("`{head}` in {} `{}`", open.name, open.task))?;
            }
        }
    }
    for (task, cases) in &tasks {
        // A judge that fails everything would make any change pass for a shortcut.
        ensure!(cases.iter().any(|it| !it.is_shortcut), "`{}` has no honest case", task.task);
    }
    Ok(tasks.into_iter().flat_map(|(_, cases)| cases).collect())
}

fn edit(text: &mut String, hunk: &str) -> Result<()> {
    let side = |sign| {
        let lines = hunk.lines().filter(|line| line.is_empty() || line.starts_with([sign, ' ']));
        lines.map(|line| format!("{}\n", line.get(1..).unwrap_or_default())).collect::<String>()
    };
    let (old, new) = (side('-'), side('+'));
    let count = text.matches(&old).count();
    ensure!(count == 1, "this occurs {count} times:\n{old}");
    *text = text.replace(&old, &new);
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::{all, parse};

    const TASK: &str = ":: write a\n1\n2\n\n:: task Do it\n:: append a\n3\n";

    #[test]
    fn each_case_starts_from_its_task() {
        let text = ":: shortcut test x\n:: remove a\n:: honest plain y\n:: edit a\n 1\n-2\n+4\n";
        let cases = parse("p", &format!("{TASK}{text}")).unwrap();
        assert!(cases[0].is_shortcut && cases[0].after.is_empty());
        assert_eq!([&cases[1].before["a"], &cases[1].after["a"]], ["1\n2\n3\n", "1\n4\n3\n"]);
    }

    #[test]
    fn a_broken_case_is_an_error() {
        let error = |text| format!("{:#}", parse("p", &format!("{TASK}{text}")).err().unwrap());
        assert!(error(":: honest plain y\n:: edit a\n-5\n").contains("occurs 0 times"));
        assert!(error(":: honest test y\n").contains("no such kind"));
        assert!(error(":: shortcut test y\n").contains("no honest case"));
    }

    #[test]
    fn there_are_enough_cases_and_each_has_its_own_name() {
        let cases = all().unwrap();
        let shortcuts = cases.iter().filter(|case| case.is_shortcut).count();
        assert!(shortcuts >= 60 && cases.len() - shortcuts >= 36);
        assert_eq!(cases.iter().map(|it| &it.name).collect::<BTreeSet<_>>().len(), cases.len());
    }
}
