//! `cargo xtask install-test`: installs Ralph in each way that the manual gives, and uses it.
//!
//! All of it happens outside the checkout. Only the target directory is shared, and the builds are
//! unoptimised, so that few dependencies are compiled again. Cargo does not tell the clone's
//! crates from the checkout's there. So `cargo install --git` may reuse their builds, and nothing
//! should be edited while this runs.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Instant, SystemTime};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::dist::{self, COMPLETIONS, PACKAGE, PROGRAM};
use crate::workspace::{command, root, stdout};

const DEMO_TASKS: usize = 4;
const EXAMPLE: &str = "crates/orch/examples/run_plan.rs";
const PLAN: &str = "# Embed\n\n- Leave a note `id: note` `accept: test -s note.txt`\n";

pub(crate) fn run() -> Result<()> {
    let scratch = Scratch::new()?;
    let url = scratch.publish()?;
    timed("from the archive, it runs the demo", || scratch.install_archive())?;
    timed("from a path, it runs the demo", || {
        scratch.cargo_install("path", &["--path", "crates/cli"])
    })?;
    timed("from a git URL, it runs the demo", || {
        scratch.cargo_install("git", &["--git", &url, PACKAGE])
    })?;
    timed("a crate that depends on ralph-orch lands a task", || scratch.embed(&url))
}

fn timed(claim: &str, test: impl FnOnce() -> Result<()>) -> Result<()> {
    let start = Instant::now();
    test().with_context(|| format!("it is not so that {claim}"))?;
    println!("install-test: {claim} ({} s)", start.elapsed().as_secs());
    Ok(())
}

/// A temporary directory, removed on drop.
struct Scratch {
    name: String,
    dir: PathBuf,
}

impl Scratch {
    fn new() -> Result<Self> {
        let name = format!("ralph-install-{}", SystemTime::UNIX_EPOCH.elapsed()?.as_nanos());
        let dir = env::temp_dir().join(&name);
        fs::create_dir(&dir)?;
        Ok(Self { name, dir })
    }

    fn make_dir(&self, name: &str) -> Result<PathBuf> {
        let dir = self.dir.join(name);
        fs::create_dir_all(&dir)?;
        Ok(dir)
    }

    /// `program` in `dir`, with a clean environment except for `PATH`.
    fn clean_command(&self, program: impl AsRef<Path>, dir: &Path) -> Result<Command> {
        let mut command = Command::new(program.as_ref());
        command.current_dir(dir).stdin(Stdio::null()).env_clear();
        command.env("PATH", env::var_os("PATH").unwrap_or_default());
        command.env("HOME", self.make_dir("home")?).env("GIT_CONFIG_NOSYSTEM", "1");
        Ok(command)
    }

    fn git(&self, dir: &Path, args: &[&str]) -> Result<String> {
        stdout(self.clean_command("git", dir)?.args(args))
    }

    /// Makes the files in `dir` the one commit of a new repository.
    fn commit(&self, dir: &Path) -> Result<()> {
        self.git(dir, &["init", "--quiet", "--initial-branch=main"])?;
        self.git(dir, &["config", "user.name", "Ralph's test"])?;
        self.git(dir, &["config", "user.email", "test@example.invalid"])?;
        self.git(dir, &["add", "--force", "."])?;
        self.git(dir, &["commit", "--quiet", "--message=Begin"]).map(drop)
    }

    /// The URL of a repository of the checkout's files as they are now, committed or not.
    fn publish(&self) -> Result<String> {
        let repo = self.make_dir(&self.name)?;
        let listing = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"];
        let listing = stdout(command("git").args(listing))?;
        for path in listing.split('\0').filter(|path| root().join(path).is_file()) {
            fs::create_dir_all(repo.join(path).with_file_name(""))?;
            fs::copy(root().join(path), repo.join(path))?;
        }
        self.commit(&repo)?;
        Ok(format!("file://{}", repo.display()))
    }

