//! Which of the user's files `workspace.copy` names.

use std::fs;
use std::path::{Path, PathBuf};

use globset::Glob;

use crate::context::PlanContext;

/// The paths in `checkout` that an entry of `workspace.copy` names. Its last part may be a glob.
pub(crate) fn paths_to_copy(checkout: &Path, entry: &str) -> Vec<PathBuf> {
    let path = Path::new(entry.trim_start_matches("./"));
    if checkout.join(path).exists() {
        return vec![path.components().collect()];
    }
    let parent = path.parent().unwrap_or(Path::new(""));
    let Some(Ok(glob)) = path.file_name().map(|name| Glob::new(&name.to_string_lossy())) else {
        return Vec::new();
    };
    let matcher = glob.compile_matcher();
    let names = fs::read_dir(checkout.join(parent)).into_iter().flatten().flatten();
    let names = names.map(|entry| entry.file_name()).filter(|name| name != ".git");
    names.filter(|name| matcher.is_match(name)).map(|name| parent.join(name)).collect()
}

/// Whether `workspace.copy` covers `path`, so that it must never land.
pub(crate) fn is_copied(cx: &PlanContext, path: &Path) -> bool {
    cx.settings().workspace.copy.iter().any(|entry| {
        let entry = entry.trim_start_matches("./");
        let glob = globset::GlobBuilder::new(entry).literal_separator(true).build();
        path.starts_with(entry)
            || glob.is_ok_and(|glob| {
                let matcher = glob.compile_matcher();
                path.ancestors().any(|it| matcher.is_match(it))
            })
    })
}
