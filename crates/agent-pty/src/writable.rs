//! The places outside its workspace that a build expects to write to.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use ralph_model::{Environment, search_path};

/// A tool's home directory. Only its caches are writable, as it also holds settings and programs.
struct ToolHome {
    /// The variable that overrides its location.
    variable: Option<&'static str>,
    /// Its default location, under the user's home.
    default: &'static str,
    caches: &'static [&'static str],
    lock_files: &'static [&'static str],
}

const fn tool(
    variable: Option<&'static str>,
    default: &'static str,
    caches: &'static [&'static str],
) -> ToolHome {
    ToolHome { variable, default, caches, lock_files: &[] }
}

const TOOL_HOMES: &[ToolHome] = &[
    ToolHome {
        lock_files: &[".package-cache", ".package-cache-mutate"],
        ..tool(Some("CARGO_HOME"), ".cargo", &["registry", "git"])
    },
    tool(Some("GOPATH"), "go", &["pkg"]),
    tool(Some("BUN_INSTALL"), ".bun", &["install/cache"]),
    tool(Some("PNPM_HOME"), ".local/share/pnpm", &["store"]),
    tool(None, ".yarn", &["berry"]),
    tool(None, ".m2", &["repository", "wrapper"]),
    tool(
        Some("GRADLE_USER_HOME"),
        ".gradle",
        &["caches", "daemon", "native", "notifications", "workers", "wrapper", ".tmp"],
    ),
    tool(None, ".ivy2", &["cache"]),
    tool(None, ".nuget", &["packages"]),
    tool(None, ".bundle", &["cache"]),
    tool(Some("HEX_HOME"), ".hex", &["packages"]),
    tool(Some("CABAL_DIR"), ".cabal", &["packages", "store"]),
    tool(Some("PUB_CACHE"), ".pub-cache", &["hosted", "hosted-hashes", "git", "_temp"]),
];

/// What tools keep in the user's cache, for the case that not all of that may be written.
const USUAL_CACHES: &[&str] =
    &["go-build", "pip", "pre-commit", "pypoetry/artifacts", "pypoetry/cache", "uv"];

/// Variables that name a directory which is a cache and nothing else.
const CACHE_VARIABLES: &[&str] = &[
    "CARGO_TARGET_DIR",
    "CCACHE_DIR",
    "DENO_DIR",
    "GOCACHE",
    "GOMODCACHE",
    "NPM_CONFIG_CACHE",
    "NUGET_PACKAGES",
    "PIP_CACHE_DIR",
    "POETRY_CACHE_DIR",
    "SCCACHE_DIR",
    "UV_CACHE_DIR",
    "YARN_CACHE_FOLDER",
    "npm_config_cache",
];

/// The temporary directories and the toolchain caches that exist for `env`.
///
/// A contained tool could not create its own cache, so this does, where the tool is in use. A cache
/// that holds the home, the settings or a directory of `PATH` is left out.
pub fn usual_writable(env: &Environment) -> Vec<PathBuf> {
    let named = |variable| env.get(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    let at_home = |path| Some(named("HOME")?.join(path));

    let mut caches: Vec<PathBuf> = CACHE_VARIABLES.iter().copied().filter_map(named).collect();
    let user_cache = named("XDG_CACHE_HOME").or_else(|| at_home(".cache"));
    caches.extend(user_cache.clone());
    let has_program =
        |name: &str| crate::program::find_program(name.as_ref(), env, "/".as_ref()).is_some();
    caches.extend(at_home(".npm").filter(|cache| has_program("npm") || cache.exists()));
    for cache in &caches {
        _ = fs::create_dir(cache);
    }
    for tool in TOOL_HOMES {
        let home = tool.variable.and_then(named).or_else(|| at_home(tool.default));
        caches.extend(home.filter(|home| home.is_dir()).iter().flat_map(|it| tool.prepare(it)));
    }

    let data = named("XDG_DATA_HOME").or_else(|| at_home(".local/share"));
    if let (Some(data), true) = (data, has_program("uv") || has_program("uvx")) {
        let tools = named("UV_TOOL_DIR").unwrap_or_else(|| data.join("uv/tools"));
        let pythons = named("UV_PYTHON_INSTALL_DIR").unwrap_or_else(|| data.join("uv/python"));
        caches.extend(prepare_uv(&tools, pythons));
    }

    let guarded: Vec<PathBuf> = search_path::absolute_dirs(env)
        .chain(named("HOME"))
        .chain(named("XDG_CONFIG_HOME").or_else(|| at_home(".config")))
        .map(|path| path.canonicalize().unwrap_or(path))
        .collect();
    let is_safe = |cache: &PathBuf| {
        cache.canonicalize().is_ok_and(|cache| !guarded.iter().any(|it| it.starts_with(&cache)))
    };
    // An active environment of poetry's puts a part of the user's cache on `PATH`.
    if let Some(shared) = user_cache.filter(|cache| cache.ends_with(".cache") && !is_safe(cache)) {
        let parts = USUAL_CACHES.iter().map(|name| shared.join(name));
        caches.extend(parts.inspect(|part| _ = fs::create_dir_all(part)));
    }
    caches.retain(is_safe);

    let temporary = ["/tmp".into(), "/var/tmp".into()].into_iter().chain(named("TMPDIR"));
    let mut writable: Vec<PathBuf> = temporary.filter(|it| it.is_dir()).chain(caches).collect();
    writable.sort();
    writable.dedup();
    writable
}

/// `uvx` builds in its cache, but first locks the directory of the user's installed `tools`, which
/// stay read-only. uv also downloads the Python that a project asks for.
fn prepare_uv(tools: &Path, pythons: PathBuf) -> [PathBuf; 2] {
    _ = fs::create_dir_all(tools).and_then(|()| fs::create_dir_all(&pythons));
    _ = fs::File::create_new(tools.join(".gitignore")).and_then(|mut file| file.write_all(b"*"));
    _ = fs::File::create_new(tools.join(".lock"));
    [tools.join(".lock"), pythons]
}

impl ToolHome {
    /// Its caches and lock files under `home`, created where they are missing.
    fn prepare(&self, home: &Path) -> Vec<PathBuf> {
        let caches = self.caches.iter().map(|name| home.join(name));
        let caches = caches.inspect(|cache| _ = fs::create_dir_all(cache));
        let locks = self.lock_files.iter().map(|name| home.join(name));
        caches.chain(locks.inspect(|lock| _ = fs::File::create_new(lock))).collect()
    }
}
