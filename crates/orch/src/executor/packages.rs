//! What a project's package managers need to work in a worktree, and in the sandbox.

use std::fs;
use std::path::{Path, PathBuf};

use ralph_model::Environment;

use crate::files::read_plain;

#[derive(Default)]
pub(crate) struct Packages {
    /// Variables whose values are paths. A relative one starts at the workspace.
    pub(crate) variables: Vec<(&'static str, PathBuf)>,
    pub(crate) writable: Vec<PathBuf>,
}

impl Packages {
    /// It makes the directories that a contained tool could not. Blocks.
    pub(crate) fn of(
        checkout: &Path,
        env: &Environment,
        is_contained: bool,
        has_worktrees: bool,
    ) -> Self {
        let mut packages = Self::default();
        if is_contained {
            packages.add_pnpm(checkout, env);
            packages.add_go(checkout, env);
        }
        if has_worktrees {
            packages.add_cargo(env);
        }
        packages
    }

    /// pnpm chooses its store by trying to link a file into the home. In the sandbox that fails, so
    /// it would fill a new store in each workspace.
    fn add_pnpm(&mut self, checkout: &Path, env: &Environment) {
        let signs = ["pnpm-lock.yaml", "pnpm-workspace.yaml", "node_modules/.pnpm"];
        if !signs.iter().any(|name| checkout.join(name).exists()) {
            return;
        }
        let home =
            named(env, "PNPM_HOME").or_else(|| Some(named(env, "XDG_DATA_HOME")?.join("pnpm")));
        let usual = if cfg!(target_os = "macos") { "Library/pnpm" } else { ".local/share/pnpm" };
        let Some(home) = home.or_else(|| Some(named(env, "HOME")?.join(usual))) else { return };
        let variables = ["pnpm_config_store_dir", "npm_config_store_dir"];
        let given = variables
            .iter()
            .find_map(|name| named(env, name).or_else(|| named(env, &name.to_uppercase())));
        let store =
            given.or_else(|| last_pnpm_store(checkout)).unwrap_or_else(|| home.join("store"));
        // It keeps the version of itself that a project asks for in `.tools`.
        self.allow([store.clone(), home.join(".tools")]);
        self.variables.extend(variables.map(|name| (name, store.clone())));
    }

    fn add_go(&mut self, checkout: &Path, env: &Environment) {
        let first = env.get("GOPATH").and_then(|list| std::env::split_paths(list).next());
        let root =
            first.filter(|it| it.is_absolute()).or_else(|| Some(named(env, "HOME")?.join("go")));
        if ["go.mod", "go.work"].iter().any(|name| checkout.join(name).is_file()) {
            self.allow(root.map(|root| root.join("pkg")));
        }
    }

    /// Worktrees that built in one directory, as the user's settings may ask, would test each other's
    /// code.
    fn add_cargo(&mut self, env: &Environment) {
        let Some(home) =
            named(env, "CARGO_HOME").or_else(|| Some(named(env, "HOME")?.join(".cargo")))
        else {
            return;
        };
        let config = fs::read_to_string(home.join("config.toml")).unwrap_or_default();
        for (key, variable) in
            [("target-dir", "CARGO_TARGET_DIR"), ("build-dir", "CARGO_BUILD_BUILD_DIR")]
        {
            if config
                .lines()
                .any(|line| line.trim_start().trim_start_matches("build.").starts_with(key))
            {
                self.variables.push((variable, "target".into()));
            }
        }
    }

    fn allow(&mut self, dirs: impl IntoIterator<Item = PathBuf>) {
        self.writable.extend(dirs.into_iter().filter(|dir| fs::create_dir_all(dir).is_ok()));
    }
}

fn named(env: &Environment, variable: &str) -> Option<PathBuf> {
    env.get(variable).map(PathBuf::from).filter(|path| path.is_absolute())
}

/// The store that the user's own install came from. It becomes writable, so it must really be one.
fn last_pnpm_store(checkout: &Path) -> Option<PathBuf> {
    let record = read_plain(&checkout.join("node_modules/.modules.yaml"), 16 << 20)?;
    // It is YAML in some versions, and JSON in others.
    let value = record
        .lines()
        .find_map(|line| line.trim_start().trim_start_matches('"').strip_prefix("storeDir"))?;
    let dir = Path::new(value.trim_matches(['"', '\'', ':', ' ', ',']));
    let version = dir.file_name()?.to_str()?.strip_prefix('v')?;
    let is_store =
        version.parse::<u32>().is_ok() && dir.is_absolute() && dir.join("files").is_dir();
    dir.parent().filter(|store| is_store && !store.starts_with(checkout)).map(Path::to_owned)
}
