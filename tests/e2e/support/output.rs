//! What a finished command left, and assertions on it.

use std::fmt;
use std::process::ExitStatus;

use serde_json::Value;

/// A finished command. Its assertions chain: `.code(2).says("no such file")`.
pub struct Output {
    pub(super) command: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Asserts that it exited with 0.
    #[track_caller]
    pub fn success(self) -> Self {
        self.code(0)
    }

    /// Asserts its exit code.
    #[track_caller]
    pub fn code(self, code: i32) -> Self {
        assert!(self.status.code() == Some(code), "expected exit code {code} of {self}");
        self
    }

    /// Asserts that it printed `text` on either stream, however the lines were wrapped.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.holds(text), "expected {text:?} from {self}");
        self
    }

    /// Asserts that it printed `text` on neither stream.
    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.holds(text), "did not expect {text:?} from {self}");
        self
    }

    /// Its stdout, which must be one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("expected JSON ({error}) from {self}"),
        }
    }

    /// Its stdout, and then its stderr.
    pub fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    fn holds(&self, text: &str) -> bool {
        let unwrapped = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        unwrapped(&self.text()).contains(&unwrapped(text))
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [stdout, stderr] = [&self.stdout, &self.stderr].map(|text| abridge(text.as_bytes()));
        write!(f, "`{}` ({})\n[stdout]\n{stdout}[stderr]\n{stderr}", self.command, self.status)
    }
}

/// Output that is safe and short enough to print: both ends of it, with escapes made visible.
pub(super) fn abridge(bytes: &[u8]) -> String {
    const END: usize = 6000;
    let text = |bytes| String::from_utf8_lossy(bytes).replace('\x1b', "␛");
    match bytes.len().checked_sub(2 * END) {
        Some(cut @ 1..) => {
            format!("{}\n[{cut} bytes more]\n{}", text(&bytes[..END]), text(&bytes[END + cut..]))
        }
        _ => text(bytes),
    }
}
