//! Tells a command that can serve as a check from a name, a sentence, or a command that does work.

/// How much the words around some text say that it is a check.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Trust {
    /// They only mention it, so it must plainly run tests, a linter or a build.
    Mentioned,
    /// It stands under "Verification" or the like, so it must start with a known program.
    Listed,
    /// It follows "Run:", or is the value of `verificationCommand`.
    Named,
}

/// `text` as a check, if it is one.
pub(super) fn check(text: &str, trust: Trust) -> Option<String> {
    let command = text.trim().trim_start_matches("$ ");
    if command.len() > 2000 {
        return None;
    }
    // A pipeline exits as its last program does, so `| tail` would hide a failure.
    let command = &*pattern!(r"(?: 2>&1)? *\| *(?:head|tail)(?: -[n0-9 ]+)?$").replace(command, "");
    let unquoted = pattern!(r#""(?:[^"\\]|\\.)*"|'[^']*'"#).replace_all(command, "''");
    let is_usable = !is_sentence(&unquoted) && !has_placeholder(&unquoted) && !does_work(&unquoted);
    (is_command(&unquoted, trust) && is_usable && !cannot_fail(&unquoted))
        .then(|| command.to_owned())
}

pub(super) fn is_command(text: &str, trust: Trust) -> bool {
    let program = pattern!(r"^(?:\(?cd \S+ (?:&&|;) |[A-Z_][A-Z0-9_]*=\S* |timeout \S+ |! )*")
        .replace(text, "");
    match trust {
        Trust::Mentioned => is_known(&program) && runs_checks(&program),
        Trust::Listed => is_known(&program),
        Trust::Named => is_known(&program) || is_shaped_as_command(&program),
    }
}

fn is_known(program: &str) -> bool {
    pattern!(
        r"(?x) ^(?: (?: \./ | \.?(?:venv|bin|scripts|vendor|node_modules)/ ) [A-Za-z0-9_./-]+ \ .*
          | \./ [A-Za-z0-9_/-]+ (?:\.sh)?
          | (?: pytest | tox | nox | make | tsc | jest | rspec | phpunit | ctest | mypy | pyright ) (?:\ .*)?
          | task\ (?: test | lint | check | build ) .*
          | (?: cargo | go | npm | npx | pnpm | yarn | bunx? | deno | node | python3? | uvx? | poetry | pipenv
              | pdm | hatch | just | mvn | gradle | dotnet | swift | xcodebuild | mix | rake | bundle
              | rails | ruby | php | composer | flutter | dart | zig | cmake | bazel | sbt | stack | cabal
              | vitest | eslint | biome | prettier | ruff | black | flake8 | pylint | golangci-lint | gofmt
              | shellcheck | bats | playwright | turbo | nx | terraform | helm | docker | pre-commit
              | sh | bash | test | \[ | grep | rg | diff | cmp | ls | jq | curl | git ) \ \S.* )$"
    )
    .is_match(program)
}

fn runs_checks(program: &str) -> bool {
    let words =
        pattern!(r"test|spec\b|lint|check|clippy|\bvet\b|build|verify|\b(?:tsc|jest|mypy|tox)\b");
    words.is_match(program) && !pattern!(r"^(?:git|grep|rg|ls|curl|docker|diff) ").is_match(program)
}

/// A word that could name a program, and an argument or a folder.
fn is_shaped_as_command(program: &str) -> bool {
    pattern!(r"^[a-z./][A-Za-z0-9_./+-]* \S|^[a-z.][A-Za-z0-9_./-]*\.sh$|^(?:true|false)$")
        .is_match(program)
}

fn is_sentence(unquoted: &str) -> bool {
    let english = pattern!(
        r"(?x) \s \(? (?: the | an?\ [a-z]+ | and | or | to | is | are | should | must | passes | succeeds | shows | returns
        | when | with | that | it | sure ) (?:\s|$) | [a-z][.,]$ | , \s [a-z]"
    );
    let has_condition = unquoted.contains(" if ") && !unquoted.contains("; then");
    english.is_match(unquoted) || has_condition || !unquoted.is_ascii()
}

fn has_placeholder(unquoted: &str) -> bool {
    pattern!(r"<[A-Za-z][A-Za-z0-9_ .|/-]*>|\{\{|\[[A-Za-z][A-Za-z_ -]*\](?:\s|$)|\s\.\.\.(?:\s|$)|path/to/")
        .is_match(unquoted)
}

/// It only shows something, or hides its own failure.
fn cannot_fail(unquoted: &str) -> bool {
    let shows = pattern!(r"(?:^|&& )git (?:status|log|diff|show)\b[^|&]*$|^echo [^|&]*$");
    pattern!(r"\|\| *(?:true|:|echo [^&;]*)$|\| *(?:wc|sort|tee|cat|less)\b[^|&)]*$")
        .is_match(unquoted)
        || shows.is_match(unquoted)
            && !pattern!(r"--(?:exit-code|quiet|check)\b").is_match(unquoted)
}

/// It changes the repository or the machine, or never ends.
fn does_work(unquoted: &str) -> bool {
    pattern!(
        r"(?x) (?: ^ | [;&|(]\s* )
          (?: (?: sudo | rm | mv | cp | mkdir | touch | chmod | ln | kill | pkill | open | export | source
                | gh | brew | apt(?:-get)? | rsync | ssh | uvicorn | vim? | code ) \s
            | git\ (?: add | commit | push | pull | checkout | switch | merge | rebase | reset | tag | stash
                | rm | mv | clone | init | clean | branch | worktree | restore | revert | cherry-pick ) \b
            | (?: npm | pnpm | yarn | bun | pip3? | uv | cargo | go | gem | composer | bundle | poetry )
                \ (?: pip\ )? (?: i | install | add | get | init | new | publish | uninstall | remove | update )
                (?:\s|$)
            | (?: npm | pnpm | yarn | bun | make | just | task | npx\ [a-z]+ | rails | flutter )
                \ (?: run\ )? (?: dev | start | serve | server | preview | watch | deploy | release | storybook )
                (?:[\s:]|$)
            | docker[\ -]compose\ .*\b(?:up|down)\b | terraform\ (?:apply|destroy) )
        | --(?:watch|watchAll|ui|headed)(?:\s|$) | \brunserver\b | \btail\ -f | [^&]&$ | ^cd\ \S+$"
    )
    .is_match(unquoted)
}
