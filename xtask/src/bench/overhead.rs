//! What Ralph adds to a task that takes no time, against a shell loop that guarantees nothing.

use std::fmt::Write;
use std::fs;
use std::ops::RangeInclusive;

use anyhow::{Result, ensure};

use super::Bench;
use super::figure::{Figure, compare, repeat, seconds};
use super::world::{Schedule, WORK, World};

/// The whole `run`, with its final recheck and delivery.
pub(super) fn sequence(bench: &Bench) -> Result<Vec<Figure>> {
    let tasks = bench.size(100);
    let rounds = repeat(bench.rounds, || {
        let mut world = World::new(bench, tasks, Schedule::Sequence)?;
        world.start(WORK)?;
        let bare = World::new(bench, tasks, Schedule::Sequence)?;
        Ok([world.run(tasks, &[])?, shell_loop(&bare, 1..=tasks)?])
    })?;
    Ok(compare(["run", "shell loop"], &rounds, 2.0))
}

/// The time per task after the first, which pays for a worktree.
pub(super) fn files(bench: &Bench) -> Result<Vec<Figure>> {
    const TASKS: usize = 31;
    let large = || {
        let world = World::new(bench, TASKS, Schedule::Sequence)?;
        add_files(&world, bench.size(50_000)).map(|()| world)
    };
    let rounds = repeat(bench.rounds, || {
        let (bare, mut world) = (large()?, large()?);
        world.start(WORK)?;
        world.run(TASKS, &[])?;
        // What the checkouts wrote must not be flushed in the baseline's time.
        bare.sh("sync --file-system .")?;
        shell_loop(&bare, 1..=1)?;
        let baseline = shell_loop(&bare, 2..=TASKS)? / (TASKS - 1) as f64;
        Ok([world.seconds_per_landing(TASKS)?, baseline])
    })?;
    Ok(compare(["per task", "per task of the shell loop"], &rounds, 2.0))
}

/// How long the agent, the check, `git add` and `git commit` take for these tasks.
fn shell_loop(world: &World, tasks: RangeInclusive<usize>) -> Result<f64> {
    let (first, last) = tasks.into_inner();
    let script = format!(
        "for n in $(seq {first} {last}); do
            RALPH_TASK_ID=t$n sh -ec '{WORK}'
            sh -c \"test -f t$n.txt\"
            git add -A
            git commit -q -m \"Write file $n\"
        done"
    );
    let time = seconds(|| world.sh(&script))?;
    world.require_work(last)?;
    Ok(time)
}

/// Commits small files, a hundred to a folder. They are packed, as in a clone.
fn add_files(world: &World, count: usize) -> Result<()> {
    let mut stream =
        "commit refs/heads/main\ncommitter Bench <bench@example.com> 1700000000 +0000\n\
        data 6\nFiles\nfrom refs/heads/main^0\n"
            .to_owned();
    for n in 0..count {
        let (folder, text) = (n / 100, format!("file {n}\n"));
        write!(stream, "M 644 inline src/{folder}/{n}.c\ndata {}\n{text}", text.len())?;
    }
    fs::write(world.scratch().join("files"), stream)?;
    world.sh("git fast-import --quiet < \"$SCRATCH/files\"; git reset -q --hard")?;
    let found = world.sh("git ls-files src")?.lines().count();
    ensure!(found == count, "the repository has {found} files, not {count}");
    Ok(())
}