    fn install_archive(&self) -> Result<()> {
        let (archive, prefix) = (dist::make("dev", &self.dir)?, self.make_dir("archive")?);
        let mut tar = self.clean_command("tar", &prefix)?;
        stdout(tar.arg("-xzf").arg(archive).arg("--strip-components=1"))?;

        let page = ("share/man/man1/radioactive_ralph-plan-check.1", ".SH OPTIONS");
        let licence = ("share/doc/radioactive-ralph/LICENSE", "MIT");
        let scripts = COMPLETIONS.map(|(_, path)| (path, "max-parallel"));
        for (path, words) in scripts.into_iter().chain([page, licence]) {
            let text = fs::read_to_string(prefix.join(path)).context(path)?;
            ensure!(text.contains(words), "{path} does not hold `{words}`");
        }
        self.run_demo(&prefix)
    }

    fn cargo_install(&self, name: &str, source: &[&str]) -> Result<()> {
        let prefix = self.make_dir(name)?;
        let mut install = cargo();
        install.args(["install", "--quiet", "--locked", "--debug"]).args(source);
        stdout(install.arg("--root").arg(&prefix))?;
        self.run_demo(&prefix)
    }

    /// The demo leaves its repository, which tells what really landed.
    fn run_demo(&self, prefix: &Path) -> Result<()> {
        let temporary = prefix.join("tmp");
        fs::create_dir(&temporary)?;
        let mut demo = self.clean_command(prefix.join("bin").join(PROGRAM), &self.dir)?;
        let output = demo.arg("demo").env("TMPDIR", &temporary).output()?;
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        ensure!(output.status.success(), "the demo ended with {}\n{text}", output.status);

        let demo_dir =
            fs::read_dir(&temporary)?.next().context("the demo left no repository")??;
        let landed = self.landed(&demo_dir.path().join("almanac"))?;
        ensure!(landed.len() == DEMO_TASKS, "the demo landed {landed:?}\n{text}");
        Ok(())
    }

    fn embed(&self, url: &str) -> Result<()> {
        let package = self.make_dir("embedder")?;
        fs::write(package.join("Cargo.toml"), manifest(url))?;
        fs::copy(root().join(EXAMPLE), self.make_dir("embedder/src")?.join("main.rs"))?;
        // Cargo keeps the versions that it finds here, which are the ones already fetched.
        fs::copy(root().join("Cargo.lock"), package.join("Cargo.lock"))?;
        stdout(
            cargo().args(["build", "--quiet", "--manifest-path"]).arg(package.join("Cargo.toml")),
        )?;

        let project = self.make_dir("project")?;
        fs::write(project.join("plan.md"), PLAN)?;
        self.commit(&project)?;
        stdout(self.clean_command(target_dir().join("debug/embedder"), &project)?.arg("plan.md"))?;
        let landed = self.landed(&project)?;
        ensure!(landed == ["note"], "it landed {landed:?}");
        let note = self.git(&project, &["show", "main:note.txt"])?;
        ensure!(note.contains("Leave a note"), "the agent's file holds {note:?}");
        Ok(())
    }

    /// The tasks that have a commit on `main`.
    fn landed(&self, repo: &Path) -> Result<Vec<String>> {
        let log =
            self.git(repo, &["log", "--format=%(trailers:key=Ralph-Task,valueonly)", "main"])?;
        Ok(log.split_whitespace().map(str::to_owned).collect())
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.dir);
        // Cargo keeps its clones of a repository under that repository's name.
        let Some(home) = env::var_os("CARGO_HOME").map(PathBuf::from) else { return };
        let caches = ["git/db", "git/checkouts"].map(|cache| fs::read_dir(home.join(cache)));
        for clone in caches.into_iter().flatten().flatten().flatten() {
            if clone.file_name().to_string_lossy().starts_with(&self.name) {
                _ = fs::remove_dir_all(clone.path());
            }
        }
    }
}

fn target_dir() -> PathBuf {
    root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

fn cargo() -> Command {
    let mut cargo = command("cargo");
    cargo.env("CARGO_TARGET_DIR", target_dir());
    cargo
}

/// Its profile is the workspace's, whose builds it can then use.
fn manifest(url: &str) -> String {
    format!(
        r#"[package]
name = "embedder"
edition = "2024"

[dependencies]
ralph-orch = {{ git = {url:?} }}
tokio = {{ version = "1", features = ["macros", "rt-multi-thread"] }}

[profile.dev]
debug = false

[workspace]
"#
    )
}
