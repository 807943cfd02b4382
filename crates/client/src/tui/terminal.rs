//! What an agent printed for a terminal, as a terminal would show it.
//!
//! Only characters and their styles leave the emulator, so no escape sequence gets through.

use std::num::NonZeroU16;

use ralph_observe::safe;
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{self, Span};

use super::canvas::Canvas;
use super::pager::{MAX_LINES, Paged};

/// The size of the terminal that agents are given.
const ROWS: NonZeroU16 = NonZeroU16::new(40).unwrap();
const COLUMNS: NonZeroU16 = NonZeroU16::new(120).unwrap();
/// How much of a line is enough to tell that it is a structured agent's event.
const EVENT_HEAD: usize = 256;

/// The kind of output seen so far.
#[derive(Clone, Copy, Debug, PartialEq)]
enum OutputKind {
    /// Plain lines, which the transcript shows as well, and with headings.
    Plain,
    /// Output that uses colours or redraws.
    Styled,
    /// JSON events, which only the transcript makes readable.
    Json,
}

pub(super) struct Terminal {
    parser: vt100::Parser,
    kind: OutputKind,
    /// The start of the line being printed.
    head: Vec<u8>,
    after_return: bool,
    /// What has scrolled off, and then the screen.
    lines: Vec<TerminalLine>,
    scrolled_off: usize,
}

impl Terminal {
    pub(super) fn new() -> Self {
        Self {
            parser: vt100::Parser::new(ROWS, COLUMNS, MAX_LINES),
            kind: OutputKind::Plain,
            head: Vec::new(),
            after_return: false,
            lines: Vec::new(),
            scrolled_off: 0,
        }
    }

    /// Its lines, if they show more than the transcript can.
    pub(super) fn lines(&self) -> Option<&[TerminalLine]> {
        (self.kind == OutputKind::Styled).then_some(&self.lines)
    }

    /// Whether it still needs the raw log.
    pub(super) fn needs_input(&self) -> bool {
        self.kind != OutputKind::Json
    }

    pub(super) fn take(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.classify(byte));
        if !self.needs_input() {
            return;
        }
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.parser.process(line);
            // What went through a pipe has no carriage returns.
            self.parser.process(if line.ends_with(b"\n") { b"\r" } else { b"" });
        }

        self.lines.truncate(self.scrolled_off);
        let screen = self.parser.screen_mut();
        for back in (1..=screen.scrollback_len()).rev() {
            screen.set_scrollback(back);
            read_row(screen, 0, &mut self.lines);
        }
        screen.clear_scrollback();
        if self.lines.len() > 2 * MAX_LINES {
            self.lines.drain(..self.lines.len() - MAX_LINES);
        }
        self.scrolled_off = self.lines.len();

        let mut shown = Vec::new();
        (0..ROWS.get()).for_each(|row| read_row(screen, row, &mut shown));
        while shown.pop_if(|line| line.spans.is_empty()).is_some() {}
        self.lines.extend(shown);
    }

    fn classify(&mut self, byte: u8) {
        let redraws = self.after_return && !matches!(byte, b'\r' | b'\n');
        self.after_return = byte == b'\r';
        if self.kind == OutputKind::Plain && (redraws || byte == 0x1b) {
            self.kind = OutputKind::Styled;
        }
        if byte == b'\n' {
            self.head.clear();
        } else if self.head.len() < EVENT_HEAD {
            self.head.push(byte);
            if self.head.starts_with(b"{\"") && self.head.ends_with(b"\"type\":") {
                self.kind = OutputKind::Json;
            }
        }
    }
}

/// One line of the emulator's.
#[derive(Default)]
pub(super) struct TerminalLine {
    spans: Vec<Span<'static>>,
    /// How many of the emulator's rows it has filled, if it goes on in the next.
    wrapped: usize,
    /// A full-screen layout is cut at the pane's edge, since wrapping would scramble it.
    is_layout: bool,
}

/// Adds `row` to `lines`, as a part of the last if that wrapped.
fn read_row(screen: &vt100::Screen, row: u16, lines: &mut Vec<TerminalLine>) {
    let is_layout = screen.alternate_screen();
    let continues =
        |line: &mut TerminalLine| !is_layout && (1..ROWS.get().into()).contains(&line.wrapped);
    let mut line =
        lines.pop_if(continues).unwrap_or(TerminalLine { is_layout, ..TerminalLine::default() });
    line.wrapped = if screen.row_wrapped(row) { line.wrapped + 1 } else { 0 };

    let mut cells: Vec<_> = (0..COLUMNS.get()).filter_map(|it| screen.cell(row, it)).collect();
    let is_blank = |cell: &mut &vt100::Cell| {
        cell.contents().trim().is_empty() && cell.bgcolor() == vt100::Color::Default
    };
    while line.wrapped == 0 && cells.pop_if(is_blank).is_some() {}
    cells.retain(|cell| !cell.is_wide_continuation());
    for run in cells.chunk_by(|a, b| style(a) == style(b)) {
        let text = run.iter().map(|cell| if cell.has_contents() { cell.contents() } else { " " });
        line.spans.push(Span::styled(safe::plain(&text.collect::<String>()), style(run[0])));
    }
    lines.push(line);
}

fn style(cell: &vt100::Cell) -> Style {
    let colour = |colour| match colour {
        vt100::Color::Default => None,
        vt100::Color::Idx(index) => Some(Color::Indexed(index)),
        vt100::Color::Rgb(red, green, blue) => Some(Color::Rgb(red, green, blue)),
    };
    let mut modifier = Modifier::empty();
    modifier.set(Modifier::BOLD, cell.bold());
    modifier.set(Modifier::DIM, cell.dim());
    modifier.set(Modifier::ITALIC, cell.italic());
    modifier.set(Modifier::UNDERLINED, cell.underline());
    modifier.set(Modifier::REVERSED, cell.inverse());
    Style { fg: colour(cell.fgcolor()), bg: colour(cell.bgcolor()), ..modifier.into() }
}

impl Paged for TerminalLine {
    fn text(&self) -> String {
        self.spans.iter().map(|span| &*span.content).collect()
    }

    fn rows(&self, canvas: &Canvas<'_>, width: u16) -> Vec<text::Line<'static>> {
        let (mut rows, mut row, mut used) = (Vec::new(), text::Line::default(), 0);
        for grapheme in self.spans.iter().flat_map(|span| span.styled_graphemes(Style::new())) {
            let plain = Style { fg: None, bg: None, ..grapheme.style };
            let style = if canvas.colour { grapheme.style } else { plain };
            let span = Span::styled(grapheme.symbol.to_owned(), style);
            if used + span.width() > width.into() && used > 0 {
                if self.is_layout {
                    break;
                }
                rows.push(std::mem::take(&mut row));
                used = 0;
            }
            used += span.width();
            row.push_span(span);
        }
        rows.push(row);
        rows
    }
}
