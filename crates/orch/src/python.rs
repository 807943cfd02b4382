//! Reading a Python environment: a virtual one, or conda's.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::executor::environment::within;
use crate::files::{children, read_plain};

const MAX_FILE_BYTES: u64 = 1 << 20;

/// An absolute path on a line of its own, as in a `.pth` file, or between quotes.
static PATHS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)^(/[^\r\n]*)|'(/[^'\n]*)'|"(/[^"\n]*)""#).expect("the pattern is valid")
});

pub(crate) fn is_environment(dir: &Path) -> bool {
    (dir.join("pyvenv.cfg").is_file() || is_conda(dir)) && dir.join("bin/python").is_file()
}

pub(crate) fn is_conda(dir: &Path) -> bool {
    dir.join("conda-meta").is_dir()
}

/// The directories that hold an environment's packages.
pub(crate) fn site_packages(environment: &Path) -> Vec<PathBuf> {
    // Conda links `python3.1` to the real directory.
    let versions = children(&environment.join("lib")).filter(|dir| !dir.is_symlink());
    versions.map(|dir| dir.join("site-packages")).filter(|dir| dir.is_dir()).collect()
}

/// The files of `site` that may lead Python elsewhere, each with its text: `.pth` files, and the
/// import hooks of editable installs.
pub(crate) fn redirections(site: &Path) -> impl Iterator<Item = (PathBuf, String)> {
    children(site).filter_map(|file| {
        let name = file.file_name()?.to_str()?;
        let is_hook = name.starts_with('_') && name.ends_with(".py");
        let redirects = is_hook || name.ends_with(".pth") || name.ends_with(".egg-link");
        let text =
            read_plain(&fs::canonicalize(redirects.then_some(&file)?).ok()?, MAX_FILE_BYTES)?;
        Some((file, text))
    })
}

/// `text`, with each absolute path that `change` has another for replaced by that.
pub(crate) fn replace_paths(
    text: &str,
    mut change: impl FnMut(&Path) -> Option<PathBuf>,
) -> String {
    let replace = |found: &Captures<'_>| {
        let path = found.iter().skip(1).flatten().next().map_or("", |it| it.as_str());
        match change(Path::new(path)) {
            Some(new) => found[0].replacen(path, &new.to_string_lossy(), 1),
            None => found[0].to_owned(),
        }
    };
    PATHS.replace_all(text, replace).into_owned()
}

/// The directories of `checkout` that hold the sources of what is installed in `site`.
///
/// Left alone, those installs would have every check test the user's code and not the workspace's.
pub(crate) fn own_sources(site: &Path, checkout: &Path) -> BTreeSet<PathBuf> {
    let mut sources = copied_sources(site, checkout);
    for (file, text) in redirections(site) {
        let is_hook = file.extension().is_some_and(|it| it == "py");
        // A hook maps each package's name to the package's own directory.
        let lines = text.lines().filter(|line| !is_hook || line.starts_with("MAPPING"));
        replace_paths(&lines.collect::<Vec<_>>().join("\n"), |path| {
            sources.extend(within(if is_hook { path.parent()? } else { path }, checkout));
            None
        });
    }
    sources
}

/// Those of them whose packages were installed as a copy, as by `pip install .`.
pub(crate) fn copied_sources(site: &Path, checkout: &Path) -> BTreeSet<PathBuf> {
    let source = |metadata: PathBuf| {
        let origin =
            crate::report::object(&read_plain(&metadata.join("direct_url.json"), MAX_FILE_BYTES)?)?;
        let is_copy = origin["dir_info"].is_object() && origin["dir_info"]["editable"] != true;
        let path = origin["url"].as_str().filter(|_| is_copy)?.strip_prefix("file://")?;
        let project = within(Path::new(&path.replace("%20", " ")), checkout)?;
        Some(Some(project.join("src")).filter(|src| checkout.join(src).is_dir()).unwrap_or(project))
    };
    children(site)
        .filter(|it| it.extension().is_some_and(|it| it == "dist-info"))
        .filter_map(source)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_paths_are_replaced() {
        let text = "/app/src\r\n/app-two/src\nimport os; a = '/app/b', \"/app\" # /app\n";
        let moved = |path: &Path| Some(Path::new("/work").join(path.strip_prefix("/app").ok()?));
        assert_eq!(
            replace_paths(text, moved),
            "/work/src\r\n/app-two/src\nimport os; a = '/work/b', \"/work/\" # /app\n"
        );
    }
}
