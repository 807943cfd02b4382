//! The project's chores, one file each. Run them as `cargo xtask TASK`.

mod contract;
mod self_test;
mod tidy;
mod workspace;

use anyhow::{Result, bail};

const USAGE: &str = "\
usage: cargo xtask TASK

  tidy                          check the crate graph, the source files and the docs' links
  contract [TEST]               install the real agents, and test Ralph against them
  self-test [--provider NAME]   have Ralph run docs/plans/self-test.md on this checkout";

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["tidy"] => tidy::run(),
        ["contract"] => contract::run(""),
        ["contract", test] => contract::run(test),
        ["self-test"] => self_test::run(None),
        ["self-test", "--provider", name] => self_test::run(Some(name)),
        ["help" | "--help" | "-h"] => {
            println!("{USAGE}");
            Ok(())
        }
        _ => bail!("no such task\n\n{USAGE}"),
    }
}
