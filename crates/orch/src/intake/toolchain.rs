//! What a project's files say about how it is installed.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use ralph_git::{Repo, Status};
use ralph_model::{Oid, Refusal};

use super::Findings;
use super::branch::refuse;
use crate::executor::environment::within;
use crate::files::read_plain;

/// A directory of installed packages, and each lockfile with the command that installs from it.
const INSTALLERS: &[(&str, &[(&str, &str)])] = &[
    (
        "node_modules",
        &[
            ("pnpm-lock.yaml", "pnpm install --frozen-lockfile"),
            ("bun.lock", "bun install --frozen-lockfile"),
            ("bun.lockb", "bun install --frozen-lockfile"),
            ("yarn.lock", "yarn install --frozen-lockfile"),
            ("package-lock.json", "npm ci"),
            ("npm-shrinkwrap.json", "npm ci"),
        ],
    ),
    (
        ".venv",
        &[
            ("uv.lock", "uv sync --frozen"),
            ("poetry.lock", "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install"),
        ],
    ),
];

/// More files whose change makes a set-up that the user gave run again.
const OTHER_LOCKFILES: &[&str] =
    &["requirements.txt", "Gemfile.lock", "composer.lock", "Pipfile.lock"];

/// Decides how a new worktree is set up.
pub(super) async fn resolve_setup(
    findings: &mut Findings<'_>,
    repo: &Repo,
    head: &Oid,
    status: &Status,
) -> Result<(), Refusal> {
    let checkout = findings.caller.checkout();
    let given = findings.setup.settings.workspace.setup.clone();
    let mut lockfiles: BTreeSet<PathBuf> = OTHER_LOCKFILES.iter().map(PathBuf::from).collect();
    let mut inferred = Vec::new();
    for (installed, commands) in INSTALLERS {
        let deeper = status
            .ignored
            .iter()
            .filter(|path| path.ends_with(installed))
            .filter_map(|path| path.parent());
        for dir in deeper.chain([Path::new("")]).collect::<BTreeSet<_>>() {
            lockfiles.extend(
                commands.iter().map(|(name, _)| dir.join(name)).filter(|it| it.to_str().is_some()),
            );
            let is_copied = findings
                .setup
                .settings
                .workspace
                .copy
                .iter()
                .any(|it| dir.join(installed) == Path::new(it));
            if given.is_some() || is_copied || !checkout.join(dir).join(installed).is_dir() {
                continue;
            }
            match installer(repo, head, dir, commands).await? {
                Some((lockfile, command)) => {
                    findings.notice(format!("each new worktree is set up with `{command}`, inferred from {}", lockfile.display()));
                    inferred.push(command);
                }
                None if dir.as_os_str().is_empty() => findings.notice(format!(
                    "worktrees lack your {installed}, and no committed lockfile says how to make it; if the checks need it, add --setup CMD"
                )),
                None => {}
            }
        }
    }
    findings.setup.prepare = given.unwrap_or(inferred);
    findings.setup.lockfiles = lockfiles.into_iter().collect();
    let venvs = ["VIRTUAL_ENV", "CONDA_PREFIX"]
        .into_iter()
        .filter_map(|name| findings.caller.env.get(name));
    let outside = venvs.map(Path::new).filter(|venv| within(venv, checkout).is_none());
    findings.setup.editable = outside.flat_map(|venv| editable_sources(venv, checkout)).collect();
    Ok(())
}

async fn installer(
    repo: &Repo,
    head: &Oid,
    dir: &Path,
    commands: &[(&str, &str)],
) -> Result<Option<(PathBuf, String)>, Refusal> {
    for (name, command) in commands {
        if repo.exists(head, &dir.join(name)).await.map_err(refuse)? {
            let is_berry =
                *name == "yarn.lock" && repo.root().join(dir).join(".yarnrc.yml").exists();
            let command = if is_berry { "yarn install --immutable" } else { command };
            let command = match dir.to_string_lossy().replace('\'', r"'\''") {
                dir if dir.is_empty() => command.to_owned(),
                dir => format!("cd './{dir}' && {command}"),
            };
            return Ok(Some((dir.join(name), command)));
        }
    }
    Ok(None)
}

/// The directories of `checkout` from which editable installs in `venv` import.
///
/// Left alone, they would have every check test the user's checkout instead of the workspace.
fn editable_sources(venv: &Path, checkout: &Path) -> BTreeSet<PathBuf> {
    let entries =
        |dir: PathBuf| fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut sources = BTreeSet::new();
    for file in entries(venv.join("lib")).flat_map(|python| entries(python.join("site-packages"))) {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let text = || read_plain(&file, 1 << 20).unwrap_or_default();
        if name.ends_with(".pth") || name.ends_with(".egg-link") {
            sources
                .extend(text().lines().filter_map(|line| within(Path::new(line.trim()), checkout)));
        } else if name.starts_with("__editable__") && name.ends_with("_finder.py") {
            // setuptools maps each package's name to its own directory.
            let text = text();
            let mapping = text
                .lines()
                .filter(|line| line.starts_with("MAPPING"))
                .flat_map(|line| line.split('\''));
            sources.extend(mapping.filter_map(|path| within(Path::new(path).parent()?, checkout)));
        }
    }
    sources
}
