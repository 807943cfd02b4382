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

/// Nobody writes a longer command by hand.
pub(super) const MAX_BYTES: usize = 2000;

/// `text` as a check, if it is one.
pub(super) fn check(text: &str, trust: Trust) -> Option<String> {
    let command = Some(text.trim().trim_start_matches("$ ")).filter(|it| it.len() <= MAX_BYTES)?;
    // A pipeline exits as its last program does, so `| tail` would hide a failure.
    let command = pattern!(r"(?: 2>&1)? *\| *(?:head|tail)(?: -[n0-9+ ]+)?$").replace(command, "");
    let unquoted = pattern!(r#""(?:[^"\\]|\\.)*"|'[^']*'"#).replace_all(&command, "''");
    let is_check = is_command(&unquoted, trust)
        && !is_sentence(&unquoted)
        && !has_placeholder(&unquoted)
        && !cannot_fail(&unquoted)
        && !unquoted.ends_with('&')
        && !pattern!(r"&&|[;|]+|\$\(").split(&unquoted).any(|it| does_work(program(it)));
    is_check.then(|| command.into_owned())
}

/// A command less what only sets it up.
fn program(command: &str) -> &str {
    let setup = pattern!(r"^[ (]*(?:cd \S+ ?(?:&&|;) |[A-Z_][A-Z0-9_]*=\S* |timeout \S+ |! )*");
    command[setup.find(command).map_or(0, |it| it.end())..].trim_end()
}

pub(super) fn is_command(text: &str, trust: Trust) -> bool {
    let program = program(text);
    // A word that could name a program, with an argument or in a folder.
    let is_shaped = || {
        pattern!(r"^(?:[a-z][a-z0-9_+-]*|[a-z./][!-~]*/[!-~]{2,}) \S|^(?:true|false)$")
            .is_match(program)
    };
    match trust {
        Trust::Mentioned => is_known(program) && runs_checks(program),
        Trust::Listed => is_known(program),
        Trust::Named => is_known(program) || is_shaped(),
    }
}

fn is_known(program: &str) -> bool {
    pattern!(
        r"(?x) ^(?: (?: \./ | \.?(?:venv|bin|scripts|vendor|node_modules)/ ) [!-~]+ \ .*
          | (?: \./ | (?:vendor/)?bin/ ) [A-Za-z0-9_/-]+ | [A-Za-z0-9_./-]+ \.sh
          | (?: pytest | tox | nox | make | tsc | jest | rspec | phpunit | ctest | mypy | pyright )
            (?:\ .*)?
          | task\ (?: test | lint | check | build ) .* | go\ (?: test | vet | build | run | tool ) .*
          | test\ (?: [-!$'] | \S+\ [=!-] ) .*
          | (?: cargo | npm | npx | pnpm | yarn | bunx? | deno | node | python3? | uvx? | poetry
              | pipenv | pdm | hatch | just | mvn | gradle | dotnet | swift | xcodebuild | mix | rake
              | bundle | rails | ruby | php | composer | flutter | dart | zig | cmake | bazel | sbt
              | stack | cabal | vitest | eslint | biome | prettier | ruff | black | flake8 | pylint
              | golangci-lint | gofmt | shellcheck | bats | playwright | turbo | nx | terraform | helm
              | docker | pre-commit | sh | bash | \[ | grep | rg | diff | cmp | ls | jq | curl | git )
            \ \S.* )$"
    )
    .is_match(program)
}

/// Whether one of its first words is that of a test runner, a linter or a build.
fn runs_checks(program: &str) -> bool {
    pattern!(
        r"(?x-u) ^(?: [!-~]+\ + ){0,4} (?: [!-~]*[/:_-] )?
        (?: (?:py|vi|c|unit|next)?tests? | r?spec | phpunit | (?:es|py)?lint | (?:type|shell)?check
          | clippy | vet | build | verify | tsc | jest | mypy | pyright | tox | bats ) (?: [\ :._-] | $ )"
    )
    .is_match(program)
        && !only_reads(program)
}

/// Its arguments are paths and patterns, in which any word may stand.
fn only_reads(program: &str) -> bool {
    let reads =
        pattern!(r"^(?:grep|rg|ls|cat|diff|cmp|jq|wc|echo|stat|\[|git (?:grep|diff|ls-files)) ");
    reads.is_match(program) || program.starts_with("test -") || program.starts_with("test ! ")
}

fn is_sentence(unquoted: &str) -> bool {
    let english = pattern!(
        r"(?x) \s \(? (?: the | an?\ [a-z]+ | and | or | to | is | are | should | must | passes | sure
        | succeeds | shows | returns | when | with | that | it | manually | visually ) (?:\s|$)
        | [a-z][.,]$ | ,\s[a-z]"
    );
    let has_condition = unquoted.contains(" if ") && !unquoted.contains("; then");
    english.is_match(unquoted) || has_condition || !unquoted.is_ascii()
}

fn has_placeholder(unquoted: &str) -> bool {
    pattern!(
        r"(?x) <[A-Za-z][A-Za-z0-9_\ .|/-]*> | \{\{ | \[[A-Za-z][A-Za-z_\ -]*\](?:\s|$)
        | \s\.\.\.(?:\s|$) | path/to/"
    )
    .is_match(unquoted)
}

/// It only shows something, or hides its own failure.
fn cannot_fail(unquoted: &str) -> bool {
    let hides = pattern!(
        r"(?x) (?: \|\| | ; ) \ * (?: true | : | exit\ 0 | echo\ [^&;]* ) $
        | [^|]\| \ * (?: wc | sort | tee | cat | less | grep\ -v ) (?:\ [^|&)]*)? $"
    );
    let shows = pattern!(r"(?:^|&& )git (?:status|log|diff|show)(?: [^|&]*)?$|^echo [^|&]*$");
    let tells = || pattern!(r"--(?:exit-code|quiet|check)").is_match(unquoted);
    hides.is_match(unquoted) || shows.is_match(unquoted) && !tells()
}

/// Whether one program changes the repository, the machine or a service, or never ends.
fn does_work(program: &str) -> bool {
    let always = pattern!(
        r"(?x) ^(?: sudo | rm | mv | cp | mkdir | touch | chmod | ln | p?kill | open | export | source
          | gh | brew | apt | apt-get | rsync | ssh | uvicorn | vim? | code | psql | mysql | aws | sed\ -i
          | git\ (?:-C\ \S+\ )? (?: [^dgl\ ]\S* ) ) (?:\ |$)
        | ^(?:ba|z)?sh$ | ^npm\ (?:ci|i|version)(?:\ |$) | ^(?:npx\ )?vite$ | ^go\ get\ | ^tail\ -f
        | ^curl\ .*(?:\ -[XdFT]|--data|localhost|127\.0\.0\.1)
        | (?: \ -- | : | ^cargo\ ) (?: watch(?:All)? | write | fix | ui | headed ) (?:\ |$)
        | \ -(?:delete|exec)"
    );
    let verbs = pattern!(
        r"(?x) (?: ^ | [\ :/._-] )
        (?: deploy | publish | release | push | apply | destroy | drop(?:db)? | delete | remove | prune
          | reset | flush | migrate | seed | (?:un)?install | add | update | upgrade | sync | init | new
          | dev | start | serve | (?:run)?server | preview | storybook | up | down ) (?: [\ :/._-] | $ )"
    );
    let is_git_query = pattern!(r"^git (?:status|show|rev-parse|check-ignore)").is_match(program);
    let installs = pattern!(r" (?:deploy|publish|(?:un)?install)(?: |$)").is_match(program);
    // The name of a test or a folder may hold any verb.
    let has_verb = || {
        let words = pattern!(r"^cd .*|\S*/").replace_all(program, "");
        installs || verbs.is_match(&words) && !runs_checks(program)
    };
    always.is_match(program) && !is_git_query || !only_reads(program) && has_verb()
}
