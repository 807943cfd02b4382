//! The lines at the foot of a terminal that are redrawn in place.

use std::io;

use ralph_observe::Line;

use crate::Ui;

const ERASE_LINE_END: &str = "\x1b[K\n";
const ERASE_BELOW: &str = "\x1b[J";

/// Stdout, with live lines beneath those that stay.
///
/// The cursor rests on an empty line above the live ones. So redrawing needs no count of what was
/// drawn, which a resized terminal would make wrong.
pub(crate) struct Live {
    ui: Ui,
    drawn: bool,
}

impl Live {
    pub(crate) fn new(ui: Ui) -> Self {
        Self { ui, drawn: false }
    }

    /// Prints `lasting`, and replaces the live lines by what `live` gives for the rows at hand.
    pub(crate) async fn draw(
        &mut self,
        lasting: Vec<Line>,
        live: impl FnOnce(usize) -> Vec<Line>,
    ) -> io::Result<()> {
        let text = match self.ui.terminal() {
            Some((width, height)) if is_in_foreground() => {
                let room = height.saturating_sub(2);
                let live = live(room)
                    .into_iter()
                    .flat_map(|line| line.called(self.ui.name()).folded(width));
                let live: Vec<Line> =
                    [Line::default()].into_iter().chain(live.take(room)).collect();
                let rows = live.len();
                let all =
                    self.ui.paint(lasting.into_iter().chain(live), Some(width), ERASE_LINE_END);
                self.drawn = true;
                format!("\r{all}{ERASE_BELOW}\x1b[{rows}A")
            }
            terminal => self.ui.paint(lasting, terminal.map(|(width, _)| width), "\n"),
        };
        if text.is_empty() {
            return Ok(());
        }
        // A reader that has stopped reading must not keep an interrupt from being heard.
        let ui = self.ui.clone();
        tokio::task::spawn_blocking(move || ui.write(text)).await?
    }

    /// Removes the live lines.
    pub(crate) fn clear(&mut self) {
        if std::mem::take(&mut self.drawn) {
            // A terminal that has gone needs no tidying.
            let _ = self.ui.write(format!("\r{ERASE_BELOW}"));
        }
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        self.clear();
    }
}

/// A job in the background would draw over the shell's prompt.
fn is_in_foreground() -> bool {
    #[cfg(unix)]
    if let Ok(foreground) = rustix::termios::tcgetpgrp(io::stdout()) {
        return foreground == rustix::process::getpgrp();
    }
    true
}
