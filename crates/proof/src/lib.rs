//! What Ralph must know of languages and test runners to tell whether a passing check means
//! anything. Nothing here does I/O: a caller gives it commands, output and the text of files.

mod added_code;
mod commands;
mod compare;
mod declared;
mod inline;
mod makefile;
mod programs;
mod question;
mod reach;
mod runners;
mod settings;
mod special_case;
mod suite;
mod syntax;
mod test_files;

pub use added_code::{Suspect, suspects};
pub use commands::{only_inspects, shows_totals};
pub use compare::{Outcome, UNNAMED};
pub use declared::{added_tests, has_assertion, removed_tests};
pub use programs::{is_tool, programs};
pub use question::only_asks;
pub use reach::Reach;
pub use runners::{TestReader, TestRun, verbose};
pub use special_case::{SpecialCase, special_cases};
pub use suite::{MANIFESTS, Project, Suite};
pub use test_files::{Graft, TestFiles};

/// A changed file. A side is `None` where the file is absent, or is not text.
#[derive(Clone, Debug, Default)]
pub struct ChangedFile {
    /// From the project's top, with `/` between its parts.
    pub path: String,
    /// Its text before the change.
    pub old: Option<String>,
    /// Its text after the change.
    pub new: Option<String>,
}

/// Compiles one of this crate's own patterns. Classes such as `\w` are ASCII, which keeps it small.
fn pattern(text: &str) -> regex::bytes::Regex {
    let built = regex::bytes::RegexBuilder::new(text).unicode(false).multi_line(true).build();
    built.expect("the pattern is valid")
}

/// Whether `word` is one of the space-separated `words`.
fn is_one_of(word: &str, words: &str) -> bool {
    words.split_whitespace().any(|it| it == word)
}

/// Items, each of which can be matched once.
struct Remaining<T>(std::collections::HashMap<T, usize>);

impl<T: Eq + std::hash::Hash> Remaining<T> {
    fn of(items: impl IntoIterator<Item = T>) -> Self {
        let mut counts = std::collections::HashMap::new();
        items.into_iter().for_each(|item| *counts.entry(item).or_default() += 1);
        Self(counts)
    }

    /// Takes out one that equals `item`. Returns whether there was one.
    fn take(&mut self, item: &T) -> bool {
        self.0.get_mut(item).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
    }
}

#[cfg(test)]
fn changed(path: &str, old: &str, new: &str) -> ChangedFile {
    let side = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    ChangedFile { path: path.into(), old: side(old), new: side(new) }
}
