//! A machine of one test's own: a home, a state directory, a checkout and a cleared environment.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{env, fs, thread};

use ralph_ipc::StateDir;
use serde_json::Value;
use tempfile::TempDir;

use super::running::Journal;

const GIT_CONFIG: &str = "[user]\nname = Test User\nemail = user@example.com\n\
    [init]\ndefaultBranch = main\n[gc]\nauto = 0\n[maintenance]\nauto = false\n";

/// Everything that one test touches. Dropping it ends its processes and removes its files.
///
/// A relative path that is given to any method starts at the checkout.
pub struct World {
    dir: TempDir,
    variables: Mutex<BTreeMap<String, String>>,
    settings: Mutex<BTreeMap<String, Value>>,
    pub(super) journal: Journal,
    /// The `seq` of each event that has been awaited.
    pub(super) awaited: Mutex<HashSet<u64>>,
}

impl World {
    /// A world whose checkout is a git repository on `main`, with one commit of a `README.md`.
    pub fn new() -> Self {
        let world = Self::without_git();
        world.git("init --quiet");
        world.write("README.md", "# Sample\n").commit("Start");
        if env::var_os("E2E_REMOTE").is_some() {
            world.on_workers();
        }
        world
    }

    /// A world whose checkout is an empty directory.
    pub fn without_git() -> Self {
        super::process::let_children_hear_signals();
        let world = Self {
            dir: outside_temp(),
            variables: Mutex::default(),
            settings: Mutex::default(),
            journal: Journal::default(),
            awaited: Mutex::default(),
        };
        let temp = world.root().join("tmp");
        for dir in [world.checkout(), world.home(), world.scratch(), temp.clone()] {
            fs::create_dir(dir).unwrap();
        }
        world
            .env("HOME", world.home())
            .env("PATH", world.bin())
            .env("TMPDIR", temp)
            .env("SCRATCH", world.scratch())
            .env("RALPH_STATE_DIR", world.root().join("state"))
            .env("RALPH_NOTIFY__DESKTOP", "false")
            .env("GIT_CEILING_DIRECTORIES", world.root().parent().unwrap())
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("LC_ALL", "C.UTF-8")
            .env("TZ", "UTC")
            .write(world.home().join(".gitconfig"), GIT_CONFIG)
            .set("sandbox.write", world.scratch().to_str().unwrap());
        world.install_tools();
        world.install_agent_tools();
        world
    }

    /// The directory that holds all the others. Agents may not write here.
    pub fn root(&self) -> &Path {
        self.dir.path()
    }

    /// The user's project, where commands run.
    pub fn checkout(&self) -> PathBuf {
        self.root().join("project")
    }

    /// `$HOME`.
    pub fn home(&self) -> PathBuf {
        self.root().join("home")
    }

    /// `$SCRATCH`, which agents and checks may write, and which outlives their workspaces.
    pub fn scratch(&self) -> PathBuf {
        self.root().join("scratch")
    }

    /// The state directory, as the world's variables now name it.
    pub fn state(&self) -> StateDir {
        StateDir::from_env(&self.variables().into_iter().collect()).unwrap()
    }

    /// The user's settings file, which [`World::set`] writes.
    pub fn config_file(&self) -> PathBuf {
        self.home().join(".config/radioactive-ralph/config.toml")
    }

