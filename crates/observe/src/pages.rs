//! Whole pages of text: `status`, a run's summary, and the lists of plans, alerts and events.

use jiff::ZonedDateTime;
use ralph_model::{Event, PlanState, TaskState};

use crate::{
    Line, PlanView, Snapshot, Tally, TaskTable, TaskView, Tone, Viewport, Waits, advice, attention,
    columns, detail, evidence, figures, marks, rounds, slots,
};

/// A brief page shows at most this many tasks, and as many remarks.
const MAX_BRIEF_ROWS: usize = 40;
/// A brief page shows this many of the tasks that need the user in full.
pub(crate) const MAX_ATTENTION_BLOCKS: usize = 10;
/// The lines of a failure's output that a summary shows.
const OUTPUT_TAIL_LINES: usize = 12;

/// How much of a plan is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// A long plan is cut down to the tasks that matter now.
    Brief,
    /// Every task has its row.
    Rows,
    /// Every task has all that is known of it.
    Full,
}

/// The message for a project with no plan.
pub const NO_PLANS: &str = "No plans here yet. Run one with `radioactive_ralph run plan.md`, or \
                            have one drafted with `radioactive_ralph plan new \"GOAL\"`.";

/// The page of `status` and `plan show`.
pub fn status(snapshot: &Snapshot, depth: Depth, view: &Viewport) -> Vec<Line> {
    let mut blocks = Vec::new();
    if snapshot.plans.is_empty() {
        blocks.push(vec![Line::plain(NO_PLANS)]);
    }
    for plan in &snapshot.plans {
        let mut head = vec![heading(plan), totals(plan, &view.now).indented(2)];
        if depth != Depth::Brief {
            head.extend(facts(plan, &view.now).into_iter().map(|line| line.indented(2)));
        }
        blocks.extend([head, tasks(snapshot, plan, depth, view), grades(plan, depth, |_| true)]);
        blocks.extend(attention_blocks(snapshot, plan, depth, 0));
        blocks.extend([remarks(plan, depth), rounds::summary(plan), state_message(plan)]);
    }
    blocks.push(providers(snapshot, &view.now));
    spaced(blocks)
}

/// The summary at the end of a run. Its last lines are the outcome and the next command.
pub fn summary(snapshot: &Snapshot, plan: &PlanView, view: &Viewport) -> Vec<Line> {
    let doubted = grades(plan, Depth::Brief, |task| task.doubts.iter().any(|doubt| doubt.cleared));
    let mut blocks = vec![tasks(snapshot, plan, Depth::Brief, view), doubted];
    blocks.extend(attention_blocks(snapshot, plan, Depth::Brief, OUTPUT_TAIL_LINES));
    let rejection = plan.review.iter().filter(|review| !review.pass);
    blocks.push(rejection.flat_map(|review| detail::verdict("final review", review)).collect());
    blocks.extend([remarks(plan, Depth::Brief), rounds::summary(plan)]);
    if !plan.delivered {
        blocks.push(providers(snapshot, &view.now));
    }
    let mut outcome = vec![heading(plan), totals(plan, &view.now).indented(2)];
    outcome.extend(state_message(plan));
    blocks.push(outcome);
    spaced(blocks)
}

/// What is shown of a plan beside a list of plans, but for its tasks that need the user: the lines
/// that go before those, and the lines that go after.
pub fn overview(snapshot: &Snapshot, plan: &PlanView, view: &Viewport) -> [Vec<Line>; 2] {
    let working = || plan.tasks.iter().filter(|task| task.state.is_in_flight());
    let table = TaskTable::new(snapshot, plan, working(), view);
    let mut before = vec![totals(plan, &view.now)];
    before.extend(state_message(plan).into_iter().chain(providers(snapshot, &view.now)));
    let after = vec![
        advice::alerts_beyond_failures(snapshot, plan).map(advice::alert).collect(),
        working().map(|task| table.row(task)).collect(),
        cut(evidence::unproven(plan).into_iter(), plan, MAX_BRIEF_ROWS),
        remarks(plan, Depth::Brief),
        rounds::summary(plan),
        facts(plan, &view.now),
    ];
    [before, spaced(after)]
}

fn facts(plan: &PlanView, now: &ZonedDateTime) -> Vec<Line> {
    let mut lines = detail::of_plan(plan, now).lines();
    lines.extend(plan.review.iter().flat_map(|review| detail::verdict("final review", review)));
    lines
}

/// A plan's slug, state and title.
pub fn heading(plan: &PlanView) -> Line {
    let mark = marks::of_plan(plan);
    let line = mark.on(&plan.slug).with(Tone::Plain, "  ").then(mark.label());
    if plan.title == plan.slug {
        return line;
    }
    line.with(Tone::Plain, "  ").hanging().with(Tone::Plain, &plan.title)
}

