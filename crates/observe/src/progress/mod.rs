//! The progress output of a run: permanent lines, and the live ones beneath them.

mod live;

use std::collections::HashSet;
use std::path::PathBuf;

use jiff::Timestamp;
use ralph_model::{Attempt, ProviderState, TaskState};

use crate::marks::{self, StateMark};
use crate::table::id_width;
use crate::{
    Line, PlanView, ProviderView, Snapshot, TaskView, Tone, Update, Viewport, advice, attention,
    figures, rounds, slots, waits,
};

/// The width of the word between a task's id and its text.
const STATE_WIDTH: usize = 10;
/// In a longer plan blocked tasks are not listed, as they could scroll the failure away.
const LONG_PLAN: usize = 40;

/// Follows one plan, and reports each change to it once.
///
/// It compares states rather than relaying events, so that nothing is missed or repeated when a
/// fresh snapshot replaces updates that were lost.
#[derive(Debug)]
pub struct ProgressReporter {
    snapshot: Snapshot,
    slug: String,
    /// Whether to report what happened between the start of the run and the first snapshot.
    from_start: bool,
    /// Whether it reports only what the plan waits for.
    only_waits: bool,
    id_width: usize,
    /// The other plans that have been named as holding slots.
    named_holders: HashSet<(Option<PathBuf>, String)>,
}

impl ProgressReporter {
    /// Follows the plan `slug`. With `from_start`, it also reports what the run did before the
    /// first snapshot.
    pub fn new(slug: impl Into<String>, from_start: bool) -> Self {
        Self {
            snapshot: Snapshot::default(),
            slug: slug.into(),
            from_start,
            only_waits: false,
            id_width: 0,
            named_holders: HashSet::new(),
        }
    }

    /// Follows the plan `slug`, and reports only waits, provider changes and notices.
    pub fn waits_only(slug: impl Into<String>) -> Self {
        Self { only_waits: true, ..Self::new(slug, false) }
    }

    /// The current snapshot.
    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    /// The plan; `None` before the first snapshot, and once it is removed.
    pub fn plan(&self) -> Option<&PlanView> {
        self.snapshot.plan(&self.slug)
    }

    /// Applies `update`, and returns the permanent lines that it adds.
    pub fn apply(&mut self, update: Update, view: &Viewport) -> Vec<Line> {
        let mut lines = match &update {
            Update::Snapshot(snapshot) => {
                let providers = snapshot.providers.iter();
                let mut lines: Vec<_> =
                    providers.filter_map(|it| self.provider(it, view)).collect();
                if let Some(plan) = snapshot.plan(&self.slug) {
                    lines.extend(self.catch_up(plan, view));
                }
                lines
            }
            Update::Plan(plan) if plan.slug == self.slug => self.catch_up(plan, view),
            Update::Heading(new)
                if new.slug == self.slug && view.width.is_none() && !self.only_waits =>
            {
                let old = self.plan().and_then(|plan| plan.activity.as_ref());
                let doing = new.activity.iter().filter(|&doing| Some(doing) != old);
                doing.map(|doing| Line::plain(format!("● {doing}"))).collect()
            }
            Update::Task { plan, index, task } if *plan == self.slug => match self.plan() {
                Some(plan) => self.changes(plan, plan.tasks.get(*index), task, view),
                None => Vec::new(),
            },
            Update::Provider(new) => {
                // A provider that the snapshot did not list is only used by other plans.
                if self.snapshot.providers.iter().all(|known| known.name != new.name) {
                    return Vec::new();
                }
                self.provider(new, view).into_iter().collect()
            }
            Update::Event(event)
                if event.kind == "plan.notice" && event.plan.as_ref() == Some(&self.slug) =>
            {
                vec![Line::of(Tone::Warn, "! ").hanging().with(Tone::Plain, &event.message)]
            }
            _ => Vec::new(),
        };
        self.snapshot.apply(update);
        // On a terminal the live lines show them.
        if view.width.is_none() || self.only_waits {
            lines.extend(self.new_slot_holders());
        }
        lines
    }

