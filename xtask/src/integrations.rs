//! `cargo xtask integrations`: lints and type-checks the JavaScript in `integrations/`, and the
//! plugin that `provider` gives opencode.

use std::fs;

use anyhow::{Context, Result, ensure};

use crate::workspace::{command, root, stdout};

/// Each integration is installed alone, and npm would leave a link out of its package.
const COPIES: [&str; 2] = ["integrations/pi/loop.js", "integrations/dsh/loop.js"];

pub(crate) fn run() -> Result<()> {
    let [first, second] = COPIES.map(|path| fs::read(root().join(path)).context(path));
    ensure!(first? == second?, "{} differ; copy one over the other", COPIES.join(" and "));

    let npm = || {
        let mut npm = command("npm");
        npm.current_dir(root().join("integrations"));
        npm
    };
    stdout(npm().args(["install", "--no-save", "--no-audit", "--no-fund"]))
        .context("this needs npm, and Node.js 20.6 or later")?;
    let check = npm().args(["run", "--silent", "check"]).status()?;
    ensure!(check.success(), "the check failed; `npm run format` in integrations/ fixes layout");
    println!("integrations: the shared file, the lints and the types are in order");
    Ok(())
}