/// A plan's progress, time and cost.
pub fn totals(plan: &PlanView, now: &ZonedDateTime) -> Line {
    let progress = rounds::progress(plan, Tally::sentence);
    Line::plain(figures::dotted([
        Some(progress),
        figures::plan_time(plan, now),
        figures::plan_cost(plan),
    ]))
}

/// Why a plan is in its state, with the next command, and whether its work is unchecked.
pub fn state_message(plan: &PlanView) -> Vec<Line> {
    let mut lines = Line::each(Tone::Plain, &plan.message);
    if let Some(url) = plan.pull_request.as_ref().filter(|url| !plan.message.contains(*url)) {
        lines.push(Line::plain(format!("Pull request: {url}")));
    }
    lines.extend(plan.activity.as_ref().map(|doing| Line::of(Tone::Busy, doing)));
    lines.extend(slots::line(plan));
    lines.extend(plan.unchecked.as_ref().map(|sentence| Line::of(Tone::Warn, sentence)));
    lines
}

fn providers(snapshot: &Snapshot, now: &ZonedDateTime) -> Vec<Line> {
    snapshot.providers.iter().filter_map(|provider| advice::provider(provider, now)).collect()
}

/// The tasks in file order, under their groups.
fn tasks(snapshot: &Snapshot, plan: &PlanView, depth: Depth, view: &Viewport) -> Vec<Line> {
    let mut order: Vec<usize> = (0..plan.tasks.len()).collect();
    let mut hidden = Vec::new();
    if depth == Depth::Brief && order.len() > MAX_BRIEF_ROWS && plan.goal.is_some() {
        hidden = order.drain(..order.len() - MAX_BRIEF_ROWS).collect();
    } else if depth == Depth::Brief && order.len() > MAX_BRIEF_ROWS {
        let mut seen = [0; 8];
        (order, hidden) = order.into_iter().partition(|&index| {
            let (kind, max) = kind(&plan.tasks[index]);
            seen[kind] += 1;
            seen[kind] <= max
        });
    }
    let shown = || order.iter().map(|&index| &plan.tasks[index]);
    let inner =
        Viewport { now: view.now.clone(), width: view.width.map(|it| it.saturating_sub(2)) };
    let table = TaskTable::new(snapshot, plan, shown(), &inner);
    let waits = (depth == Depth::Full).then(|| Waits::of(snapshot, plan, &view.now));
    let grouped = depth == Depth::Full || shown().any(|task| task.group != plan.tasks[0].group);

    let (mut lines, mut group) = (Vec::new(), None);
    for task in shown() {
        if grouped && task.group.as_ref() != group {
            group = task.group.as_ref();
            lines.push(Line::of(Tone::Faint, group.map_or("Other tasks", String::as_str)).row());
        }
        match &waits {
            None => lines.push(table.row(task)),
            Some(waits) => {
                let name = marks::of_task(task).on(&task.id).with(Tone::Plain, "  ").hanging();
                lines.push(name.with(Tone::Plain, &task.title));
                let full = detail::in_full(task, plan, waits, &view.now);
                lines.extend(full.into_iter().map(|line| line.indented(4)));
            }
        }
    }
    if !hidden.is_empty() {
        let states = Tally::of(hidden.iter().map(|&index| &plan.tasks[index])).by_state();
        let all = advice::for_plan("plan show", &plan.slug);
        let more = format!("… and {} more ({states}); {all} lists them.", hidden.len());
        lines.push(Line::of(Tone::Faint, more));
    }
    lines.into_iter().map(|line| line.indented(2)).collect()
}

/// Why each done task that is `wanted` has its grade. A full page has that under each task.
fn grades(plan: &PlanView, depth: Depth, wanted: impl Fn(&&TaskView) -> bool) -> Vec<Line> {
    let max = match depth {
        Depth::Brief => MAX_ATTENTION_BLOCKS,
        Depth::Rows => usize::MAX,
        Depth::Full => return Vec::new(),
    };
    let landed = plan.tasks.iter().filter(|task| task.state != TaskState::AwaitingSignoff);
    let all = landed.filter(wanted).map(evidence::in_brief);
    let mut all = all.filter(|lines| !lines.is_empty());
    let mut lines: Vec<Line> = all.by_ref().take(max).flatten().collect();
    if let more @ 1.. = all.count() {
        let all = advice::for_plan("plan show", &plan.slug);
        lines.push(Line::of(Tone::Faint, format!("… and {more} more; {all} lists them.")));
    }
    lines.into_iter().map(|line| line.indented(2)).collect()
}

