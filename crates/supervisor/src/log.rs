//! The supervisor's own log, which never outgrows two files of a fixed size.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{EnvFilter, fmt};

use crate::os;

const MAX_LOG_BYTES: u64 = 4 << 20;
const DEFAULT_FILTER: &str = "info,refinery_core=warn";

/// Sends this process's `tracing` to `path`, and to stderr too if `echo`. Returns the open file.
pub(crate) fn start(path: &Path, level: Option<&str>, echo: bool) -> io::Result<File> {
    let log = CappedFile::open(path, MAX_LOG_BYTES)?;
    let file = log.file.try_clone()?;
    let (filter, is_invalid) = match filter(level.unwrap_or(DEFAULT_FILTER)) {
        Some(filter) => (filter, false),
        None => (EnvFilter::new(DEFAULT_FILTER), true),
    };
    // A closed terminal or a full disk must cost the line and nothing more.
    let to_file = fmt::layer().with_ansi(false).log_internal_errors(false);
    let to_stderr = fmt::layer().with_ansi(false).log_internal_errors(false).with_target(false);
    tracing_subscriber::registry()
        .with(filter)
        .with(to_file.with_writer(Mutex::new(log)))
        .with(echo.then(|| to_stderr.with_writer(io::stderr)))
        .try_init()
        .map_err(io::Error::other)?;
    if is_invalid {
        tracing::warn!("RALPH_LOG is ignored; it takes error, warn, info, debug or trace");
    }
    Ok(file)
}

/// Parses a level or `tracing` directives. Rejects a misspelt level, which `EnvFilter` would take
/// for a module name, silencing the log.
fn filter(text: &str) -> Option<EnvFilter> {
    if !text.contains('=') && text.parse::<LevelFilter>().is_err() {
        return None;
    }
    EnvFilter::builder().parse(text).ok()
}

/// A file that, when full, is copied to `NAME.1` and emptied. Unlike a rename, that keeps every
/// descriptor on the current log, stderr among them.
struct CappedFile {
    file: File,
    path: PathBuf,
    cap: u64,
}

impl CappedFile {
    fn open(path: &Path, cap: u64) -> io::Result<Self> {
        let file = os::open_private(path)?;
        Ok(Self { file, path: path.to_owned(), cap })
    }
}

impl Write for CappedFile {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.file.metadata()?.len() + line.len() as u64 > self.cap {
            // The cap holds even where there is no room for the copy.
            fs::copy(&self.path, self.path.with_added_extension("1")).ok();
            os::truncate(&self.file, &self.path)?;
        }
        self.file.write(&line[..line.len().min(self.cap as usize)])
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_misspelt_level_is_no_filter() {
        assert!(filter("DEBUG").is_some() && filter("warn,ralph_orch=trace").is_some());
        assert!(filter("verbose").is_none() && filter("ralph_orch=loud").is_none());
    }

    #[test]
    fn only_the_newest_lines_are_kept_across_restarts() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("a.log");
        for number in 10..15 {
            let line = format!("line {number}\n");
            CappedFile::open(&path, 20).unwrap().write_all(line.as_bytes()).unwrap();
        }
        assert_eq!(fs::read_to_string(dir.path().join("a.log.1")).unwrap(), "line 12\nline 13\n");
        assert_eq!(fs::read_to_string(&path).unwrap(), "line 14\n");
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 2);
    }
}
