//! `cargo xtask dist`: an archive of the program, its man pages, its completions and its manual.
//!
//! It is laid out as a prefix, so that unpacking it into `~/.local` or `/usr/local` installs it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::workspace::{command, executable, root, stdout};

pub(crate) const PACKAGE: &str = "radioactive-ralph";
pub(crate) const PROGRAM: &str = "radioactive_ralph";

/// Each shell, and where it looks under a prefix.
pub(crate) const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/radioactive_ralph"),
    ("fish", "share/fish/vendor_completions.d/radioactive_ralph.fish"),
    ("zsh", "share/zsh/site-functions/_radioactive_ralph"),
];

/// Unpacked by root, the files would otherwise keep the builder's uid.
const OWNED_BY_ROOT: [&str; 4] = if cfg!(target_os = "macos") {
    ["--uid", "0", "--gid", "0"]
} else {
    ["--owner", "0", "--group", "0"]
};

pub(crate) fn run(profile: &str) -> Result<()> {
    println!("{}", make(profile, &root().join("target/dist"))?.display());
    Ok(())
}

/// Builds with cargo's `profile`, and returns the archive, which is in `dir`.
pub(crate) fn make(profile: &str, dir: &Path) -> Result<PathBuf> {
    let build = ["build", "--locked", "--package", PACKAGE, "--profile", profile];
    let program = executable(&build)?;
    let host = stdout(command("rustc").args(["--print", "host-tuple"]))?;
    let suffix = if profile == "release" { String::new() } else { format!("-{profile}") };
    let name = format!("{PACKAGE}-{}-{}{suffix}", env!("CARGO_PKG_VERSION"), host.trim());

    let prefix = dir.join(&name);
    if prefix.exists() {
        fs::remove_dir_all(&prefix)?;
    }
    lay_out(&program, &prefix)?;

    // Only files are named: an entry for a directory would reset the mode of the user's own.
    let mut files = Vec::new();
    list(dir, name.as_ref(), &mut files)?;
    files.sort();
    let archive = dir.join(format!("{name}.tar.gz"));
    let mut tar = command("tar");
    // Or macOS adds a `._` file for each one's extended attributes.
    tar.current_dir(dir).env("COPYFILE_DISABLE", "1");
    stdout(tar.arg("-czf").arg(&archive).args(OWNED_BY_ROOT).args(files))?;
    fs::remove_dir_all(prefix)?;
    Ok(archive)
}

fn lay_out(program: &Path, prefix: &Path) -> Result<()> {
    let place = |path: &str| {
        let path = prefix.join(path);
        fs::create_dir_all(path.with_file_name("")).map(|()| path)
    };
    fs::copy(program, place(&format!("bin/{PROGRAM}"))?)?;
    stdout(command(program).arg("man-pages").arg(prefix.join("share/man/man1")))?;
    for (shell, path) in COMPLETIONS {
        fs::write(place(path)?, stdout(command(program).args(["completions", shell]))?)?;
    }
    let manual = stdout(command("git").args(["ls-files", "-z", "LICENSE", "README.md", "docs"]))?;
    ensure!(!manual.is_empty(), "git lists no manual; run this in a clone");
    for path in manual.split_terminator('\0') {
        fs::copy(root().join(path), place(&format!("share/doc/{PACKAGE}/{path}"))?)
            .with_context(|| format!("cannot copy {path}"))?;
    }
    Ok(())
}

/// Adds the files at or beneath `path`, which like them is relative to `base`.
fn list(base: &Path, path: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
    if !base.join(path).is_dir() {
        files.push(path.to_owned());
        return Ok(());
    }
    fs::read_dir(base.join(path))?.try_for_each(|it| list(base, &path.join(it?.file_name()), files))
}
