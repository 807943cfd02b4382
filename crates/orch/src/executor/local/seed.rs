//! `workspace.seed`: the checkout's build output, which spares a new worktree its first build.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use tokio_util::sync::CancellationToken;

use super::workspace::LocalWorkspace;
use crate::copies::paths_to_copy;
use crate::error::Result;
use crate::files::{
    blocking, children, copy_atomically, copy_into, free_bytes, read_plain, remove,
};

/// More than this takes longer to copy than it is likely to save, unless the disk shares blocks.
const MAX_CARGO_BYTES: u64 = 2 << 30;

/// Seeds a worktree once. That only saves time, so a failure is no more than logged.
pub(super) async fn run(workspace: &LocalWorkspace) -> Result<()> {
    let (cx, control) = (workspace.job.cx.clone(), &workspace.job.control);
    let (dir, staging) = (workspace.dir(), workspace.home().join("copying"));
    let (done, cancel) = (workspace.private().join("seeded"), control.cancel.clone());
    let named = cx.settings().workspace.seed.clone();
    let built = cx.env.get("CARGO_TARGET_DIR").map_or("target".into(), PathBuf::from);
    let built = cx.checkout.join(built);
    let is_due = match &named {
        // What the final recheck passes on must come from the commit alone.
        Some(named) => !named.is_empty() && !workspace.is_fresh() && !done.exists(),
        None => {
            built.join("debug/.fingerprint").is_dir()
                && !done.exists()
                && !cx.repo()?.ignored(&["target/".into()]).await?.is_empty()
        }
    };
    if !is_due {
        return Ok(());
    }
    let seed = move || {
        fs::write(done, "")?;
        let Some(named) = named else {
            return seed_cargo(&cx.checkout, &built, &staging, &dir, &cancel);
        };
        let paths = named.iter().flat_map(|entry| paths_to_copy(&cx.checkout, entry));
        let mut due =
            paths.filter(|it| !dir.join(it).exists() && !cx.plan.setup.python.contains(it));
        due.try_for_each(|path| copy_atomically(&cx.checkout, &staging, &dir, &path, &cancel))
    };
    let _shield = control.shield();
    if let Err(error) = control.doing_if_slow("seeding its workspace", blocking(seed)).await {
        control.log.heading(format!("the workspace could not be seeded: {error}")).await;
    }
    control.check_cancelled()
}

/// Copies what Cargo has `built` of the dependencies. It knows the project's own crates by their
/// files' times alone, so it could take the checkout's for the worktree's.
fn seed_cargo(
    checkout: &Path,
    built: &Path,
    staging: &Path,
    dir: &Path,
    cancel: &CancellationToken,
) -> io::Result<()> {
    let paths = dependency_outputs(
        built,
        &read_plain(&checkout.join("Cargo.lock"), 16 << 20).unwrap_or_default(),
    );
    if paths.is_empty() || dir.join("target").exists() {
        return Ok(());
    }
    let target = staging.join("target");
    remove(&target)?;
    fs::create_dir_all(&target)?;
    let files = paths.iter().flat_map(|path| walkdir::WalkDir::new(built.join(path))).flatten();
    let bytes: u64 = files.filter_map(|file| file.metadata().ok()).map(|it| it.len()).sum();
    let shares_blocks =
        reflink_copy::reflink(built.join("CACHEDIR.TAG"), target.join("CACHEDIR.TAG")).is_ok();
    if !shares_blocks && bytes > MAX_CARGO_BYTES.min(free_bytes(staging) / 8) {
        return Ok(());
    }
    for path in paths.iter().map(PathBuf::as_path).chain([Path::new("CACHEDIR.TAG")]) {
        if built.join(path).exists() {
            copy_into(built, &target, path, cancel)?;
        }
    }
    fs::rename(target, dir.join("target"))
}

/// The paths under `built` that belong to the packages which `lockfile` gets from elsewhere.
fn dependency_outputs(built: &Path, lockfile: &str) -> Vec<PathBuf> {
    let (mut foreign, mut own) = (HashSet::new(), HashSet::new());
    for package in lockfile.split("[[package]]") {
        let name = package
            .lines()
            .find_map(|line| line.strip_prefix("name = "))
            .map(|it| it.trim_matches('"'));
        let has_source = package.lines().any(|line| line.starts_with("source = "));
        if has_source { &mut foreign } else { &mut own }.extend(name);
    }
    let names = |folder: &str| {
        let folder = Path::new("debug").join(folder);
        let entries: Vec<_> = children(&built.join(&folder)).collect();
        entries.into_iter().filter_map(move |it| Some(folder.join(it.file_name()?)))
    };
    // Each output is named `NAME-HASH`, and only a fingerprint has its package's name for sure.
    let split = |path: &Path| {
        let (name, hash) = path.file_name()?.to_str()?.split('.').next()?.rsplit_once('-')?;
        Some((name.to_owned(), hash.to_owned()))
    };
    let units = names(".fingerprint").filter_map(|path| split(&path));
    let units =
        units.filter(|(name, _)| foreign.contains(name.as_str()) && !own.contains(name.as_str()));
    let hashes: HashSet<String> = units.map(|(_, hash)| hash).collect();
    let all = [".fingerprint", "build", "deps"].into_iter().flat_map(names);
    all.filter(|path| split(path).is_some_and(|(_, hash)| hashes.contains(&hash))).collect()
}
