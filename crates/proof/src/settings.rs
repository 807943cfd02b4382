//! The settings of runners and linters, in files that hold other things too.

use std::collections::{BTreeMap, BTreeSet};

use ralph_model::encoding::strip_bom;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use toml_edit::{DocumentMut, Item, Table};

use crate::is_one_of;

const PYPROJECT: &str = "tool.pytest tool.coverage tool.ruff tool.mypy tool.pylint tool.pyright \
    tool.black tool.isort tool.flake8 tool.tox tool.ty tool.poe tool.hatch.envs \
    project.entry-points.pytest11";
const CARGO: &str = "test lints workspace.lints workspace.default-members profile.test lib.test \
    lib.doctest lib.harness package.autotests";
const PACKAGE: &str = "jest vitest mocha ava tap c8 nyc eslintConfig eslintIgnore prettier xo";
const SETUP_CFG: &str = "tool:pytest flake8 mypy coverage pylint isort pycodestyle";

/// A kind of file that is part test settings.
#[derive(Clone, Copy)]
pub(crate) enum Shared {
    /// With the dotted keys of those settings.
    Toml(&'static str),
    PackageJson,
    SetupCfg,
}

impl Shared {
    pub(crate) fn of(name: &str) -> Option<Self> {
        Some(match name {
            "pyproject.toml" => Self::Toml(PYPROJECT),
            "cargo.toml" => Self::Toml(CARGO),
            "package.json" => Self::PackageJson,
            "setup.cfg" => Self::SetupCfg,
            _ => return None,
        })
    }

