//! What shells, package managers and make say when a runner, a script or a target is not there.

use super::tally::Tally;
use super::text::{Line, file_name};

const MAX_NAME_BYTES: usize = 200;

/// The runners, and the programs that start them.
const PROGRAMS: [&str; 19] = [
    "pytest",
    "py.test",
    "python",
    "python3",
    "tox",
    "uv",
    "poetry",
    "cargo",
    "cargo-nextest",
    "go",
    "node",
    "npm",
    "npx",
    "pnpm",
    "yarn",
    "jest",
    "vitest",
    "mocha",
    "make",
];

pub(super) fn read(line: Line, tally: &mut Tally) {
    let text = line.text;
    if tally.absent.is_none() {
        tally.absent = not_started(text).filter(|it| it.len() <= MAX_NAME_BYTES);
    }
    if let Some(program) = absent_program(text) {
        tally.lacks_runner |= PROGRAMS.contains(&file_name(program));
    } else if text.starts_with("npm ") {
        tally.is_missing |=
            text.contains(" Missing script: ") || text.contains(" missing script: ");
        tally.lacks_runner |= text.contains(" npx canceled due to missing packages")
            || text.ends_with(" could not determine executable to run");
    } else if text.starts_with("make") {
        // A missing prerequisite is a broken build.
        tally.is_missing |=
            text.contains("*** No rule to make target ") && !text.contains("needed by");
    } else if text.starts_with("error: no such ") {
        tally.lacks_runner |= text.contains(" command: `") || text.contains(" subcommand: `");
    } else if let Some(name) = absent_script(line.body) {
        // pnpm and yarn say the same of a script and of a program.
        if PROGRAMS.contains(&name) {
            tally.lacks_runner = true;
        } else {
            tally.is_missing = true;
        }
    }
}

/// The program that `text` says could not be started. Many a program says the like of a file.
fn not_started(text: &str) -> Option<String> {
    if let Some(rest) = text.strip_prefix("error: no such command: `") {
        return Some(format!("cargo-{}", rest.strip_suffix('`')?));
    }
    // Python quotes the name of a module that an import lacks, and not of one that it was to run.
    if let Some((_, module)) = text.split_once(": No module named ") {
        return module.chars().all(|c| c.is_alphanumeric() || c == '_').then(|| module.into());
    }
    let is_of_launcher =
        ["env: ", "/usr/bin/env: ", "make: ", "make["].iter().any(|it| text.starts_with(it));
    let is_of_file =
        text.ends_with("No such file or directory") && !is_of_launcher && !text.contains("sh: ");
    absent_program(text)
        .filter(|name| !is_of_file && !name.is_empty() && !name.contains(' '))
        .map(String::from)
}

fn absent_program(text: &str) -> Option<&str> {
    if text.ends_with("No module named pytest") || text.ends_with("No module named 'pytest'") {
        return Some("pytest");
    }
    if let Some(rest) = text.strip_prefix("error: Failed to spawn: `") {
        return rest.strip_suffix('`');
    }
    let before = text
        .strip_suffix(": not found")
        .or_else(|| text.strip_suffix(": command not found"))
        .or_else(|| text.strip_suffix(": No such file or directory"));
    match before {
        Some(before) => Some(before.rsplit_once(": ")?.1.trim_matches(['\'', '‘', '’'])),
        None => text.strip_prefix("Command not found: "),
    }
}

fn absent_script(body: &str) -> Option<&str> {
    // pnpm pads its codes with thin spaces.
    let is_pnpm = body.starts_with("ERR_PNPM_")
        || body.starts_with("\u{2009}ERR_PNPM_")
        || body.starts_with("[ERR_PNPM_");
    if is_pnpm && let Some((_, name)) = body.split_once("Missing script: ") {
        return Some(name);
    }
    let is_yarn = body.starts_with("error Command \"") && body.ends_with("\" not found.");
    let is_absent = is_yarn
        || (is_pnpm && body.ends_with("\" not found"))
        || body.starts_with("Usage Error: Couldn't find a script named \"");
    if is_absent { body.split('"').nth(1) } else { None }
}
