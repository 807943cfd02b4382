//! Tests through the public API, on real files.

mod again;
mod editing;
mod layers;
mod mistakes;
mod team;

use std::fs;
use std::path::PathBuf;

use ralph_model::{Project, StoredSettings, Table};
use serde_json::Value;
use tempfile::TempDir;

use crate::{Context, Resolved, Sources, resolve, set};

/// A home with a project in it, and every input of [`resolve`].
struct Fixture {
    home: TempDir,
    sources: Sources,
    stored: StoredSettings,
    project: Project,
    front_matter: Option<(PathBuf, Table)>,
}

impl Fixture {
    fn new() -> Self {
        let home = TempDir::new().unwrap();
        let root = home.path().join("app");
        fs::create_dir(&root).unwrap();
        let mut sources = Sources::default();
        sources.env.set("HOME", home.path().to_str().unwrap());
        let project = Project::new("p1".into(), root);
        Self { home, sources, stored: StoredSettings::default(), project, front_matter: None }
    }

    /// A fixture whose `--config-file` holds `contents`.
    fn with_file(contents: impl AsRef<[u8]>) -> Self {
        let mut fixture = Self::new();
        fixture.sources.config_file = Some(fixture.write("c.toml", contents));
        fixture
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.home.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    fn flag(&mut self, key: &str, text: &str) {
        set(&mut self.sources.flags, key, text).unwrap();
    }

    fn try_resolve(&self) -> Result<Resolved, String> {
        let front_matter = self.front_matter.as_ref().map(|(path, table)| (path.as_path(), table));
        let context = Context { project: Some(&self.project), stored: &self.stored, front_matter };
        resolve(&self.sources, &context).map_err(|error| self.mask(&error.to_string()))
    }

    #[track_caller]
    fn resolve(&self) -> Resolved {
        self.try_resolve().unwrap()
    }

    #[track_caller]
    fn error(&self) -> String {
        self.try_resolve().unwrap_err()
    }

    /// One setting, as `value (origin)`.
    #[track_caller]
    fn show(&self, key: &str) -> String {
        let entry = self.resolve().entries().into_iter().find(|entry| entry.key == key).unwrap();
        self.mask(&format!("{} ({})", entry.value, entry.origin))
    }

    fn mask(&self, text: &str) -> String {
        text.replace(self.home.path().to_str().unwrap(), "~")
    }
}

fn table(value: Value) -> Table {
    serde_json::from_value(value).unwrap()
}
