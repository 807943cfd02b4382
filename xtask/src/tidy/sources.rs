//! What every source file owes its reader, and where `unsafe` may stand.

/// A file should rarely pass 400 lines. At this length it has more than one job.
const LONGEST: usize = 600;

/// The compiler refuses `unsafe` under this lint, so it is enough to find who lifts or lacks it.
const LINT: &str = "unsafe_code";

pub(super) fn faults(path: &str, text: &str) -> Vec<String> {
    let mut faults = Vec::new();
    if !text.starts_with("//! ") {
        faults.push(format!("{path}:1: open with a `//!` line that says what the file is for"));
    }
    let lines = text.lines().count();
    if lines > LONGEST {
        faults.push(format!("{path}: has {lines} lines, and {LONGEST} is the limit; split it"));
    }
    let lifts =
        |line: &str| line.starts_with(LINT) || (line.starts_with('#') && line.contains(LINT));
    let lifted = text.lines().map(str::trim).position(|it| lifts(it) && !it.contains("forbid("));
    if let Some(index) = lifted.filter(|_| !path.starts_with("crates/agent-pty/")) {
        faults.push(format!("{path}:{}: only agent-pty may use `unsafe`", index + 1));
    }
    faults
}

pub(super) fn manifest_fault(path: &str, text: &str) -> Option<String> {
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
    use super::{faults, manifest_fault};

    #[test]
    fn a_file_is_introduced_and_short() {
        assert_eq!(faults("a.rs", &"//! A.\n".repeat(600)), [""; 0]);
        assert!(faults("a.rs", &"//! A.\n".repeat(601))[0].starts_with("a.rs: has 601 lines"));
        assert!(faults("a.rs", "fn main() {}")[0].starts_with("a.rs:1: open with"));
    }

    #[test]
    fn only_agent_pty_lifts_the_lint() {
        let text = "//! A.\n#![allow(unsafe_code)]";
        assert_eq!(faults("crates/agent-pty/src/a.rs", text), [""; 0]);
        assert_eq!(faults("tests/a.rs", text), ["tests/a.rs:2: only agent-pty may use `unsafe`"]);
        assert_eq!(faults("a.rs", "//! A.\n#[expect(\n    unsafe_code,\n)]").len(), 1);
    }

    #[test]
    fn every_crate_is_under_the_lint() {
        assert_eq!(manifest_fault("crates/a/Cargo.toml", "[lints]\nworkspace = true\n"), None);
        assert!(manifest_fault("crates/a/Cargo.toml", "[package]").is_some());
        assert!(manifest_fault("Cargo.toml", "unsafe_code = \"warn\"").is_some());
    }
}
