//! `cargo xtask tidy`: the rules of this codebase that the compiler does not check.

mod graph;
mod links;
mod sources;

use std::fs;

use anyhow::{Context, Result, ensure};

use crate::workspace::{command, root, stdout};

pub(crate) fn run() -> Result<()> {
    let metadata = stdout(command("cargo").args(["metadata", "--no-deps", "--format-version=1"]))?;
    let mut errors = graph::errors(&serde_json::from_str(&metadata)?);

    let listing = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"];
    let listing = stdout(command("git").args(listing))?;
    let read = |path: &str| fs::read_to_string(root().join(path));
    let (mut sources, mut pages) = (0, 0);
    for path in listing.split('\0').filter(|path| root().join(path).is_file()) {
        let text = || read(path).with_context(|| format!("cannot read {path}"));
        if path.ends_with(".rs") {
            sources += 1;
            errors.extend(sources::errors(path, &text()?));
        } else if path.ends_with("Cargo.toml") {
            errors.extend(sources::manifest_error(path, &text()?));
        } else if links::is_page(path) {
            pages += 1;
            let open = |target: &str| {
                root().join(target).exists().then(|| read(target).unwrap_or_default())
            };
            errors.extend(links::errors(path, &text()?, open));
        }
    }

    ensure!(sources > 0 && pages > 0, "git lists no source file, or no page");
    ensure!(errors.is_empty(), "the checkout is not tidy\n{}", errors.join("\n"));
    println!("tidy: the crate graph, {sources} source files and {pages} pages are in order");
    Ok(())
}