    /// Each other plan is named once, since slots change hands with every task.
    fn new_slot_holders(&mut self) -> Option<Line> {
        let plan = self.snapshot.plan(&self.slug)?;
        let known = self.named_holders.len();
        let others = plan.slot_holders.iter().filter(|holder| !holder.is(plan));
        self.named_holders.extend(others.map(|it| (it.project.clone(), it.plan.clone())));
        if self.named_holders.len() > known { slots::line(plan) } else { None }
    }

    fn provider(&self, new: &ProviderView, view: &Viewport) -> Option<Line> {
        let old = self.snapshot.providers.iter().find(|old| old.name == new.name);
        let was = old.map_or((ProviderState::Available, None), |old| (old.state, old.until));
        match new.state {
            state if (state, new.until) == was => None,
            ProviderState::Available if was.0 == ProviderState::Available => None,
            ProviderState::Available => Some(Line::plain(format!("○ Trying {} again.", new.name))),
            _ => advice::provider(new, &view.now),
        }
    }

    /// What has happened between the plan as it was last seen and `new`.
    fn catch_up(&mut self, new: &PlanView, view: &Viewport) -> Vec<Line> {
        let max_width = view.width.map_or(usize::MAX, |width| (width * 3 / 10).max(8));
        // A loop's tasks arrive one at a time, so reserve room for an audit's longer id.
        let min_width = new.goal.as_ref().map_or(0, |_| "audit-r001".len());
        self.id_width =
            id_width(new.tasks.iter().map(|task| &task.id)).max(min_width).min(max_width);
        let Some(old) = self.plan() else {
            let since = match new.started {
                Some(started) if self.from_start => started,
                _ => Timestamp::MAX,
            };
            let changes = |task| self.changes(new, Some(&before_run(task, since)), task, view);
            return new.tasks.iter().flat_map(changes).collect();
        };
        let old: std::collections::HashMap<_, _> =
            old.tasks.iter().map(|it| (&it.id, it)).collect();
        let changes = |task: &TaskView| self.changes(new, old.get(&task.id).copied(), task, view);
        new.tasks.iter().flat_map(changes).collect()
    }

    fn changes(
        &self,
        plan: &PlanView,
        old: Option<&TaskView>,
        new: &TaskView,
        view: &Viewport,
    ) -> Vec<Line> {
        let start = |mark: &StateMark| self.start(mark.on(&new.id), mark.label());
        let is_same = old.is_some_and(|old| is_same_state(old, new));
        if self.only_waits {
            let is_new = new.state.awaits_user() && !is_same;
            return if is_new { self.wait(plan, new) } else { Vec::new() };
        }
        let mut lines = Vec::new();
        if old.is_none() && new.duty.is_none() {
            lines.push(
                start(&StateMark::new("+", "added", Tone::Busy)).with(Tone::Plain, &new.title),
            );
        }
        let known = old.map_or(&[][..], |old| &old.history);
        for (index, attempt) in new.history.iter().enumerate() {
            // On a terminal the live lines show what has started.
            if index >= known.len() && view.width.is_none() {
                let again = (index > 0).then(|| format!("attempt {}", index + 1));
                let line = start(&StateMark::new("●", "started", Tone::Busy));
                let how = figures::dotted([attempt.provider.clone(), again]);
                lines.push(titled(line, &new.title, &how, view));
            }
            let reported = known.get(index).is_some_and(|known| known.failure.is_some());
            let is_final = new.state == TaskState::Failed && index + 1 == new.history.len();
            if !reported
                && !is_final
                && let Some(failure) = &attempt.failure
            {
                let (number, category) = (index + 1, failure.category);
                let words = format!("attempt {number} failed ({category}): {}", failure.message);
                let line = start(&StateMark::new("↻", "retrying", Tone::Warn)).hanging();
                lines.push(line.with(Tone::Plain, words));
            }
        }
        if is_same {
            return lines;
        }
        if let Some(old) = old.filter(|old| old.state == TaskState::AwaitingAnswer)
            && let Some(asked) = new.questions.get(old.questions.len().saturating_sub(1))
            && let Some(answer) = &asked.answer
        {
            let line = start(&StateMark::new("○", "answered", Tone::Busy));
            lines.push(line.with(Tone::Plain, answer).row());
        }
        // What the live lines cannot hold goes above them, where the terminal can scroll to it.
        if new.state.awaits_user() && (view.width.is_none() || !self.fits_live(plan, new, view)) {
            lines.extend(self.wait(plan, new));
        }
        let line = start(&marks::of_task(new)).hanging();
        lines.push(match (new.state, &new.failure) {
            (TaskState::Done, _) => {
                let figures = figures::dotted([
                    new.unchanged.then(|| "changed nothing".into()),
                    figures::task_time(new, plan, &view.now),
                    figures::task_cost(new),
                ]);
                let mark = marks::of_task(new);
                titled(
                    self.start(self.brief_name(&mark, new, view), mark.label()),
                    &new.title,
                    &figures,
                    view,
                )
            }
            (TaskState::Failed, Some(failure)) => line.then(crate::detail::cause(failure)),
            (TaskState::Blocked, _) if plan.tasks.len() <= LONG_PLAN => {
                let next_step = advice::next_step(&self.snapshot, plan, new);
                line.with(
                    Tone::Plain,
                    figures::dotted([Some(waits::blocked_message(new)), next_step]),
                )
            }
            (TaskState::Failed | TaskState::Skipped, _) => line.with(Tone::Plain, &new.title),
            _ => return lines,
        });
        lines.extend(rounds::gaps(new));
        lines
    }

