//! The rules for every source file: a module doc, a length limit, and where `unsafe` is allowed.

/// A file should rarely pass 400 lines. At this length it has more than one job.
const MAX_LINES: usize = 600;

/// The compiler refuses `unsafe` under this lint, so it is enough to find files that lift it and
/// manifests that lack it.
const LINT: &str = "unsafe_code";

pub(super) fn errors(path: &str, text: &str) -> Vec<String> {
    let mut errors = Vec::new();
    if !text.starts_with("//! ") {
        errors.push(format!("{path}:1: open with a `//!` line that says what the file is for"));
    }
    let lines = text.lines().count();
    if lines > MAX_LINES {
        errors.push(format!("{path}: has {lines} lines, and {MAX_LINES} is the limit; split it"));
    }
    let lifts =
        |line: &str| line.starts_with(LINT) || (line.starts_with('#') && line.contains(LINT));
    let lifted = text.lines().map(str::trim).position(|it| lifts(it) && !it.contains("forbid("));
    if !path.starts_with("crates/agent-pty/")
        && let Some(index) = lifted
    {
        errors.push(format!("{path}:{}: only agent-pty may use `unsafe`", index + 1));
    }
    errors
}

pub(super) fn manifest_error(path: &str, text: &str) -> Option<String> {
    let is_member =
        matches!(path.split('/').collect::<Vec<_>>()[..], ["crates", _, _] | ["xtask", _]);
    let needed = match path {
        "Cargo.toml" => format!("{LINT} = \"deny\""),
        _ if is_member => "[lints]\nworkspace = true".into(),
        _ => return None,
    };
    (!text.contains(&needed)).then(|| format!("{path}: must hold {needed:?}"))
}

#[cfg(test)]
mod tests {
    use super::{errors, manifest_error};

    #[test]
    fn a_file_is_introduced_and_short() {
        assert_eq!(errors("a.rs", &"//! A.\n".repeat(600)), [""; 0]);
        assert!(errors("a.rs", &"//! A.\n".repeat(601))[0].starts_with("a.rs: has 601 lines"));
        assert!(errors("a.rs", "fn main() {}")[0].starts_with("a.rs:1: open with"));
    }

    #[test]
    fn only_agent_pty_lifts_the_lint() {
        let text = "//! A.\n#![allow(unsafe_code)]";
        assert_eq!(errors("crates/agent-pty/src/a.rs", text), [""; 0]);
        assert_eq!(errors("tests/a.rs", text), ["tests/a.rs:2: only agent-pty may use `unsafe`"]);
        assert_eq!(errors("a.rs", "//! A.\n#[expect(\n    unsafe_code,\n)]").len(), 1);
    }

    #[test]
    fn every_crate_is_under_the_lint() {
        assert_eq!(manifest_error("crates/a/Cargo.toml", "[lints]\nworkspace = true\n"), None);
        assert!(manifest_error("crates/a/Cargo.toml", "[package]").is_some());
        assert!(manifest_error("Cargo.toml", "unsafe_code = \"warn\"").is_some());
    }
}
