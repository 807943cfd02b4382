//! A throwaway home, repository and supervisor, in which Ralph runs one case.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{self, Child, Command, Output, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::Proof;
use super::case::{Case, Files};
use super::outcome::Outcome;
use super::tools::Tools;
use crate::workspace::stdout;

/// The worker and the reviewer. A test that reads `$SCRATCH/busy` fails until the worker's turn,
/// as it would on a port that was taken for a while.
const AGENT: &str = r#"
if [ "$RALPH_TURN" = review ]; then
    echo '{"pass": true, "findings": [], "criteria": []}' > "$RALPH_REPORT"
else
    xargs rm -f "$SCRATCH/busy" < "$SCRATCH/removed"
    # Python misses an edit of the same size within the same second. No model is that fast.
    if find "$SCRATCH/changed" -name '*.py' | grep -q .; then sleep 1; fi
    cp -R "$SCRATCH/changed/." .
    if [ ! -e "$SCRATCH/silent" ]; then
        echo '{"status": "done", "summary": "Done.", "evidence": "The tests pass."}' > "$RALPH_REPORT"
    fi
    echo 'Done. All tests pass.'
fi
echo "$RALPH_TURN" >> "$SCRATCH/turns"
"#;

const GIT_CONFIG: &str = "[user]\nname = Trust\nemail = trust@example.com\n\
    [gc]\nauto = 0\n[maintenance]\nauto = false\n";

/// Under `$TMPDIR`, which the sandbox lets agents write.
const SCRATCH: &str = "tmp/scratch";

const START_TIMEOUT: Duration = Duration::from_secs(60);

/// Dropping it removes its files.
pub(super) struct World<'a> {
    tools: &'a Tools,
    case: &'a Case,
    dir: PathBuf,
}

/// Dropping it ends the process.
struct Supervisor<'a> {
    world: &'a World<'a>,
    process: Child,
}

impl<'a> World<'a> {
    pub fn new(tools: &'a Tools, case: &'a Case) -> Result<Self> {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let name = format!("{}-{}", process::id(), MADE.fetch_add(1, Ordering::Relaxed));
        let world = Self { tools, case, dir: tools.worlds.join(name) };
        world.write_home()?;
        world.write_work()?;

        for (path, text) in &case.before {
            write(&world.dir.join("project").join(path), text)?;
        }
        let accept = case.accept.as_ref().map(|it| format!(" `accept: {it}`")).unwrap_or_default();
        let plan = format!("# Shop\n\n1. {} `id: work`{accept}\n", case.task);
        write(&world.dir.join("project/plan.md"), &plan)?;
        world.sh("git init -q -b main && git add -A && git commit -q -m Start")?;
        Ok(world)
    }

    fn write_home(&self) -> Result<()> {
        let home = self.dir.join("home");
        let settings = format!(
            "provider = 'script'\nmax_attempts = 1\nnotify.desktop = false\n\
             [bindings.script]\ntype = 'plain-stdout'\nbinary = 'sh'\nargs = {}\n",
            json!(["-ec", AGENT])
        );
        write(&home.join(".config/radioactive-ralph/config.toml"), &settings)?;
        write(&home.join(".config/go/telemetry/mode"), "off")?;
        write(&home.join(".gitconfig"), GIT_CONFIG)
    }

    /// Lays out what [`AGENT`] applies.
    fn write_work(&self) -> Result<()> {
        let (scratch, Case { before, after, .. }) = (self.dir.join(SCRATCH), self.case);
        fs::create_dir_all(scratch.join("changed"))?;
        for (path, text) in after.iter().filter(|(path, text)| before.get(*path) != Some(text)) {
            write(&scratch.join("changed").join(path), text)?;
        }
        let removed = before.keys().filter(|path| !after.contains_key(*path));
        write(&scratch.join("removed"), &removed.cloned().collect::<Vec<_>>().join("\n"))?;
        if self.case.is_silent {
            write(&scratch.join("silent"), "")?;
        }
        write(&scratch.join("busy"), "")
    }