    /// `path`, made absolute.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.checkout().join(path)
    }

    /// Sets a variable for every later command.
    pub fn env(&self, name: &str, value: impl AsRef<Path>) -> &Self {
        let value = value.as_ref().to_str().unwrap();
        self.variables.lock().unwrap().insert(name.into(), value.into());
        self
    }

    /// Unsets a variable for every later command.
    pub fn env_remove(&self, name: &str) -> &Self {
        self.variables.lock().unwrap().remove(name);
        self
    }

    /// All that a command has in its environment.
    pub fn variables(&self) -> BTreeMap<String, String> {
        self.variables.lock().unwrap().clone()
    }

    /// Sets a dotted key in the user's settings file to a number, a switch, text or a list, as in
    /// `set("max_attempts", 1)` or `set("checks", ["make"])`. Null removes it.
    pub fn set(&self, key: &str, value: impl Into<Value>) -> &Self {
        let mut settings = self.settings.lock().unwrap();
        if key == "providers" {
            // `agent` has set it, and it would win.
            settings.remove("provider");
        }
        settings.insert(key.into(), value.into());
        settings.retain(|_, value| !value.is_null());
        // JSON and TOML spell those kinds of value alike.
        let lines = settings.iter().map(|(key, value)| format!("{key} = {value}\n"));
        self.replace(&self.config_file(), &lines.collect::<String>());
        self
    }

    pub fn is_set(&self, key: &str) -> bool {
        self.settings.lock().unwrap().contains_key(key)
    }

    /// Writes a file, and the directories above it.
    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> &Self {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    /// Writes a file that a running process may be reading, and must never see half of.
    pub(super) fn replace(&self, path: &Path, contents: &str) {
        let new = path.with_extension("new");
        self.write(&new, contents);
        fs::rename(new, path).unwrap();
    }

    /// A file's text.
    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.path(path);
        match fs::read(&path) {
            Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
            Err(error) => panic!("cannot read {}: {error}", path.display()),
        }
    }

    /// Whether there is anything at `path`, if only a broken link.
    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.path(path).symlink_metadata().is_ok()
    }

    /// Writes `plan.md`, less the indentation that its lines share, and commits it if there is a
    /// repository.
    pub fn plan(&self, text: &str) -> &Self {
        self.write("plan.md", dedent(text));
        if self.exists(".git") {
            self.git("add plan.md");
            self.git("commit --quiet --allow-empty -m 'Write the plan' -- plan.md");
        }
        self
    }

    /// What a failed test's author will want to see. It must not panic: one is under way.
    fn explain(&self) {
        if self.try_supervisor_pid().is_some() {
            for args in ["status", "events --backlog 100 --no-follow"] {
                if let Ok(mut running) = self.command(args).try_spawn() {
                    running.try_finish();
                }
            }
        }
        eprintln!("{}", self.journal);
        let log = fs::read(self.state().log_file()).unwrap_or_default();
        eprintln!("--- supervisor.log\n{}", super::output::abridge(&log));
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if thread::panicking() {
            self.explain();
        }
        self.end_processes();
        if thread::panicking() && env::var_os("KEEP_WORLDS").is_some() {
            self.dir.disable_cleanup(true);
            eprintln!("--- kept in {}", self.root().display());
        }
    }
}

/// The sandbox lets agents write under the system's temporary directories, so a world there would
/// have no walls to test. Cargo's home serves where the project itself was cloned into one.
fn outside_temp() -> TempDir {
    let real = |path: &str| Path::new(path).canonicalize().ok();
    let temps = ["/tmp", "/var/tmp", "/dev/shm"].map(real);
    fs::create_dir_all(env!("CARGO_TARGET_TMPDIR")).unwrap();
    [env!("CARGO_TARGET_TMPDIR"), option_env!("CARGO_HOME").unwrap_or_default()]
        .into_iter()
        .filter_map(real)
        .filter(|base| !temps.iter().flatten().any(|temp| base.starts_with(temp)))
        .find_map(|base| TempDir::with_prefix_in("world-", base).ok())
        .expect("these tests need a CARGO_TARGET_DIR outside /tmp")
}

/// Lets text that starts with a line break be indented with the code around it.
pub(super) fn dedent(text: &str) -> String {
    let Some(text) = text.strip_prefix('\n') else { return format!("{}\n", text.trim_end()) };
    let indent = |line: &str| line.len() - line.trim_start_matches(' ').len();
    let shared = text.lines().filter(|line| !line.trim().is_empty()).map(indent).min().unwrap_or(0);
    text.trim_end().lines().flat_map(|line| [line.get(shared..).unwrap_or(""), "\n"]).collect()
}
