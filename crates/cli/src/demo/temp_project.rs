//! The demo's temporary directory: a repository, a state directory and settings, all its own.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use ralph_client::CommandError;
use ralph_ipc::StateDir;
use ralph_model::{Environment, Refusal};
use serde_json::json;
use tempfile::TempDir;

use super::sample;

/// Removed when dropped, unless it is kept.
pub struct TempProject {
    root: TempDir,
    env: Environment,
}

impl TempProject {
    /// Makes the sample repository, to be worked on by `provider` or else by the scripted agent.
    pub fn make(user_env: &Environment, provider: Option<&str>) -> Result<Self, CommandError> {
        let root = tempfile::Builder::new().prefix("ralph-demo-").tempdir().map_err(|error| {
            Refusal::invalid(format!("cannot make a temporary directory: {error}"))
                .hint("set TMPDIR to a directory that you can write")
        })?;
        let mut project = Self { root, env: Environment::default() };
        project.env = project.isolated(user_env, provider.is_some());
        fs::create_dir_all(project.private().join("home"))?;
        fs::write(project.settings_file(), settings(provider, &std::env::current_exe()?))?;

        fs::create_dir_all(project.repo().join("tests"))?;
        for (path, content) in sample::FILES {
            fs::write(project.repo().join(path), content)?;
        }
        project.git(&["init", "--quiet", "--template=", "--initial-branch=main"])?;
        project.git(&["config", "user.name", "Ralph's demo"])?;
        project.git(&["config", "user.email", "demo@example.invalid"])?;
        project.git(&["add", "--force", "."])?;
        project.git(&["commit", "--quiet", "--message=Write the plan and its tests"])?;
        Ok(project)
    }

    pub fn repo(&self) -> PathBuf {
        self.root.path().join("almanac")
    }

    pub fn settings_file(&self) -> PathBuf {
        self.private().join("config.toml")
    }

    pub fn env(&self) -> &Environment {
        &self.env
    }

    /// Runs git in the repository, and gives what it printed.
    pub fn git(&self, args: &[&str]) -> Result<String, Refusal> {
        let mut git = Command::new("git");
        git.args(args).current_dir(self.repo()).env_clear().envs(self.env.iter());
        let output = git.stdin(Stdio::null()).output().map_err(|error| {
            Refusal::invalid(format!("cannot run git: {error}"))
                .hint("install git, and put it on PATH")
        })?;
        if !output.status.success() {
            let text = String::from_utf8_lossy(&output.stderr);
            return Err(Refusal::failed(format!("`git {}` failed: {}", args[0], text.trim())));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// Removes all but the repository, and gives its path.
    pub fn keep_repo(self) -> io::Result<PathBuf> {
        fs::remove_dir_all(self.private())?;
        let [repo, _] = self.keep_all();
        Ok(repo)
    }

    /// Removes nothing. Gives the repository and the state directory.
    pub fn keep_all(mut self) -> [PathBuf; 2] {
        self.root.disable_cleanup(true);
        [self.repo(), self.state()]
    }

    fn private(&self) -> PathBuf {
        self.root.path().join("ralph")
    }

    fn state(&self) -> PathBuf {
        self.private().join("state")
    }

    /// The user's variables, without those that configure Ralph or git. A real agent needs its
    /// login, and so keeps the user's home.
    fn isolated(&self, user_env: &Environment, keep_home: bool) -> Environment {
        let dropped: &[&str] =
            if keep_home { &["RALPH_", "GIT_"] } else { &["RALPH_", "GIT_", "XDG_"] };
        let is_kept = |name: &str| !dropped.iter().any(|prefix| name.starts_with(prefix));
        let mut env: Environment = user_env.iter().filter(|(name, _)| is_kept(name)).collect();
        env.set(StateDir::VARIABLE, self.state().to_string_lossy());
        env.set("GIT_CONFIG_GLOBAL", "/dev/null");
        env.set("GIT_CONFIG_NOSYSTEM", "1");
        if !keep_home {
            env.set("HOME", self.private().join("home").to_string_lossy());
        }
        env
    }
}

/// The settings file. A JSON string is a TOML string too.
fn settings(provider: Option<&str>, program: &Path) -> String {
    format!(
        "provider = {}\n\
         notify.desktop = false\n\
         \n\
         [bindings.scripted]\n\
         type = \"stream-json\"\n\
         binary = {}\n\
         args = [\"demo-agent\"]\n",
        json!(provider.unwrap_or("scripted")),
        json!(program.to_string_lossy()),
    )
}
