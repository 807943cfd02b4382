//! The programs that a check needs, before it is run.

use crate::commands::split;
use crate::is_one_of;

/// Programs that people install, and that no task writes.
const TOOLS: &str = "pytest py.test python python3 pip tox nox uv uvx poetry hatch pdm ruff mypy \
    pyright black flake8 pylint isort coverage pre-commit cargo cargo-nextest cargo-clippy cargo-fmt \
    rustc go gofmt golangci-lint node npm npx pnpm yarn bun deno jest vitest mocha playwright tsc tsx \
    eslint prettier biome make cmake just docker java mvn gradle ruby bundle php dotnet shellcheck jq";
/// Words that begin a command, and are not looked for on `PATH`.
const BUILT_IN: &str = "! { } [ [[ : break cd continue do done echo elif else eval exec exit export \
    false fi for if kill printf pwd read return set shift test then time trap true ulimit umask unset \
    until wait while";
/// With these, a missing program may be expected, or be found elsewhere.
const CONDITIONS: &str = "|| command type which hash . source case alias if !";

/// Whether `program` is a well-known tool.
pub fn is_tool(program: &str) -> bool {
    is_one_of(program, TOOLS)
}

/// The programs on `PATH` without which the shell text `text` cannot pass, as far as that is plain.
pub fn programs(text: &str) -> Vec<String> {
    let is_conditional = text.split_whitespace().any(|word| is_one_of(word, CONDITIONS));
    if is_conditional || ["PATH=", "()", "((", "<<"].iter().any(|it| text.contains(it)) {
        return Vec::new();
    }
    let is_name = |word: &String| word.chars().all(|c| c.is_alphanumeric() || "._-+".contains(c));
    let firsts = split(text).into_iter().filter_map(|command| {
        command.prefix.into_iter().chain(command.words).find(|word| !word.contains('='))
    });
    firsts.filter(|word| is_name(word) && !is_one_of(word, BUILT_IN)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_program_that_is_surely_needed_is_named() {
        assert_eq!(programs("test -f a && cd b && CI=1 uv run pytest | grep ok"), ["uv", "grep"]);
        for text in
            ["./lint", "$CC a.c", "lint || true", ". env/bin/activate; lint", "f() { :; }; f"]
        {
            assert_eq!(programs(text), [""; 0], "{text}");
        }
    }
}
