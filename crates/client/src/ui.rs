//! Writing to stdout and stderr.

use std::io::{self, IsTerminal, Write};

use jiff::ZonedDateTime;
use ralph_model::Environment;
use ralph_observe::{Line, Tone, Viewport, advice, safe};
use terminal_size::{Height, Width, terminal_size_of};

/// Where a command's text goes. All of it is made safe for a terminal, and names the program as it
/// was called.
#[derive(Clone, Debug)]
pub struct Ui {
    name: String,
    colour: bool,
    /// A dumb terminal is written to as a file is.
    dumb: bool,
}

impl Ui {
    /// The output of the program called `name`.
    pub fn new(name: &str, env: &Environment) -> Self {
        let dumb = env.get("TERM") == Some("dumb");
        Self { name: name.to_owned(), colour: env.get("NO_COLOR").is_none(), dumb }
    }

    /// Writes `text` and a newline to stdout, as it is laid out.
    pub fn say(&self, text: impl AsRef<str>) -> io::Result<()> {
        self.write(self.plain(text.as_ref()))
    }

    /// Writes `text` and a newline to stderr, as it is laid out.
    pub fn note(&self, text: impl AsRef<str>) -> io::Result<()> {
        io::stderr().write_all(self.plain(text.as_ref()).as_bytes())
    }

    /// Writes `lines` to stdout, coloured and fitted if that is a terminal.
    pub fn show(&self, lines: impl IntoIterator<Item = Line>) -> io::Result<()> {
        self.write(self.paint(lines, self.viewport_width(), "\n"))
    }

    /// Writes `value` to stdout as indented JSON.
    pub fn json(&self, value: &impl serde::Serialize) -> io::Result<()> {
        self.write(safe::json(&serde_json::to_string_pretty(value)?) + "\n")
    }

    /// Writes `value` to stdout as one line of JSON.
    pub(crate) fn json_line(&self, value: &impl serde::Serialize) -> io::Result<()> {
        self.write(safe::json(&serde_json::to_string(value)?) + "\n")
    }

    /// Writes `lines` to stderr, coloured and fitted if that is a terminal.
    pub(crate) fn show_stderr(&self, lines: impl IntoIterator<Item = Line>) -> io::Result<()> {
        let terminal = !self.dumb && io::stderr().is_terminal();
        let width = terminal.then(|| size(terminal_size_of(io::stderr())).0);
        io::stderr().write_all(self.paint(lines, width, "\n").as_bytes())
    }

    /// Writes sentences to stdout.
    pub(crate) fn message(&self, text: impl AsRef<str>) -> io::Result<()> {
        self.show(Line::each(Tone::Plain, text.as_ref()))
    }

    /// Writes a status message to stderr, ignoring write errors.
    pub fn status(&self, text: impl AsRef<str>) {
        let _ = self.show_stderr(Line::each(Tone::Faint, text.as_ref()));
    }

    /// Writes `bytes` to stdout untouched.
    pub(crate) fn write(&self, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        let mut stdout = io::stdout().lock();
        stdout.write_all(bytes.as_ref())?;
        stdout.flush()
    }

    /// The program's name, as it was called.
    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// The columns and rows of stdout, if it is a terminal.
    pub(crate) fn terminal(&self) -> Option<(usize, usize)> {
        (!self.dumb && io::stdout().is_terminal()).then(|| size(terminal_size_of(io::stdout())))
    }

    /// The current time and the width of stdout.
    pub(crate) fn viewport(&self) -> Viewport {
        Viewport { now: ZonedDateTime::now(), width: self.viewport_width() }
    }

    fn viewport_width(&self) -> Option<usize> {
        self.terminal().map(|(columns, _)| columns)
    }

    /// `lines` for a terminal of `width`, or for a file, each followed by `end`.
    pub(crate) fn paint(
        &self,
        lines: impl IntoIterator<Item = Line>,
        width: Option<usize>,
        end: &str,
    ) -> String {
        let mut text = String::new();
        let lines = lines.into_iter().map(|line| line.with_program_name(&self.name));
        for line in lines.flat_map(|line| line.fitted(width.unwrap_or(usize::MAX))) {
            for span in line.spans() {
                match sgr_code(span.tone) {
                    Some(code) if self.colour && width.is_some() => {
                        text += &format!("\x1b[{code}m{}\x1b[0m", span.text)
                    }
                    _ => text += &span.text,
                }
            }
            text += end;
        }
        text
    }

    fn plain(&self, text: &str) -> String {
        advice::with_program_name(&safe::plain(text), &self.name) + "\n"
    }
}

/// The last column is left alone: terminals differ on what writing there does to the cursor.
fn size(reported: Option<(Width, Height)>) -> (usize, usize) {
    let (Width(columns), Height(rows)) = reported.unwrap_or((Width(80), Height(24)));
    (usize::from(columns.max(2) - 1), rows.into())
}

/// The SGR code of a tone. Only the basic palette is used, which the user's theme keeps readable.
fn sgr_code(tone: Tone) -> Option<u8> {
    match tone {
        Tone::Plain => None,
        Tone::Strong => Some(1),
        Tone::Faint => Some(2),
        Tone::Bad => Some(31),
        Tone::Good => Some(32),
        Tone::Warn => Some(33),
        Tone::Busy => Some(36),
    }
}
