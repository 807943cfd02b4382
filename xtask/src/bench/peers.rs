//! Ralph beside ralphy and ralph-tui, all three on the same stand-in for `claude`.
//!
//! The peers check nothing. Each gets the fastest mode that it has, and no network.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::figure::{Figure, repeat, seconds};
use super::parallel::Uneven;
use super::world::{Schedule, World};
use super::{Bench, directory};
use crate::workspace::{command, stdout};

/// ralph-tui runs on bun.
const PINS: [&str; 3] = ["ralphy-cli@4.7.2", "ralph-tui@0.11.0", "bun@1.5.0"];

const RESULT: &str = r#"{"type":"assistant","message":{"content":[{"type":"text","text":"<promise>COMPLETE</promise>"}]}}
{"type":"result","subtype":"success","is_error":false,"result":"<promise>COMPLETE</promise>"}"#;

const LABELS: [&str; 3] = ["Ralph", "ralphy", "ralph-tui"];

/// In sequence the peers commit nothing, and leave each task's file in the checkout.
pub(super) fn sequence(bench: &Bench) -> Result<Vec<Figure>> {
    let (peers, tasks) = (Peers::install()?, bench.size(100));
    let rounds = repeat(bench.rounds, || {
        let world = || world(bench, tasks, Schedule::Sequence, "");
        let mut ours = world()?;
        ours.start("false")?;
        let iterations = tasks.to_string();
        let serial = ["--iterations", &iterations, "--serial"];
        Ok([
            ours.run(tasks, &["--provider", "claude"])?,
            peers.ralphy(&world()?, tasks, &["--prd", "PRD.md"])?,
            peers.ralph_tui(&world()?, tasks, &serial)?,
        ])
    })?;
    Ok(figures(&rounds))
}

/// The peers have no project check, so there the agent sleeps for its time too.
pub(super) fn uneven(bench: &Bench) -> Result<Vec<Figure>> {
    let (peers, work) = (Peers::install()?, Uneven::new(bench));
    let (tasks, sleep, check) = (work.sleeps.len(), work.script(), &work.check);
    let rounds = repeat(bench.rounds, || {
        let mut ours = world(bench, tasks, Schedule::Parallel, &sleep)?;
        ours.start("false")?;
        let world =
            |more| world(bench, tasks, Schedule::Parallel, &format!("{sleep}; {check}{more}"));
        let ralphy = world("; git add t*.txt; git commit -q -m $RALPH_TASK_ID")?;
        let ralph_tui = world("")?;
        ralph_tui.sh(r#"mkdir .ralph-tui; echo .ralph-tui >> .git/info/exclude
            printf 'configVersion = "2.1"\nautoCommit = true\n' > .ralph-tui/config.toml"#)?;
        let wide = ["--yaml", "tasks.yaml", "--parallel", "--max-parallel", "4"];
        Ok([
            ours.run(tasks, &["--provider", "claude", "--max-parallel", "4", "--check", check])?,
            peers.ralphy(&ralphy, tasks, &wide)?,
            peers.ralph_tui(&ralph_tui, tasks, &["--iterations", "30", "--parallel", "4"])?,
        ])
    })?;
    Ok(figures(&rounds))
}

fn figures(rounds: &[[f64; 3]]) -> Vec<Figure> {
    let each = |part: &dyn Fn(&[f64; 3]) -> f64| rounds.iter().map(part).collect();
    let times = (0..3).map(|side| Figure::new(LABELS[side], "s", each(&|it| it[side])));
    let ratio = |side: usize| {
        Figure::new(format!("  Ralph against {}", LABELS[side]), "×", each(&|it| it[0] / it[side]))
    };
    times.chain([ratio(1), ratio(2)]).collect()
}

/// A world with the plan in each tool's format, and a `claude` that does the task and then `more`.
fn world(bench: &Bench, tasks: usize, schedule: Schedule, more: &str) -> Result<World> {
    let world = World::new(bench, tasks, schedule)?;
    let claude = format!(
        "#!/bin/sh
        if [ \"$1\" = --version ]; then echo '2.1.0 (Claude Code)'; exit; fi
        prompt=\"$* $(cat)\"; number=${{prompt#*Write file }}
        RALPH_TASK_ID=t${{number%%[!0-9]*}}
        {WORK}
        {more}
        echo '{RESULT}'\n",
        WORK = super::world::WORK,
    );
    fs::write(world.bin().join("claude"), claude)?;
    let lines = |line: fn(usize) -> String| (1..=tasks).map(line).collect::<String>();
    let story = |n: usize| json!({"id": format!("t{n}"), "title": format!("Write file {n}."), "passes": false});
    let prd = json!({"name": "bench", "userStories": (1..=tasks).map(story).collect::<Vec<_>>()});
    let yaml = lines(|n| format!("  - title: Write file {n}.\n    parallel_group: 1\n"));
    fs::write(world.project().join("PRD.md"), lines(|n| format!("- [ ] Write file {n}.\n")))?;
    fs::write(world.project().join("tasks.yaml"), format!("tasks:\n{yaml}"))?;
    fs::write(world.project().join("prd.json"), prd.to_string())?;
    world.sh("chmod +x ../bin/claude; git add -A; git commit -q -m Plans")?;
    Ok(world)
}

/// Where they are installed.
struct Peers(PathBuf);

impl Peers {
    fn install() -> Result<Self> {
        let dir = directory().join("peers");
        let (stamp, pins) = (dir.join("installed"), PINS.join("\n"));
        if fs::read_to_string(&stamp).ok().as_ref() != Some(&pins) {
            fs::create_dir_all(&dir)?;
            fs::write(dir.join("package.json"), "{}")?;
            let install =
                ["install", "--save-exact", "--ignore-scripts", "--no-audit", "--no-fund"];
            stdout(command("npm").current_dir(&dir).args(install).args(PINS))
                .context("the peers come from npm")?;
            fs::write(stamp, pins)?;
        }
        Ok(Self(dir.join("node_modules")))
    }

    /// Its own executable, without the Node.js script that would start it.
    fn ralphy(&self, world: &World, tasks: usize, args: &[&str]) -> Result<f64> {
        let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
        offline(world, tasks, self.0.join(format!("ralphy-cli/dist/ralphy-linux-{arch}")), args)
    }

    fn ralph_tui(&self, world: &World, tasks: usize, args: &[&str]) -> Result<f64> {
        let arch = if cfg!(target_arch = "aarch64") { "aarch64" } else { "x64" };
        let script = self.0.join(".bin/ralph-tui");
        let run = ["run", "--prd", "prd.json", "--headless", "--no-setup", "--delay", "0"];
        let args = [&[script.to_str().context("a path that is not UTF-8")?], &run[..], args];
        offline(
            world,
            tasks,
            self.0.join(format!("@oven/bun-linux-{arch}/bin/bun")),
            &args.concat(),
        )
    }
}

/// How long `program` takes to leave every task's file, in a network namespace of its own.
fn offline(world: &World, tasks: usize, program: PathBuf, args: &[&str]) -> Result<f64> {
    let mut run = world.command("unshare");
    run.args(["--map-root-user", "--net"]).arg(&program).args(args);
    let mut printed = String::new();
    let time = seconds(|| {
        let output = run.output()?;
        printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        Ok(())
    })?;
    // In parallel, ralph-tui leaves the work on a branch of its own.
    let files = world.sh("ls; git log --branches --name-only --format=")?;
    let is_done = |n: usize| files.lines().any(|file| file == format!("t{n}.txt"));
    ensure!((1..=tasks).all(is_done), "{} left a task undone:\n{printed}", program.display());
    Ok(time)
}
