//! The progress output of a run: permanent lines, and the live ones beneath them.

use jiff::Timestamp;
use ralph_model::{Attempt, ProviderState, TaskState, text};

use crate::marks::{self, StateMark};
use crate::table::id_width;
use crate::{
    Line, PlanView, ProviderView, Snapshot, Tally, TaskView, Tone, Update, Viewport, advice,
    figures, rounds, waits,
};

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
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
        }
    }

    /// Follows the plan `slug`, and reports only approvals, provider changes and notices.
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
        let lines = match &update {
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
        lines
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
        if self.only_waits {
            let is_gated = |task: &TaskView| task.state == TaskState::ReadyPendingApproval;
            let is_new = is_gated(new) && !old.is_some_and(is_gated);
            return is_new.then(|| self.gate(plan, new)).into_iter().collect();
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
        if old.is_some_and(|old| old.state == new.state) {
            return lines;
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
                line.with(Tone::Plain, waits::blocked_message(new))
            }
            (TaskState::Failed | TaskState::Skipped, _) => line.with(Tone::Plain, &new.title),
            (TaskState::ReadyPendingApproval, _) if view.width.is_none() => self.gate(plan, new),
            _ => return lines,
        });
        lines.extend(rounds::gaps(new));
        lines
    }

    fn gate(&self, plan: &PlanView, task: &TaskView) -> Line {
        let (mark, approve) =
            (marks::of_task(task), advice::for_task("approve", &self.snapshot, plan, task));
        let line = self.start(mark.on(&task.id), mark.label()).hanging();
        line.with(Tone::Plain, format!("{} · waits for {approve}", task.title))
    }

    /// At most `height` lines that show this moment: each worker, each wait, and the totals.
    pub fn live(&self, view: &Viewport, height: usize) -> Vec<Line> {
        let Some(plan) = self.plan() else { return Vec::new() };
        let frame = view.now.timestamp().as_millisecond().unsigned_abs() / 100;
        let spinner = SPINNER[frame as usize % SPINNER.len()];

        let providers = self.snapshot.providers.iter();
        let mut waits: Vec<Line> =
            (providers.filter_map(|it| advice::provider(it, &view.now))).map(Line::row).collect();
        let gated = plan.tasks.iter().filter(|it| it.state == TaskState::ReadyPendingApproval);
        for task in gated.take(3) {
            let mark = marks::of_task(task);
            let line = self.start(self.brief_name(&mark, task, view), mark.label());
            waits.push(line.with(Tone::Plain, &task.title).row());
            let next_step = advice::next_step(&self.snapshot, plan, task).unwrap_or_default();
            waits.push(Line::plain(next_step).indented(2));
        }
        let doing = plan.activity.iter();
        waits.extend(doing.map(|it| Line::of(Tone::Busy, format!("{spinner} {it}")).row()));

        let working: Vec<_> = plan.tasks.iter().filter(|it| it.state.is_in_flight()).collect();
        let room = height.saturating_sub(waits.len() + 1);
        let shown = if working.len() > room { room.saturating_sub(1) } else { room };
        let worker = |task: &&TaskView| self.worker(spinner, plan, task, view);
        let mut lines: Vec<Line> = working.iter().take(shown).map(worker).collect();
        if let more @ 1.. = working.len() - lines.len() {
            lines.push(Line::of(Tone::Faint, format!("  and {more} more at work")));
        }
        lines.extend(waits);
        lines.truncate(height.saturating_sub(1));
        lines.push(footer(plan, view));
        lines
    }

    fn worker(
        &self,
        spinner: &'static str,
        plan: &PlanView,
        task: &TaskView,
        view: &Viewport,
    ) -> Line {
        let mark = StateMark { symbol: spinner, ..marks::of_task(task) };

        let by = if task.state == TaskState::Running { task.provider.as_ref() } else { None };
        let word = Line::of(mark.tone, by.unwrap_or(&mark.word)).cut(STATE_WIDTH - 1);
        let figures = figures::dotted([
            (task.attempts > 1).then(|| format!("attempt {}", task.attempts)),
            figures::task_time(task, plan, &view.now),
            figures::task_cost(task),
        ]);
        let doing = task.activity.as_ref().map(|it| &it.doing).filter(|it| !it.is_empty());
        let start = self.start(self.brief_name(&mark, task, view), word);
        titled(start, doing.unwrap_or(&task.title), &figures, view)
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

/// The state and history of `task` before the run that began at `since`, to compare against.
fn before_run(task: &TaskView, since: Timestamp) -> TaskView {
    let is_old = |it: &&Attempt| it.started < since && it.ended.is_none_or(|end| end < since);
    let history: Vec<_> = task.history.iter().take_while(is_old).cloned().collect();
    let is_new =
        history.len() < task.history.len() || task.state == TaskState::ReadyPendingApproval;
    let state = if is_new { TaskState::Pending } else { task.state };
    TaskView { state, history, ..TaskView::default() }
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

fn footer(plan: &PlanView, view: &Viewport) -> Line {
    let tally = Tally::of(&plan.tasks);
    let some = |state, word: &str| match tally.count(state) {
        0 => None,
        count => Some(format!("{count} {word}")),
    };
    let gates = tally.count(TaskState::ReadyPendingApproval);
    let figures = figures::dotted([
        Some(rounds::progress(plan, Tally::fraction)),
        some(TaskState::Failed, "failed"),
        (gates > 3).then(|| text::count(gates, "gate")),
        figures::plan_time(plan, &view.now),
        figures::plan_cost(plan),
    ]);
    // A loop has no known total, so it has no progress bar.
    if plan.goal.is_some() {
        return Line::plain(figures).row();
    }
    let room = view.width.unwrap_or(80).saturating_sub(Line::plain(&figures).width() + 1);
    tally.bar(room.clamp(1, 20)).with(Tone::Plain, format!(" {figures}")).row()
}
