//! The programs that some shell text runs. This is no shell: it expands nothing.

use crate::is_one_of;

/// Words that only say how to run the rest.
const WRAPPERS: &str = "! if then else elif do while until { env time exec command nice timeout \
    sudo npx bunx uvx cross-env xvfb-run c8 nyc";
/// Programs that look at files, and run none.
const INSPECTORS: &str = "test [ [[ grep egrep fgrep rg cat ls head tail wc jq find sort cut tr \
    stat echo printf true false : cd exit fi done }";
const RUNNERS: &str = "pytest py.test unittest doctest nose2 tox nox jest vitest mocha ava tap \
    jasmine karma gotestsum rspec phpunit ctest bats prove";

/// One program and its arguments.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Command {
    /// The variables and the wrappers before the program.
    pub(crate) prefix: Vec<String>,
    pub(crate) words: Vec<String>,
    /// Whether its output goes to a file.
    pub(crate) is_redirected: bool,
    /// Whether another command reads its output, and so gives the verdict.
    pub(crate) is_captured: bool,
}

impl Command {
    /// The program's name, without its folder.
    pub(crate) fn program(&self) -> &str {
        self.words[0].rsplit('/').next().unwrap_or_default()
    }

    /// The arguments that are not options.
    pub(crate) fn operands(&self) -> impl Iterator<Item = &str> {
        self.words[1..].iter().map(String::as_str).filter(|word| !word.starts_with(['-', '+']))
    }

    pub(crate) fn has(&self, option: &str) -> bool {
        self.words.iter().any(|word| word == option)
    }

    /// The word after one of `options`.
    pub(crate) fn value_of(&self, options: &str) -> Option<&str> {
        self.words.windows(2).find(|pair| is_one_of(&pair[0], options)).map(|pair| &*pair[1])
    }

    pub(crate) fn inspects(&self) -> bool {
        is_one_of(self.program(), INSPECTORS)
    }

    pub(crate) fn runs_tests(&self) -> bool {
        let is_test = |word: &str| is_one_of(word, "test tests nextest");
        let by_operand = match self.program() {
            "cargo" | "go" | "deno" | "dotnet" | "mix" | "swift" | "playwright" | "ng"
            | "bazel" | "react-scripts" | "hatch" | "rake" | "rails" => {
                self.operands().next().is_some_and(is_test)
            }
            "mvn" | "mvnw" | "gradle" | "gradlew" | "zig" => {
                self.operands().any(|word| is_one_of(word, "test verify check"))
            }
            "node" | "tsx" => self.has("--test"),
            _ => false,
        };
        (by_operand || is_one_of(self.program(), RUNNERS)) && !self.has("--no-run")
    }
}

/// Whether `text` itself calls a test runner, and lets all its output through.
pub fn shows_totals(text: &str) -> bool {
    split(text).iter().any(|it| it.runs_tests() && !it.is_captured && !it.is_redirected)
}

/// Whether `text` only looks at files. Those are then the work, and not its judge.
pub fn only_inspects(text: &str) -> bool {
    split(text).iter().all(Command::inspects)
}