/// The kind of a task's row, and how many of that kind a brief page shows.
fn kind(task: &TaskView) -> (usize, usize) {
    match task.state {
        state if state.is_in_flight() || state.awaits_user() => (0, 16),
        TaskState::Failed => (1, MAX_ATTENTION_BLOCKS),
        TaskState::Done
            if task.unchanged || !task.remarks.is_empty() || !task.doubts.is_empty() =>
        {
            (2, 5)
        }
        TaskState::Blocked => (3, 3),
        TaskState::Ready => (4, 3),
        TaskState::Pending => (5, 3),
        _ if task.rejected => (6, 5),
        _ => (7, 3),
    }
}

/// One block for each thing that waits for the user, with `tail` lines of a failure's output.
fn attention_blocks(
    snapshot: &Snapshot,
    plan: &PlanView,
    depth: Depth,
    tail: usize,
) -> Vec<Vec<Line>> {
    let max = if depth == Depth::Brief { MAX_ATTENTION_BLOCKS } else { usize::MAX };
    let waiting = attention::tasks(plan);
    let mut blocks = vec![cut(evidence::unproven(plan).into_iter(), plan, MAX_BRIEF_ROWS)];
    blocks.extend(waiting.iter().take(max).map(|it| attention::block(snapshot, plan, it, tail)));
    if let more @ 1.. = waiting.len().saturating_sub(max) {
        blocks.push(vec![attention::more(more, plan)]);
    }
    blocks.push(advice::alerts_beyond_failures(snapshot, plan).map(advice::alert).collect());
    blocks
}

fn remarks(plan: &PlanView, depth: Depth) -> Vec<Line> {
    let max = if depth == Depth::Brief { MAX_BRIEF_ROWS } else { usize::MAX };
    cut(advice::remarks(plan), plan, max)
}

/// The first `max` of `all`, and where to find the rest.
fn cut(mut all: impl Iterator<Item = Line>, plan: &PlanView, max: usize) -> Vec<Line> {
    let mut lines: Vec<Line> = all.by_ref().take(max).collect();
    if let more @ 1.. = all.count() {
        let all = advice::for_plan("plan show", &plan.slug);
        lines.push(Line::plain(format!("… and {more} more; {all} lists them.")));
    }
    lines
}

/// The blocks that have any lines, with an empty line between them.
fn spaced(mut blocks: Vec<Vec<Line>>) -> Vec<Line> {
    blocks.retain(|block| !block.is_empty());
    blocks.join(&Line::default())
}

/// One row for each of `plans`.
pub fn plan_rows(plans: &[PlanView], now: &ZonedDateTime) -> Vec<Line> {
    let row = |plan: &PlanView| {
        let mark = marks::of_plan(plan);
        let time = if plan.state == PlanState::Active { plan.started } else { plan.stopped };
        [
            mark.on(&plan.slug),
            mark.label(),
            Line::plain(rounds::progress(plan, Tally::fraction)),
            Line::of(Tone::Faint, time.map(|time| figures::clock(time, now)).unwrap_or_default()),
            Line::of(Tone::Faint, plan.cost_usd.map(figures::money).unwrap_or_default()).with(
                Tone::Faint,
                if plan.list_price && plan.cost_usd.is_some() { " list price" } else { "" },
            ),
            Line::plain(
                plan.file.as_ref().map_or(plan.title.clone(), |it| it.display().to_string()),
            ),
        ]
    };
    columns(plans.iter().map(row).collect())
}

/// The page of `alerts`.
pub fn alerts(snapshot: &Snapshot) -> Vec<Line> {
    let Some(first) = snapshot.alerts.first() else { return vec![Line::plain("No open alerts.")] };
    let clear = format!("Clear one with `radioactive_ralph alerts clear {}`.", first.id);
    spaced(vec![snapshot.alerts.iter().map(advice::alert).collect(), vec![Line::plain(clear)]])
}

/// The line of `events` for one event.
pub fn event(event: &Event, now: &ZonedDateTime) -> Line {
    let time = event.time.to_zoned_datetime(now.time_zone().clone());
    let pattern = if time.date() == now.date() { "%H:%M:%S " } else { "%b %-d %H:%M:%S " };
    let subject = [event.plan.as_deref(), event.task.as_deref()].into_iter().flatten();
    let subject = subject.collect::<Vec<_>>().join("/");
    Line::of(Tone::Faint, time.strftime(pattern).to_string())
        .hanging()
        .with(marks::event_tone(&event.kind), format!("{:<15} ", event.kind))
        .with(Tone::Strong, &subject)
        .with(Tone::Plain, if subject.is_empty() { "" } else { "  " })
        .with(Tone::Plain, &event.message)
        .trimmed()
}
