//! The read-only terminal view of a project.
//!
//! [`App`] holds all state, and is changed only by keys and feed events. It lists the logs and
//! diffs that its screen shows, and the loop here keeps one feed running for each.

mod app;
mod canvas;
mod feeds;
mod help;
mod pager;
mod plan;
mod plans;
mod task;
mod terminal;
#[cfg(test)]
mod tests;
mod workers;

use std::collections::HashMap;
use std::io;
use std::mem::ManuallyDrop;
use std::pin::pin;
use std::time::Duration;

use jiff::ZonedDateTime;
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyEventKind};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until};

use self::app::{App, Flow};
use self::feeds::FeedId;
use crate::{CommandError, Session, interrupt};

/// The minimum time between two frames that feed events cause.
const FRAME: Duration = Duration::from_millis(50);
/// How often a running clock is redrawn.
const TICK: Duration = Duration::from_secs(1);

/// Shows the project until the user leaves. It opens on the workers of the plan `watched`, if any.
///
/// Dropping the future restores the terminal too.
pub(crate) async fn show(session: &Session, watched: Option<&str>) -> Result<(), CommandError> {
    let colour = session.env.get("NO_COLOR").is_none();
    let mut app = App::new(&session.name, colour, watched);
    let mut sighup = pin!(interrupt::sighup()?);
    let mut terminal = TerminalGuard(ManuallyDrop::new(ratatui::try_init()?));
    let mut input = read_input();
    let (sender, mut feed_events) = mpsc::channel(256);
    let mut project = pin!(feeds::project(session.link(), sender.clone()));
    let mut running: HashMap<FeedId, Feed> = HashMap::new();

    let mut next_frame = Some(Instant::now() + FRAME);
    loop {
        tokio::select! {
            biased;
            _ = &mut sighup => return Ok(()),
            () = sleep_until(next_frame.unwrap_or_else(Instant::now)), if next_frame.is_some() => {
                terminal.0.draw(|frame| app.draw(frame.buffer_mut(), &ZonedDateTime::now()))?;
                next_frame = app.has_running_clock().then(|| Instant::now() + TICK);

                running.retain(|id, _| app.sources().any(|(shown, _)| shown == *id));
                for (id, source) in app.sources() {
                    let feed = || feeds::text(session.link(), id, source.clone(), sender.clone());
                    running.entry(id).or_insert_with(|| Feed(tokio::spawn(feed())));
                }
            }
            event = input.recv() => {
                match event.transpose()? {
                    Some(Event::Key(key)) if key.kind == KeyEventKind::Release => continue,
                    Some(Event::Key(key)) if app.press(key) == Flow::Quit => return Ok(()),
                    Some(_) => next_frame = Some(Instant::now()),
                    None => return Ok(()),
                }
            }
            Some(event) = feed_events.recv() => {
                app.handle_feed_event(event);
                let soon = Instant::now() + FRAME;
                next_frame = Some(next_frame.map_or(soon, |due| due.min(soon)));
            }
            Err(error) = &mut project => return Err(error),
        }
    }
}

/// A feed, which ends when it is dropped.
struct Feed(JoinHandle<()>);

impl Drop for Feed {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Restores the terminal when dropped.
///
/// Ratatui's own `Drop` is skipped, since it panics on a closed terminal.
struct TerminalGuard(ManuallyDrop<DefaultTerminal>);

impl Drop for TerminalGuard {
    fn drop(&mut self) {
        // Ignore errors: a closed terminal needs no restoring.
        let _ = (self.0.show_cursor(), ratatui::try_restore());
    }
}

/// Reading the terminal blocks, so it has a thread of its own, which ends with the process.
fn read_input() -> mpsc::Receiver<io::Result<Event>> {
    let (sender, receiver) = mpsc::channel(64);
    std::thread::spawn(move || while sender.blocking_send(event::read()).is_ok() {});
    receiver
}
