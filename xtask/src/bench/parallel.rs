//! Whether checks and agents really run side by side.

use std::fs;

use anyhow::{Result, ensure};
use jiff::Timestamp;

use super::Bench;
use super::figure::{Figure, compare, repeat, seconds};
use super::gate::Gate;
use super::world::{Schedule, WORK, World, wait_until};

/// From the instant at which eight agents finish to the last landing, against one check.
pub(super) fn together(bench: &Bench) -> Result<Vec<Figure>> {
    const TASKS: usize = 8;
    const CHECK: &str = "sleep 2";
    let rounds = repeat(bench.rounds, || {
        let mut world = World::new(bench, TASKS, Schedule::Parallel)?;
        let gate = Gate::new(&world, "finish")?;
        world.start(&format!("{WORK}; {}", gate.script()))?;
        let flags = ["--max-parallel", &TASKS.to_string(), "--check", &counted(CHECK)];
        let finished = world.run_beside(TASKS, &flags, |running| {
            wait_until(|| running().and(Ok(gate.arrivals()? == TASKS)))?;
            let now = Timestamp::now();
            drop(gate);
            Ok(now)
        })?;
        require_checks(&world, TASKS)?;
        let landed = world.landings(TASKS)?[TASKS - 1].duration_since(finished);
        Ok([landed.as_secs_f64(), seconds(|| world.sh(CHECK))?])
    })?;
    Ok(compare(["to the last landing", "one check"], &rounds, 1.25))
}

/// The commands that stand for uneven tasks, and for a project check.
pub(super) struct Uneven {
    pub(super) sleeps: [String; 12],
    pub(super) check: String,
}

impl Uneven {
    pub(super) fn new(bench: &Bench) -> Self {
        let sleep = |seconds: usize| format!("sleep {}", bench.size(seconds * 10) as f64 / 10.0);
        Self { sleeps: [8, 2, 3, 5, 2, 7, 4, 2, 6, 3, 2, 4].map(sleep), check: sleep(1) }
    }

    /// What an agent runs to take its task's time.
    pub(super) fn script(&self) -> String {
        let cases = (1..).zip(&self.sleeps).map(|(n, sleep)| format!("t{n}) {sleep};; "));
        format!("case $RALPH_TASK_ID in {}esac", cases.collect::<String>())
    }
}

/// The whole `run`, against make with the same sleeps in the same order.
pub(super) fn uneven(bench: &Bench) -> Result<Vec<Figure>> {
    let work = Uneven::new(bench);
    let (tasks, check) = (work.sleeps.len(), &work.check);
    let sleeps = || (1..).zip(&work.sleeps);
    let goals: String = sleeps().map(|(n, _)| format!(" t{n}")).collect();
    let rules: String = sleeps().map(|(n, sleep)| format!("t{n}:\n\t{sleep}; {check}\n")).collect();

    let rounds = repeat(bench.rounds, || {
        let mut world = World::new(bench, tasks, Schedule::Parallel)?;
        world.start(&format!("{}; {WORK}", work.script()))?;
        let ralph = world.run(tasks, &["--max-parallel", "4", "--check", &counted(check)])?;
        require_checks(&world, tasks)?;
        fs::write(world.project().join("Makefile"), format!("all:{goals}\n{rules}"))?;
        Ok([ralph, seconds(|| world.sh("make -j4"))?])
    })?;
    Ok(compare(["run", "make -j4"], &rounds, 1.05))
}

/// `check`, which then notes that it ran to its end.
fn counted(check: &str) -> String {
    format!("{check} && echo $RALPH_TASK_ID >> \"$SCRATCH/checked\"")
}

fn require_checks(world: &World, tasks: usize) -> Result<()> {
    let checked = fs::read_to_string(world.scratch().join("checked")).unwrap_or_default();
    for id in (1..=tasks).map(|n| format!("t{n}")) {
        ensure!(checked.lines().any(|line| line == id), "{id} landed without the project's check");
    }
    Ok(())
}
