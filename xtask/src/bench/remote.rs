//! What remote workers cost. They are processes of this machine, so no network is measured.

use anyhow::{Result, ensure};

use super::Bench;
use super::figure::{Figure, repeat};
use super::gate::Gate;
use super::world::{Schedule, WORK, World, wait_until};

fn on_workers(bench: &Bench) -> [String; 4] {
    [
        "--executor=command".into(),
        "--set=executor.env=SCRATCH".into(),
        "--set=executor.command=['env']".into(),
        format!("--set=executor.binary={}", bench.binary.display()),
    ]
}

/// The time from one landing to the next, which leaves out the worker's start.
pub(super) fn warm(bench: &Bench) -> Result<Vec<Figure>> {
    let (tasks, remote) = (bench.size(100), on_workers(bench));
    let per_task = |flags: &[&str]| {
        let mut world = World::new(bench, tasks, Schedule::Sequence)?;
        world.start(WORK)?;
        world.run(tasks, flags)?;
        let ran_on_worker = world.ralph(&["logs", "t1"])?.contains("── on ");
        ensure!(ran_on_worker != flags.is_empty(), "the tasks ran in the wrong place");
        Ok(1000.0 * world.seconds_per_landing(tasks)?)
    };
    let rounds = repeat(bench.rounds, || {
        Ok([per_task(&remote.each_ref().map(String::as_str))?, per_task(&[])?])
    })?;
    let each = |part: fn(&[f64; 2]) -> f64| rounds.iter().map(part).collect();
    Ok(vec![
        Figure::new("per task on a worker", "ms", each(|it| it[0])),
        Figure::new("per local task", "ms", each(|it| it[1])),
        Figure::new("  difference", "ms", each(|it| it[0] - it[1])).at_most(150.0),
    ])
}

/// Every worker is in a turn at once, prints a megabyte, and lands its task.
pub(super) fn many(bench: &Bench) -> Result<Vec<Figure>> {
    let workers = bench.size(200);
    let (remote, width) = (on_workers(bench), format!("--max-parallel={workers}"));
    let flags: Vec<&str> = remote.iter().chain([&width]).map(String::as_str).collect();
    let rounds = repeat(bench.rounds, || {
        let mut world = World::new(bench, workers, Schedule::Parallel)?;
        let gate = Gate::new(&world, "start")?;
        let print = "yes 0123456789012345678901234567890123456789 | head -c 1000000";
        let supervisor = world.start(&format!("{}; {print}; {WORK}", gate.script()))?;
        let worker_mb = world.run_beside(workers, &flags, |running| {
            wait_until(|| running().and(Ok(gate.arrivals()? == workers)))?;
            // Each is the child of its shell. The supervisor's other children are git.
            let found: Vec<_> = supervisor
                .children()?
                .iter()
                .flat_map(|it| it.children().unwrap_or_default())
                .collect();
            ensure!(found.len() == workers, "{workers} agents have {} workers", found.len());
            let largest =
                found.iter().try_fold(0.0, |max, it| it.private_mb().map(|own| own.max(max)));
            drop(gate);
            largest
        })?;
        Ok([supervisor.peak_mb()?, worker_mb, 1000.0 * world.seconds_per_landing(workers)?])
    })?;
    let each = |index: usize| rounds.iter().map(|it| it[index]).collect();
    Ok(vec![
        Figure::new("supervisor's peak", "MB", each(0)).at_most(150.0),
        Figure::new("largest worker, its own", "MB", each(1)),
        Figure::new("between landings", "ms", each(2)),
    ])
}
