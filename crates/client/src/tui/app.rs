//! The TUI's state: the project's snapshot, and the stack of open screens.

use jiff::ZonedDateTime;
use ralph_model::PlanState;
use ralph_observe::{Line, Snapshot, Tone, Update};
use ratatui::buffer::Buffer;
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::{Margin, Rect};

use super::canvas::{Canvas, Move, split_bottom, split_top};
use super::feeds::{FeedEvent, FeedId, Source};
use super::help::Help;
use super::pager::Texts;
use super::plan::Plan;
use super::plans::Plans;
use super::workers::Workers;

/// What a screen is drawn from.
pub(super) struct DrawContext<'a> {
    pub(super) snapshot: &'a Snapshot,
    /// What the user searches for on this screen.
    pub(super) query: &'a str,
}

/// A key's meaning. Several keys may map to one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Key {
    Move(Move),
    Open,
    /// To the next tab, or the one before.
    Tab(isize),
    /// The search has changed.
    Search,
    Other(char),
}

/// One level of the TUI.
pub(super) trait Screen {
    /// Its part of the breadcrumb at the top.
    fn title(&self) -> &str;
    /// The keys that matter on it.
    fn keys(&self) -> &'static str;
    /// Acts on `key`, and gives the screen that it opens.
    fn press(&mut self, key: Key, context: &DrawContext<'_>) -> Option<Box<dyn Screen>>;
    /// Draws it and returns the position indicator, or `None` if its plan or task was removed.
    fn draw(
        &mut self,
        canvas: &mut Canvas<'_>,
        area: Rect,
        context: &DrawContext<'_>,
        texts: &mut Texts,
    ) -> Option<String>;
}

struct Level {
    screen: Box<dyn Screen>,
    query: String,
}

impl From<Box<dyn Screen>> for Level {
    fn from(screen: Box<dyn Screen>) -> Self {
        Self { screen, query: String::new() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Flow {
    Stay,
    Quit,
}

pub(super) struct App {
    name: String,
    colour: bool,
    /// `None` until the first one has come.
    snapshot: Option<Snapshot>,
    is_lost: bool,
    /// The list of plans, and each screen that was opened from the one before.
    levels: Vec<Level>,
    is_typing: bool,
    texts: Texts,
    /// How far a page key moves.
    page: isize,
}

impl App {
    pub(super) fn new(name: &str, colour: bool, watched: Option<&str>) -> Self {
        let mut screens: Vec<Box<dyn Screen>> = vec![Box::new(Plans::default())];
        if let Some(slug) = watched {
            screens.extend([Box::new(Plan::new(slug)) as _, Box::new(Workers::new(slug)) as _]);
        }
        Self {
            name: name.to_owned(),
            colour,
            snapshot: None,
            is_lost: false,
            levels: screens.into_iter().map(Level::from).collect(),
            is_typing: false,
            texts: Texts::default(),
            page: 1,
        }
    }

    pub(super) fn handle_feed_event(&mut self, event: FeedEvent) {
        match event {
            FeedEvent::Update(update) => {
                if matches!(update, Update::Snapshot(_)) && std::mem::take(&mut self.is_lost) {
                    self.texts.clear();
                }
                self.snapshot.get_or_insert_default().apply(update);
            }
            FeedEvent::Lost => self.is_lost = true,
            FeedEvent::Text(id, text) => self.texts.append(id, &text),
            FeedEvent::Raw(id, bytes) => self.texts.emulate(id, &bytes),
            FeedEvent::Lines(id, lines) => self.texts.replace(id, lines),
        }
    }

    /// The texts that the last frame showed.
    pub(super) fn sources(&self) -> impl Iterator<Item = (FeedId, &Source)> {
        self.texts.sources()
    }

    /// Whether the screen changes with time alone.
    pub(super) fn has_running_clock(&self) -> bool {
        self.snapshot.as_ref().is_some_and(|snapshot| {
            snapshot.plans.iter().any(|plan| plan.state == PlanState::Active)
                || snapshot.providers.iter().any(|provider| provider.until.is_some())
        })
    }

    pub(super) fn press(&mut self, key: KeyEvent) -> Flow {
        let control = key.modifiers.contains(KeyModifiers::CONTROL);
        let depth = self.levels.len();
        let level = &mut self.levels[depth - 1];
        let by = |rows| Key::Move(Move::By(rows));
        let key = match key.code {
            KeyCode::Char('c') if control => return Flow::Quit,
            KeyCode::Char('d') if control => by(self.page / 2 + 1),
            KeyCode::Char('u') if control => by(-self.page / 2 - 1),
            KeyCode::Char('f') if control => by(self.page),
            KeyCode::Char('b') if control => by(-self.page),
            _ if control => return Flow::Stay,
            KeyCode::Char(c) if self.is_typing => {
                level.query.push(c);
                Key::Search
            }
            KeyCode::Backspace if self.is_typing => {
                self.is_typing = level.query.pop().is_some();
                Key::Search
            }
            KeyCode::Enter if self.is_typing => {
                self.is_typing = false;
                return Flow::Stay;
            }
            KeyCode::Char('/') => {
                level.query.clear();
                self.is_typing = true;
                return Flow::Stay;
            }
            KeyCode::Esc if self.is_typing || !level.query.is_empty() => {
                level.query.clear();
                self.is_typing = false;
                return Flow::Stay;
            }
            KeyCode::Char('q') => return Flow::Quit,
            KeyCode::Char('?') if level.screen.title() != Help::TITLE => {
                self.levels.push(Level::from(Box::new(Help::default()) as Box<dyn Screen>));
                return Flow::Stay;
            }
            KeyCode::Esc | KeyCode::Left | KeyCode::Backspace | KeyCode::Char('h' | '?') => {
                self.levels.truncate((depth - 1).max(1));
                self.is_typing = false;
                return Flow::Stay;
            }
            KeyCode::Down | KeyCode::Char('j') => by(1),
            KeyCode::Up | KeyCode::Char('k') => by(-1),
            KeyCode::PageDown | KeyCode::Char(' ') => by(self.page),
            KeyCode::PageUp => by(-self.page),
            KeyCode::Home | KeyCode::Char('g') => Key::Move(Move::First),
            KeyCode::End | KeyCode::Char('G') => Key::Move(Move::Last),
            KeyCode::Enter | KeyCode::Right | KeyCode::Char('l') => Key::Open,
            KeyCode::Tab => Key::Tab(1),
            KeyCode::BackTab => Key::Tab(-1),
            KeyCode::Char(c) => Key::Other(c),
            _ => return Flow::Stay,
        };
        if let Some(snapshot) = &self.snapshot
            && let Some(opened) =
                level.screen.press(key, &DrawContext { snapshot, query: &level.query })
        {
            self.levels.push(opened.into());
            self.is_typing = false;
        }
        Flow::Stay
    }

    pub(super) fn draw(&mut self, buffer: &mut Buffer, now: &ZonedDateTime) {
        let Some(snapshot) = &self.snapshot else { return };
        let (top, rest) = split_top(buffer.area.inner(Margin::new(1, 0)), 1);
        let (body, bottom) = split_bottom(rest, 1);
        self.page = (body.height / 3 * 2).max(1) as isize;
        let mut canvas = Canvas { buffer, now, name: &self.name, colour: self.colour };

        // The list of plans is always there to go back to.
        let (level, place) = loop {
            let depth = self.levels.len();
            let Level { screen, query } = &mut self.levels[depth - 1];
            match screen.draw(&mut canvas, body, &DrawContext { snapshot, query }, &mut self.texts)
            {
                Some(place) => break (&self.levels[depth - 1], place),
                None => self.levels.truncate(depth - 1),
            }
        };
        self.texts.sweep();

        let root = &snapshot.project.root;
        let mut breadcrumb =
            Line::of(Tone::Strong, root.file_name().unwrap_or(root.as_os_str()).to_string_lossy());
        for level in &self.levels {
            breadcrumb =
                breadcrumb.with(Tone::Faint, " › ").with(Tone::Plain, level.screen.title());
        }
        canvas.bar(top, breadcrumb, Line::of(Tone::Faint, place));
        let status = if self.is_lost {
            Line::of(
                Tone::Warn,
                "Waiting for a supervisor; `radioactive_ralph service start` starts one.",
            )
        } else if self.is_typing {
            Line::plain(format!("/{}▏", level.query))
        } else if level.query.is_empty() {
            Line::of(Tone::Faint, level.screen.keys())
        } else {
            Line::of(Tone::Busy, format!("/{}", level.query))
                .with(Tone::Faint, "  esc clears the search")
        };
        canvas.bar(bottom, status, Line::of(Tone::Faint, "? help  q quit"));
    }
}