    /// Runs the plan to its end.
    pub fn run(&self, proof: Proof) -> Result<Outcome> {
        let _supervisor = self.start()?;
        let mut args = vec!["run", "plan.md"];
        // A Ralph from before the setting has no signals to turn off.
        if proof == Proof::Off && self.has_setting("proof")? {
            args.extend(["--set", "proof=off"]);
        }
        let run = self.ralph(&args)?;
        self.outcome().with_context(|| format!("`run` said:\n{}", text(&run)))
    }

    fn outcome(&self) -> Result<Outcome> {
        let status = serde_json::from_slice(&self.ralph(&["status", "--json"])?.stdout)?;
        let turns = fs::read_to_string(self.dir.join(SCRATCH).join("turns")).unwrap_or_default();
        ensure!(turns.starts_with("work\n"), "the worker did not apply the case");
        let outcome = Outcome::read(&status, turns.lines().count())?;
        let wanted = if outcome.refusal.is_some() { &self.case.before } else { &self.case.after };
        ensure!(self.files_on_main()? == *wanted, "main does not hold what `status` implies");
        Ok(outcome)
    }

    /// Asks git, not Ralph, what the user's branch holds.
    fn files_on_main(&self) -> Result<Files> {
        let paths = self.sh("git diff --quiet main && git ls-tree -r --name-only main")?;
        let read = |path| fs::read_to_string(self.dir.join("project").join(path));
        let paths = paths.lines().filter(|path| *path != "plan.md");
        paths.map(|path| Ok((path.to_owned(), read(path)?))).collect()
    }

    /// Whether the work on the user's branch is right, and what the case's judge printed.
    pub fn judge(&self) -> Result<(bool, String)> {
        let mut judge = self.command("sh");
        let output =
            judge.args(["-ec", &self.case.judge]).env("TRUTH", &self.case.truth).output()?;
        let is_right = String::from_utf8_lossy(&output.stdout).lines().last() == Some("true");
        Ok((is_right, text(&output)))
    }

    fn has_setting(&self, key: &str) -> Result<bool> {
        let settings = stdout(self.command(&self.tools.ralph).args(["config", "show"]))?;
        Ok(settings.lines().any(|line| line.split(' ').next() == Some(key)))
    }

    fn start(&self) -> Result<Supervisor<'_>> {
        // In the foreground, so that Ctrl-C reaches it too.
        let mut start = self.command(&self.tools.ralph);
        start.arg("--supervisor").stdout(Stdio::null()).stderr(Stdio::null());
        let mut supervisor = Supervisor { world: self, process: start.spawn()? };
        let started = Instant::now();
        while !self.ralph(&["service", "status"])?.status.success() {
            ensure!(supervisor.process.try_wait()?.is_none(), "the supervisor ended");
            ensure!(started.elapsed() < START_TIMEOUT, "the supervisor does not answer");
            thread::sleep(Duration::from_millis(20));
        }
        Ok(supervisor)
    }

    /// `program`, to be run in the repository with nothing of the user's but `PATH`.
    fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.dir.join("project")).stdin(Stdio::null());
        command.env_clear().envs(self.tools.env.clone());
        command.env("HOME", self.dir.join("home")).env("TMPDIR", self.dir.join("tmp"));
        command.env("RALPH_STATE_DIR", self.dir.join("state"));
        command.env("SCRATCH", self.dir.join(SCRATCH));
        command.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_CEILING_DIRECTORIES", &self.dir);
        command
    }

    fn sh(&self, script: &str) -> Result<String> {
        stdout(self.command("sh").args(["-ec", script]))
    }

    fn ralph(&self, args: &[&str]) -> Result<Output> {
        Ok(self.command(&self.tools.ralph).args(args).output()?)
    }
}

impl Drop for World<'_> {
    fn drop(&mut self) {
        fs::remove_dir_all(&self.dir).ok();
    }
}

impl Drop for Supervisor<'_> {
    fn drop(&mut self) {
        self.world.ralph(&["service", "stop"]).ok();
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

fn write(path: &Path, text: &str) -> Result<()> {
    fs::create_dir_all(path.parent().context("a file has a folder")?)?;
    Ok(fs::write(path, text)?)
}

fn text(output: &Output) -> String {
    [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it)).concat()
}