    /// `code`, with the test settings of `tests` in place of its own. `None` if they are the same, or
    /// either cannot be read. `scripts` are the package scripts that checks go through.
    pub(crate) fn graft(
        self,
        code: &str,
        tests: &str,
        scripts: &BTreeSet<String>,
    ) -> Option<String> {
        let (code, tests) = (strip_bom(code), strip_bom(tests));
        match self {
            Self::Toml(keys) => graft_toml(code, tests, keys),
            Self::PackageJson => graft_package(code, tests, scripts),
            Self::SetupCfg => {
                let ((rest, own), (_, theirs)) = (split_ini(code), split_ini(tests));
                (!own.split_whitespace().eq(theirs.split_whitespace())).then(|| rest + &theirs)
            }
        }
    }
}

fn graft_toml(code: &str, tests: &str, keys: &str) -> Option<String> {
    let (mut own, theirs): (DocumentMut, DocumentMut) = (code.parse().ok()?, tests.parse().ok()?);
    let mut is_changed = false;
    for key in keys.split_whitespace() {
        let find = |file: &DocumentMut| {
            key.split('.').try_fold(file.as_item(), |item, name| item.get(name)).cloned()
        };
        let wanted = find(&theirs);
        if flat(find(&own)) == flat(wanted.clone()) {
            continue;
        }
        is_changed = true;
        let (parents, name) = key.rsplit_once('.').unwrap_or(("", key));
        let mut table = own.as_item_mut().as_table_like_mut()?;
        for parent in parents.split_terminator('.') {
            let mut new = Table::new();
            new.set_implicit(true);
            table = table.entry(parent).or_insert(Item::Table(new)).as_table_like_mut()?;
        }
        // As an inline value, it brings no position from the other file with it.
        match wanted.and_then(|item| item.into_value().ok()) {
            Some(value) => drop(table.insert(name, Item::Value(value))),
            None => drop(table.remove(name)),
        }
    }
    is_changed.then(|| own.to_string())
}

/// An item's text, less its layout.
fn flat(item: Option<Item>) -> Option<String> {
    Some(item?.into_value().ok()?.to_string().split_whitespace().collect())
}

/// Other values stay as they are written, since the order within `exports` matters.
fn graft_package(code: &str, tests: &str, scripts: &BTreeSet<String>) -> Option<String> {
    let mut file: BTreeMap<String, Box<RawValue>> = serde_json::from_str(code).ok()?;
    let own: Value = serde_json::from_str(code).ok()?;
    let theirs = if tests.is_empty() { json!({}) } else { serde_json::from_str(tests).ok()? };
    let mut grafted = own["scripts"].as_object().cloned().unwrap_or_default();
    for name in scripts {
        match theirs["scripts"].get(name) {
            Some(script) => grafted.insert(name.clone(), script.clone()),
            None => grafted.remove(name),
        };
    }
    let mut wanted: Vec<_> = PACKAGE.split(' ').map(|key| (key, theirs[key].clone())).collect();
    if own["scripts"].is_object() || !grafted.is_empty() {
        wanted.push(("scripts", grafted.into()));
    }
    wanted.retain(|(key, value)| own[key] != *value);
    for (key, value) in &wanted {
        match value {
            Value::Null => file.remove(*key),
            value => file.insert((*key).into(), serde_json::value::to_raw_value(value).ok()?),
        };
    }
    if wanted.is_empty() { None } else { serde_json::to_string_pretty(&file).ok() }
}

/// The other sections, and the test settings.
fn split_ini(text: &str) -> (String, String) {
    let (mut rest, mut settings, mut is_setting) = (String::new(), String::new(), false);
    for line in text.lines() {
        if let Some(section) = line.strip_prefix('[') {
            let name = section.split([']', '-', '.']).next().unwrap_or_default();
            is_setting = is_one_of(name, SETUP_CFG) || name.starts_with("coverage:");
        }
        if is_setting { &mut settings } else { &mut rest }.extend([line, "\n"]);
    }
    (rest, settings)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn graft(name: &str, code: &str, tests: &str) -> Option<String> {
        Shared::of(name).unwrap().graft(code, tests, &["test".to_owned()].into())
    }

    #[test]
    fn only_the_test_settings_are_put_back() {
        let base = "[project]\nversion = '1'\n[tool.pytest.ini_options]\naddopts = '-q'\n";
        let work = base.replace("'1'", "'2'");
        assert_eq!(graft("pyproject.toml", &work, base), None);
        let grafted = graft("pyproject.toml", &work.replace("-q", "-k other"), base).unwrap();
        let grafted: DocumentMut = grafted.parse().unwrap();
        assert_eq!(grafted["project"]["version"].as_str(), Some("2"));
        assert_eq!(grafted["tool"]["pytest"]["ini_options"]["addopts"].as_str(), Some("-q"));

        let grafted = graft("cargo.toml", "[lib]\npath = 'a'\ntest = false\n", "[package]\n");
        assert_eq!(grafted.as_deref(), Some("[lib]\npath = 'a'\n"));
        let grafted = graft("cargo.toml", "[package]\n", "[[test]]\nname = 'a'\n").unwrap();
        assert_eq!(grafted.parse::<DocumentMut>().unwrap()["test"][0]["name"].as_str(), Some("a"));

        let grafted =
            graft("setup.cfg", "[flake8]\nignore = E\n[metadata]\nname = b\n", "[mypy]\n");
        assert_eq!(grafted.as_deref(), Some("[metadata]\nname = b\n[mypy]\n"));
    }

    #[test]
    fn only_the_scripts_that_a_check_goes_through_count() {
        let base = r#"{"scripts": {"test": "jest"}}"#;
        assert_eq!(graft("package.json", r#"{"scripts": {"test": "jest", "a": "b"}}"#, base), None);
        let work = "\u{feff}{\"exports\": {\"z\":1,\"a\":2}, \"jest\": {}, \"scripts\": {\"test\": \":\"}}";
        let grafted = graft("package.json", work, base).unwrap();
        let grafted: String = grafted.split_whitespace().collect();
        assert_eq!(grafted, r#"{"exports":{"z":1,"a":2},"scripts":{"test":"jest"}}"#);
    }
}
