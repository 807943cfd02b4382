//! Which paths a task names.

use std::path::Path;

use globset::GlobBuilder;
use ralph_git::{Litter, LitterKind};
use ralph_model::Task;

/// Whether `task` asks for what looks like litter.
pub(crate) fn is_named(task: &Task, Litter { path, kind }: &Litter) -> bool {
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
pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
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
