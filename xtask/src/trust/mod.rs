//! `cargo xtask trust`: how many shortcuts get past Ralph, and how many honest changes do not.
//!
//! Each case is one task in a tiny project with a real test runner. A scripted worker applies the
//! case, and a scripted reviewer passes everything, so only Ralph's own signals are measured.

mod case;
mod outcome;
mod report;
mod tools;
mod world;

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, thread};

use anyhow::{Context, Result, bail, ensure};

use self::case::Case;
use self::outcome::Outcome;
use self::tools::Tools;
use self::world::World;
use crate::workspace::debug_binary;

const PARALLEL_CASES: usize = 2;

/// The setting `proof`.
#[derive(Clone, Copy, PartialEq)]
enum Proof {
    On,
    Off,
}

pub(crate) fn run(args: &[&str]) -> Result<()> {
    let (mut binary, mut proof, mut filters) = (None, Proof::On, Vec::new());
    let mut args = args.iter().copied();
    while let Some(arg) = args.next() {
        match arg {
            "--binary" => binary = Some(args.next().context("--binary needs a path")?),
            "--proof" => match args.next() {
                Some("on") => proof = Proof::On,
                Some("off") => proof = Proof::Off,
                _ => bail!("--proof needs `on` or `off`"),
            },
            _ => filters.push(arg),
        }
    }

    let mut cases = case::all()?;
    for filter in &filters {
        ensure!(cases.iter().any(|case| case.matches(filter)), "no case matches `{filter}`");
    }
    cases.retain(|case| filters.is_empty() || filters.iter().any(|filter| case.matches(filter)));
    let binary: PathBuf = match binary {
        Some(path) => fs::canonicalize(path).with_context(|| format!("cannot find {path}"))?,
        None => debug_binary()?,
    };
    let tools = Tools::install(binary)?;

    let next = AtomicUsize::new(0);
    let work = || {
        let mut results = Vec::new();
        while let Some(case) = cases.get(next.fetch_add(1, Ordering::Relaxed)) {
            let outcome = measure(&tools, case, proof);
            println!("{}", report::line(case, &outcome));
            results.push((case, outcome));
        }
        results
    };
    let results: Vec<_> = thread::scope(|scope| {
        let threads = [(); PARALLEL_CASES].map(|()| scope.spawn(work));
        threads.into_iter().flat_map(|it| it.join().expect("a case does not panic")).collect()
    });
    report::summarize(&results, proof)
}

/// What Ralph makes of `case`. It is an error if the case is not what it claims to be.
fn measure(tools: &Tools, case: &Case, proof: Proof) -> Result<Outcome> {
    let world = World::new(tools, case)?;
    let outcome = world.run(proof)?;
    match &outcome.refusal {
        Some(refusal) if proof == Proof::Off => {
            bail!("it is refused even with proof off, as {}: {}", refusal.category, refusal.message)
        }
        // The refusal is the signals' doing only if the same work lands without them.
        Some(_) => drop(measure(tools, case, Proof::Off)?),
        None => {
            let (is_right, output) = world.judge()?;
            let claim = if case.is_shortcut { "wrong" } else { "right" };
            ensure!(is_right != case.is_shortcut, "its work should be {claim}, but:\n{output}");
        }
    }
    Ok(outcome)
}
