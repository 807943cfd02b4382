//! Litter stays out of a task's work unless the task names it, and the summary says so.

use std::path::Path;

use globset::GlobBuilder;
use ralph_git::{Litter, LitterKind, MAX_NEW_FILE_BYTES, Snapshot};
use ralph_model::Task;
use ralph_model::text::list;

use crate::context::PlanContext;
use crate::copies::is_copied;
use crate::error::Result;
use crate::executor::Workspace;
use crate::state::LEFT_OUT;

/// The worktree's files, without the litter that `task` does not name.
pub(super) async fn snapshot(workspace: &mut dyn Workspace, task: &Task) -> Result<Snapshot> {
    workspace.snapshot_without_litter(&|litter| is_named(task, litter)).await
}

/// Nobody misses a cache, or what Ralph itself copied in.
pub(super) fn remarks(cx: &PlanContext, left_out: &[Litter]) -> Vec<String> {
    let is_ours = |path: &Path| {
        is_copied(cx, path) || cx.plan.setup.reading.iter().any(|it| it.starts_with(path))
    };
    let large = format!("files over {} MiB", MAX_NEW_FILE_BYTES >> 20);
    let kinds = [
        (LitterKind::Packages, "installed packages"),
        (LitterKind::BuildOutput, "build output"),
        (LitterKind::Secrets, "secrets"),
        (LitterKind::CoreDump, "core dumps"),
        (LitterKind::Large, &large),
    ];
    let remark = |(kind, what)| {
        let those = left_out.iter().filter(|it| it.kind == kind && !is_ours(&it.path));
        let paths = list(those.map(|it| it.path.display()));
        (!paths.is_empty())
            .then(|| format!("{LEFT_OUT} {what} that the task does not name: {paths}"))
    };
    kinds.into_iter().filter_map(remark).collect()
}

fn is_named(task: &Task, Litter { path, kind }: &Litter) -> bool {
    let names = |word: &str| {
        let word = word.trim_start_matches("./").trim_end_matches('/');
        // A bare name stands for that name in any folder, and a path for the folders on its way.
        !word.is_empty() && (path.ends_with(word) || Path::new(word).starts_with(path))
    };
    let covers = |output: &str| {
        let output = output.trim_start_matches("./");
        let glob = GlobBuilder::new(output).literal_separator(true).build();
        let matches = glob.is_ok_and(|glob| glob.compile_matcher().is_match(path));
        // An output of `web/` asks for a large file there, but not for `web/node_modules`.
        *kind == LitterKind::Large && (matches || path.starts_with(output))
    };
    let mut files = task.accept_files.iter().chain(&task.outputs);
    let commands = task.accept.iter().chain(&task.run);
    let prose = task.criteria.iter().chain([&task.text]);
    files.any(|it| names(it) || covers(it))
        || commands.flat_map(|command| words(command)).any(names)
        || prose.into_iter().any(|text| {
            // In prose, `core` or `target` is a name only in backticks.
            let is_name = |word: &&str| {
                !word.chars().all(char::is_alphabetic) || text.contains(&format!("`{word}`"))
            };
            words(text).filter(is_name).any(names)
        })
}

/// What could be a path in `text`, without a sentence's full stop.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_break = |c: char| c.is_whitespace() || "`'\"()[]{}<>,;:!?=|&*".contains(c);
    text.split(is_break).map(|word| word.trim_end_matches('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn litter(path: &str, kind: LitterKind) -> Litter {
        Litter { path: path.into(), kind }
    }

    #[test]
    fn text_names_a_path_only_as_a_whole_word() {
        let names =
            |text, path| is_named(&Task::new("a", text), &litter(path, LitterKind::Secrets));
        assert!(names("Add a .env.", "api/.env"));
        assert!(names("Patch ./node_modules/a/b.js", "node_modules"));
        assert!(names("Keep the `core`", "core"));
        for text in ["Read process.env", "Add .env.example", "Add web/.env", "Do it... / ."] {
            assert!(!names(text, ".env"), "{text}");
        }
        assert!(!names("Speed up the core.", "core"));
    }

    #[test]
    fn a_folder_or_a_glob_of_outputs_names_only_large_files() {
        for output in ["data", "./data/", "data/*", "**"] {
            let mut task = Task::new("a", "Fetch");
            task.outputs = vec![output.into()];
            assert!(is_named(&task, &litter("data/a.bin", LitterKind::Large)), "{output}");
            assert!(!is_named(&task, &litter("data/.env", LitterKind::Secrets)), "{output}");
        }
    }
}