/// Every command in `text`. None is empty.
pub(crate) fn split(text: &str) -> Vec<Command> {
    let mut splitter = Splitter::default();
    let mut chars = text.chars().peekable();
    // The quote that each open `$(` interrupted.
    let (mut quote, mut outer) = (None, Vec::new());
    while let Some(c) = chars.next() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (Some('\''), _) => splitter.word.push(c),
            (_, '\\') => splitter.word.extend(chars.next().filter(|next| *next != '\n')),
            (_, '$') if chars.next_if_eq(&'(').is_some() => {
                splitter.word.push('$');
                splitter.end_word();
                outer.push((quote.take(), std::mem::take(&mut splitter.words)));
            }
            (_, '`') => splitter.end_command(true),
            (Some(_), _) => splitter.word.push(c),
            (None, '\'' | '"') => quote = Some(c),
            (None, '#') if splitter.word.is_empty() => {
                while chars.next_if(|next| *next != '\n').is_some() {}
            }
            (None, '>' | '<') => {
                // Joining the two streams sends neither away.
                splitter.is_redirected |= c == '>' && chars.peek() != Some(&'&');
                if splitter.word.len() == 1 {
                    splitter.word.retain(|it| !it.is_ascii_digit());
                }
                splitter.end_word();
                while chars.next_if(|next| matches!(next, '>' | '<' | '&' | ' ')).is_some() {}
                while chars
                    .next_if(|next| !next.is_whitespace() && !";|&)".contains(*next))
                    .is_some()
                {}
            }
            (None, '|') => {
                let is_pipe = chars.next_if_eq(&'|').is_none();
                splitter.end_command(is_pipe || !outer.is_empty());
            }
            (None, ';' | '&' | '\n' | '(' | ')') => {
                splitter.end_command(!outer.is_empty());
                if c == ')'
                    && let Some(resumed) = outer.pop()
                {
                    (quote, splitter.words) = resumed;
                }
            }
            (None, _) if c.is_whitespace() => splitter.end_word(),
            (None, _) => splitter.word.push(c),
        }
    }
    splitter.end_command(false);
    splitter.commands
}

#[derive(Default)]
struct Splitter {
    word: String,
    words: Vec<String>,
    is_redirected: bool,
    commands: Vec<Command>,
}

impl Splitter {
    fn end_word(&mut self) {
        if !self.word.is_empty() {
            self.words.push(std::mem::take(&mut self.word));
        }
    }

    fn end_command(&mut self, is_captured: bool) {
        self.end_word();
        let all = std::mem::take(&mut self.words);
        let mut words = &all[..];
        loop {
            let word =
                |at: usize| words.get(at).map_or("", |it| it.rsplit('/').next().unwrap_or(it));
            let is_filler = |it: &String| {
                it.contains('=')
                    || it.starts_with('-')
                    || it.starts_with(|c: char| c.is_ascii_digit())
            };
            let skipped = match (word(0), word(1)) {
                (first, _)
                    if is_one_of(first, WRAPPERS) || words.first().is_some_and(is_filler) =>
                {
                    1
                }
                ("uv" | "poetry" | "pipenv" | "pdm" | "coverage", "run") => 2,
                ("npm" | "pnpm" | "yarn" | "bundle", "exec") => 2,
                (first, "-m") if first.starts_with("python") => 2,
                _ => break,
            };
            words = &words[skipped..];
        }
        let is_redirected = std::mem::take(&mut self.is_redirected);
        if !words.is_empty() {
            let (prefix, words) = (all[..all.len() - words.len()].to_vec(), words.to_vec());
            self.commands.push(Command { prefix, words, is_redirected, is_captured });
        } else if let Some(last) = self.commands.last_mut() {
            // What follows a group, as in `(a; b) | c`, is for the commands in it.
            last.is_captured |= is_captured;
            last.is_redirected |= is_redirected;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runner_is_found_behind_its_wrappers() {
        for text in [
            "cd api && CI=1 uv run --frozen python -m pytest -q >out 2>&1",
            "timeout 60s npx --no jest",
            "cargo +nightly test -p a",
            ".venv/bin/python3 -m unittest",
            "node --test | tee log",
        ] {
            assert!(split(text).iter().any(Command::runs_tests), "{text}");
            assert_eq!(shows_totals(text), !text.contains(['>', '|']), "{text}");
        }
        for text in ["grep -q 'cargo test' README.md", "cargo test --no-run", "test -f jest # jest"]
        {
            assert!(!shows_totals(text), "{text}");
        }
    }

    #[test]
    fn a_check_that_runs_nothing_only_inspects() {
        assert!(only_inspects(r#"test -f a && ! grep -q "x; y" b && [ "$(wc -l <c)" = 3 ]"#));
        assert!(!only_inspects(r#"[ "$(sh a.sh)" = 3 ]"#));
        assert!(!only_inspects("diff out expected.txt"));
    }
}
