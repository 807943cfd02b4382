//! `cargo xtask self-test`: Ralph checks Ralph, by running a plan on this checkout.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant, SystemTime};
use std::{env, fs, thread};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::workspace::{self, command, root, stdout};

const PLAN: &str = "docs/plans/self-test.md";

const SETTINGS: &[&str] = &[
    // The tests create their own sandboxes, and must not run inside another.
    "sandbox.enabled=false",
    "notify.desktop=false",
    // The steps are the suite. The inferred one would run them all again, and build the desktop app.
    "suite=",
    // Steps print nothing while they wait for cargo's lock.
    "check_timeout=1h",
    "stall_timeout=1h",
];

/// An agent that always fails, so that a step passes by its check or not at all.
const NO_AGENT: &[&str] = &[
    "bindings.nobody.type=plain-stdout",
    "bindings.nobody.binary=false",
    "provider=nobody",
    "max_attempts=1",
];

/// With a `provider`, that agent is asked to fix the steps that fail.
pub(crate) fn run(provider: Option<&str>) -> Result<()> {
    let plan = fs::read_to_string(root().join(PLAN)).context(PLAN)?;
    let steps = steps(&plan)?;
    stdout(command("cargo").args(["deny", "--version"]))
        .context("the licence step needs cargo-deny: `cargo install --locked cargo-deny`")?;
    let ralph = PrivateSupervisor::start(&workspace::debug_binary()?)?;

    let mut run = ralph.command();
    run.args(["run", PLAN, "--in-place", "--max-parallel", &steps.len().to_string()]);
    run.args(SETTINGS.iter().flat_map(|setting| ["--set", setting]));
    match provider {
        // It may be a binding from the user's own settings.
        Some(name) => run.args(["--provider", name]),
        None => run.args(["-C", "/dev/null"]).args(NO_AGENT.iter().flat_map(|it| ["--set", it])),
    };
    let exit = run.status()?;

    let status: Value = serde_json::from_str(&stdout(ralph.command().args(["status", "--json"]))?)?;
    let tasks = status["plans"][0]["tasks"].as_array().map_or(&[][..], Vec::as_slice);
    for task in tasks.iter().filter(|task| task["state"] == "failed") {
        println!("\n=== the log of {}", id(task));
        ralph.command().args(["logs", id(task)]).status()?;
    }
    check_results(&steps, tasks)?;
    ensure!(exit.success(), "every step passed, but `run` ended with {exit}");
    println!("self-test: Ralph checked all {} steps", steps.len());
    Ok(())
}

/// The ids of the plan's steps. They are read here, so that the test does not rest on the parser
/// that it tests.
fn steps(plan: &str) -> Result<Vec<&str>> {
    let is_step = |line: &&str| {
        line.starts_with("- ") || line.trim_start_matches(char::is_numeric).starts_with(". ")
    };
    let mut ids = Vec::new();
    for line in plan.lines().filter(is_step) {
        match line.split('`').find_map(|span| span.strip_prefix("id: ")) {
            Some(id) if line.contains("`accept: ") && line.ends_with("[check]") => ids.push(id),
            _ => bail!("{PLAN}: this step needs `id:`, `accept:` and [check]:\n{line}"),
        }
    }
    ensure!(!ids.is_empty(), "{PLAN} has no step");
    Ok(ids)
}

fn check_results(steps: &[&str], tasks: &[Value]) -> Result<()> {
    let ran: Vec<_> = tasks.iter().map(id).collect();
    ensure!(ran == steps, "Ralph ran {ran:?}, but the plan's steps are {steps:?}");
    let passed = |task: &Value| {
        task["state"] == "done" && matches!(task["grade"].as_str(), Some("checked" | "proven"))
    };
    let failed: Vec<_> = tasks.iter().filter(|task| !passed(task)).map(id).collect();
    ensure!(failed.is_empty(), "these steps did not pass: {}", failed.join(", "));
    Ok(())
}

fn id(task: &Value) -> &str {
    task["id"].as_str().unwrap_or_default()
}

/// A supervisor with its own state directory. Both are removed on drop.
struct PrivateSupervisor {
    dir: PathBuf,
    supervisor: Option<Child>,
}

impl PrivateSupervisor {
    fn start(binary: &Path) -> Result<Self> {
        let unique = SystemTime::UNIX_EPOCH.elapsed()?.as_nanos();
        let dir = env::temp_dir().join(format!("ralph-self-test-{unique}"));
        fs::create_dir(&dir)?;
        let mut private = Self { dir, supervisor: None };
        // A copy, because an agent's fix may rebuild the original.
        fs::copy(binary, private.dir.join("radioactive_ralph"))?;

        let log = private.dir.join("stderr");
        let mut probe = private.command();
        probe.args(["service", "status"]);
        // In the foreground, so that Ctrl-C reaches it too.
        let mut start = private.command();
        start.arg("--supervisor").stdout(Stdio::null()).stderr(fs::File::create(&log)?);
        let supervisor = private.supervisor.insert(start.spawn()?);
        let deadline = Instant::now() + Duration::from_secs(60);
        while !probe.output()?.status.success() {
            if supervisor.try_wait()?.is_some() || Instant::now() > deadline {
                bail!("the supervisor did not start\n{}", fs::read_to_string(log)?);
            }
            thread::sleep(Duration::from_millis(20));
        }
        Ok(private)
    }

    fn command(&self) -> Command {
        let mut command = command(self.dir.join("radioactive_ralph"));
        command.env("RALPH_STATE_DIR", self.dir.join("state")).stdin(Stdio::null());
        command
    }
}

impl Drop for PrivateSupervisor {
    fn drop(&mut self) {
        if let Some(mut supervisor) = self.supervisor.take() {
            self.command().args(["service", "stop"]).output().ok();
            supervisor.kill().ok();
            supervisor.wait().ok();
        }
        fs::remove_dir_all(&self.dir).ok();
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{check_results, steps};

    #[test]
    fn every_step_is_a_check() {
        let plan =
            "# T\n1. A `id: a` `accept: x` [check]\n\nProse.\n- B `id: b` `accept: y` [check]";
        assert_eq!(steps(plan).unwrap(), ["a", "b"]);
        for wrong in ["", "- A `id: a` [check]", "- A `id: a` `accept: x`", "- `accept: x` [check]"]
        {
            assert!(steps(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn only_the_plans_own_steps_all_checked_pass() {
        let task = |id, state, grade| json!({"id": id, "state": state, "grade": grade});
        let good = task("a", "done", "checked");
        assert!(check_results(&["a"], std::slice::from_ref(&good)).is_ok());
        for tasks in [
            vec![],
            vec![good, task("repair", "done", "checked")],
            vec![task("b", "done", "checked")],
            vec![task("a", "done", "claimed")],
            vec![task("a", "skipped", "checked")],
        ] {
            assert!(check_results(&["a"], &tasks).is_err(), "{tasks:?}");
        }
    }
}