    fn wait(&self, plan: &PlanView, task: &TaskView) -> Vec<Line> {
        if task.state != TaskState::ReadyPendingApproval {
            return attention::block(&self.snapshot, plan, task, 0);
        }
        let (mark, approve) =
            (marks::of_task(task), advice::for_task("approve", &self.snapshot, plan, task));
        let line = self.start(mark.on(&task.id), mark.label()).hanging();
        vec![line.with(Tone::Plain, format!("{} · waits for {approve}", task.title))]
    }

    /// The two columns that begin a task's line.
    fn start(&self, name: Line, word: Line) -> Line {
        name.padded(self.id_width + 2).with(Tone::Plain, "  ").then(word.padded(STATE_WIDTH))
    }

    /// A task's name, cut to fit a terminal. Only for lines whose id the user need not copy.
    fn brief_name(&self, mark: &StateMark, task: &TaskView, view: &Viewport) -> Line {
        mark.on(&task.id).cut(view.width.map_or(usize::MAX, |_| self.id_width + 2))
    }
}

/// A second question, a rejection and a hold are news even where the state's name stays.
fn is_same_state(old: &TaskView, new: &TaskView) -> bool {
    (old.state, old.rejected, &old.held_by) == (new.state, new.rejected, &new.held_by)
        && (new.state != TaskState::AwaitingAnswer || old.questions.len() == new.questions.len())
}

/// The state and history of `task` before the run that began at `since`, to compare against.
fn before_run(task: &TaskView, since: Timestamp) -> TaskView {
    let is_old = |it: &&Attempt| it.started < since && it.ended.is_none_or(|end| end < since);
    let history: Vec<_> = task.history.iter().take_while(is_old).cloned().collect();
    let is_new = history.len() < task.history.len() || task.state.awaits_user();
    let state = if is_new { TaskState::Pending } else { task.state };
    let (rejected, held_by) = (task.rejected, task.held_by.clone());
    TaskView { state, history, rejected, held_by, ..TaskView::default() }
}

/// `start`, `title` and `figures`. On a terminal the figures are right-aligned, and the title is
/// cut to fit.
fn titled(start: Line, title: &str, figures: &str, view: &Viewport) -> Line {
    /// On a very wide terminal, figures at the edge would be far from what they count.
    const MAX_WIDTH: usize = 110;
    let min_width = start.width();
    let line = start.with(Tone::Plain, title);
    match view.width {
        _ if figures.is_empty() => line.row(),
        None => line.with(Tone::Faint, format!(" ({figures})")),
        Some(width) => {
            let figures = Line::of(Tone::Faint, format!("  {figures}"));
            let room = width.min(MAX_WIDTH).saturating_sub(figures.width()).max(min_width);
            line.cut(room).padded(room).then(figures).row()
        }
    }
}
