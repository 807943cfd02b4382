//! Paths and globs in a plan must stay inside the project.

use globset::Glob;

/// globset compiles nested alternatives by recursion, so their number needs a bound.
const LONGEST_GLOB: usize = 512;

pub(crate) struct Fault {
    pub message: String,
    pub help: &'static str,
}

/// The path in its plainest spelling, so that two spellings of one file compare equal.
pub(crate) fn check(path: &str) -> Result<String, Fault> {
    let fault = |problem: &str| Fault {
        message: format!("the path `{path}` {problem}"),
        help: "write it relative to the project's root, such as `docs/notes.md`",
    };
    let has_drive = matches!(path.as_bytes(), [_, b':', b'/' | b'\\', ..]);
    if path.starts_with(['/', '\\']) || path.starts_with("~/") || has_drive {
        return Err(fault("leaves the project"));
    }
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part != ".." {
            parts.push(part);
        } else if parts.pop().is_none() {
            return Err(fault("leaves the project"));
        }
    }
    if parts.is_empty() {
        return Err(fault("names no file"));
    }
    Ok(parts.join("/"))
}

pub(crate) fn check_glob(glob: &str) -> Result<String, Fault> {
    let fault = |problem: String| Fault {
        message: format!("`{glob}` is no valid glob: {problem}"),
        help: "write one such as `tests/**` or `src/*.{rs,toml}`",
    };
    if glob.len() > LONGEST_GLOB {
        return Err(fault(format!("it is longer than {LONGEST_GLOB} bytes")));
    }
    let plain = check(glob)?;
    Glob::new(&plain).map_err(|error| fault(error.kind().to_string()))?;
    Ok(if glob.ends_with('/') { plain + "/**" } else { plain })
}
