//! Putting lines on the screen, and moving through them.

use jiff::ZonedDateTime;
use ralph_observe::{Line, Tone, Viewport};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Color, Modifier, Style};

/// One frame being drawn.
pub(super) struct Canvas<'a> {
    pub(super) buffer: &'a mut Buffer,
    pub(super) now: &'a ZonedDateTime,
    /// The name by which the program was called.
    pub(super) name: &'a str,
    pub(super) colour: bool,
}

impl Canvas<'_> {
    /// The current time, with a width of `width` columns.
    pub(super) fn viewport(&self, width: u16) -> Viewport {
        Viewport { now: self.now.clone(), width: Some(width.into()) }
    }

    /// `lines` as rows of `width` columns.
    pub(super) fn fold(&self, lines: impl IntoIterator<Item = Line>, width: u16) -> Vec<Line> {
        lines
            .into_iter()
            .flat_map(|line| line.with_program_name(self.name).folded(width.into()))
            .collect()
    }

    /// Draws as many of `rows` as fit into `area`, each cut to its width.
    pub(super) fn rows(&mut self, area: Rect, rows: impl IntoIterator<Item = Line>) {
        for (place, row) in area.intersection(self.buffer.area).rows().zip(rows) {
            let mut x = place.x;
            for span in row.with_program_name(self.name).cut(place.width.into()).spans() {
                let (room, style) = (place.right().saturating_sub(x).into(), self.style(span.tone));
                (x, _) = self.buffer.set_stringn(x, place.y, &span.text, room, style);
            }
        }
    }

    /// Draws `left` and, if there is room, `right` at the other end of the first row of `area`.
    pub(super) fn bar(&mut self, area: Rect, left: Line, right: Line) {
        let room = usize::from(area.width).saturating_sub(right.width());
        let left = left.with_program_name(self.name);
        let row = if left.width() < room { left.padded(room).then(right) } else { left };
        self.rows(Rect { height: area.height.min(1), ..area }, [row]);
    }

    /// Draws a rule with `title` in it across the first row of `area`, and gives the rest.
    pub(super) fn rule(&mut self, area: Rect, title: Line) -> Rect {
        let gap = if title.is_empty() { "" } else { " " };
        let start =
            Line::of(Tone::Faint, "─").with(Tone::Plain, gap).then(title).with(Tone::Plain, gap);
        let rest = "─".repeat(usize::from(area.width).saturating_sub(start.width()));
        let (top, below) = split_top(area, 1);
        self.rows(top, [start.with(Tone::Faint, rest)]);
        below
    }

    /// Makes row `index` of `area` stand out, with or without colour.
    pub(super) fn highlight(&mut self, area: Rect, index: usize) {
        if let Some(row) = area.rows().nth(index) {
            let style = Style::new().fg(Color::Reset).remove_modifier(Modifier::DIM);
            self.buffer.set_style(row, style.add_modifier(Modifier::REVERSED));
        }
    }

    /// Uses only the basic palette, which the user's theme keeps readable.
    pub(super) fn style(&self, tone: Tone) -> Style {
        match tone {
            Tone::Strong => Style::new().add_modifier(Modifier::BOLD),
            Tone::Faint => Style::new().add_modifier(Modifier::DIM),
            Tone::Good if self.colour => Style::new().fg(Color::Green),
            Tone::Bad if self.colour => Style::new().fg(Color::Red),
            Tone::Warn if self.colour => Style::new().fg(Color::Yellow),
            Tone::Busy if self.colour => Style::new().fg(Color::Cyan),
            _ => Style::new(),
        }
    }
}

/// The first `rows` of `area`, and the rest.
pub(super) fn split_top(area: Rect, rows: usize) -> (Rect, Rect) {
    let height = u16::try_from(rows).map_or(area.height, |rows| rows.min(area.height));
    (Rect { height, ..area }, Rect { y: area.y + height, height: area.height - height, ..area })
}

/// All but the last `rows` of `area`, and those.
pub(super) fn split_bottom(area: Rect, rows: usize) -> (Rect, Rect) {
    split_top(area, usize::from(area.height).saturating_sub(rows))
}

/// A move through a list or a text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Move {
    By(isize),
    First,
    Last,
}

impl Move {
    /// The position after this move from `from`, at most `last`.
    pub(super) fn from(self, from: usize, last: usize) -> usize {
        match self {
            Self::By(rows) => from.min(last).saturating_add_signed(rows).min(last),
            Self::First => 0,
            Self::Last => last,
        }
    }
}

/// The first row to show of `total` in a window of `height`, so that `selected` is in it with a
/// row of context, and it moves as little as it can from `top`.
pub(super) fn scrolled(top: usize, selected: usize, total: usize, height: usize) -> usize {
    let margin = usize::from(height > 2);
    let top = top.min(selected.saturating_sub(margin));
    top.max((selected + margin + 1).saturating_sub(height)).min(total.saturating_sub(height))
}

/// Whether `text` holds `query`, in any letter case.
pub(super) fn matches(text: &str, query: &str) -> bool {
    query.is_empty() || text.to_lowercase().contains(&query.to_lowercase())
}
