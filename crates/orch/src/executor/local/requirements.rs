//! Installing into a Python layer what the work requires, and the user's environment may lack.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ralph_model::text::shell_quoted;
use toml_edit::{ImDocument, Item};

use super::python::Layer;
use crate::files::{children, read_plain, sha256};
use crate::python::{own_sources, site_packages};

const PROJECT_FILES: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];

/// The commands for that. Each may fail, as it does offline, and the checks then tell what is missing.
pub(super) fn commands(layer: &Layer) -> Vec<String> {
    let (sites, python) =
        (site_packages(&layer.source), shell_quoted(layer.dir.join("bin/python").display()));
    let install = match sites.iter().any(|site| site.join("pip").is_dir()) {
        true => format!("{python} -m pip install --quiet --retries 1"),
        false => format!("uv pip install --quiet --python {python}"),
    };
    let installed: Vec<_> =
        sites.iter().flat_map(|site| own_sources(site, &layer.checkout)).collect();
    let mut commands = Vec::new();
    for manifest in changed(layer) {
        let dir = manifest.parent().unwrap_or(&manifest);
        if manifest.extension().is_some_and(|it| it == "txt") {
            commands.push(format!("{install} -r {}", shell_quoted(manifest.display())));
        } else if installed.iter().any(|source| layer.worktree.join(source).starts_with(dir)) {
            let dir = shell_quoted(dir.display());
            commands.push(format!(
                "{install} -e {dir}'[test,tests,testing,dev]' || {install} -e {dir}"
            ));
        }
        if manifest.ends_with("pyproject.toml") {
            let added = &required_by(&manifest) - &required_by(&original(layer, &manifest));
            commands.extend(
                added
                    .iter()
                    .map(|requirement| format!("{install} -- {}", shell_quoted(requirement))),
            );
        }
    }
    let mut seen = BTreeSet::new();
    commands.retain(|command| seen.insert(command.clone()));
    commands
}

/// The worktree's manifests that the user's environment has not been installed from: those that are
/// not the checkout's, and those that have changed there since, as by a delivery.
pub(super) fn changed(layer: &Layer) -> Vec<PathBuf> {
    let modified = |path: &Path| path.metadata().and_then(|it| it.modified()).ok();
    let installed = site_packages(&layer.source).iter().filter_map(|site| modified(site)).max();
    let mut dirs = vec![layer.worktree.clone()];
    match layer.dir.parent().filter(|dir| dir.starts_with(&layer.worktree)) {
        Some(beside) if children(beside).any(|file| is_manifest(&file)) => {
            dirs = vec![beside.to_owned()]
        }
        _ => dirs.extend(
            children(&layer.worktree)
                .filter(|dir| !dir.ends_with("docs") && !dir.ends_with("examples")),
        ),
    }
    let files =
        dirs.iter().flat_map(|dir| children(dir).chain(children(&dir.join("requirements"))));
    let is_changed = |file: &PathBuf| {
        let original = original(layer, file);
        sha256(file) != sha256(&original) || modified(&original) > installed
    };
    files
        .filter(|file| is_manifest(file))
        .filter(is_changed)
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect()
}

fn original(layer: &Layer, file: &Path) -> PathBuf {
    layer.checkout.join(file.strip_prefix(&layer.worktree).unwrap_or(file))
}

fn is_manifest(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let is_listed = name.contains("requirements")
        || file.parent().is_some_and(|it| it.ends_with("requirements"));
    PROJECT_FILES.contains(&&*name) || is_listed && name.ends_with(".txt")
}

/// Every requirement in a `pyproject.toml`: the project's, and those of its extras and its groups.
fn required_by(manifest: &Path) -> BTreeSet<String> {
    let text = read_plain(manifest, 1 << 20).unwrap_or_default();
    let Ok(document) = ImDocument::parse(text) else { return BTreeSet::new() };
    let of_project = |key| document.get("project").and_then(|project| project.get(key));
    let tables = [of_project("optional-dependencies"), document.get("dependency-groups")];
    let named = tables
        .into_iter()
        .flatten()
        .filter_map(Item::as_table_like)
        .flat_map(|table| table.iter().map(|it| it.1));
    let lists = named.chain(of_project("dependencies")).filter_map(Item::as_array);
    lists.flatten().filter_map(|it| it.as_str()).map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_list_of_a_manifest_is_read() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let text = "[project]\ndependencies = ['a>1']\noptional-dependencies.docs = ['b']\n\
            [dependency-groups]\nlint = ['c', { include-group = 'x' }]\n";
        std::fs::write(&file, text).unwrap();
        assert_eq!(Vec::from_iter(required_by(file.path())), ["a>1", "b", "c"]);
    }
}
