//! Which attempts ran side by side.

use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use ralph_model::TaskState;

use crate::{Line, PlanView, Tone, figures};

/// A plan's attempts in lanes, along the time in which anything ran.
#[derive(Debug)]
pub(super) struct Timeline {
    pub(super) caption: Line,
    pub(super) lanes: Vec<Vec<Bar>>,
}

/// One attempt.
#[derive(Debug)]
pub(super) struct Bar {
    /// Its task's index in the plan.
    pub(super) task: usize,
    pub(super) label: Line,
    pub(super) tone: Tone,
    /// Its start and its end, from 0 to 1.
    pub(super) from: f64,
    pub(super) to: f64,
}

impl Timeline {
    /// `None` if nothing has run.
    pub(super) fn of(plan: &PlanView, now: &ZonedDateTime) -> Option<Self> {
        let mut attempts = Vec::new();
        for (index, task) in plan.tasks.iter().enumerate() {
            attempts.extend(task.history.iter().map(|attempt| (index, task, attempt)));
        }
        attempts.sort_by_key(|(.., attempt)| attempt.started);
        let first = attempts.first()?.2.started;

        let mut lanes: Vec<(Timestamp, Vec<Bar>)> = Vec::new();
        // A night between two runs would leave no room for either, so idle time is left out.
        let (mut last, mut idle) = (first, SignedDuration::ZERO);
        for (index, task, attempt) in attempts {
            let end = figures::attempt_end(attempt, plan, now);
            idle += attempt.started.duration_since(last).max(SignedDuration::ZERO);
            last = last.max(end);
            let (tone, symbol) = match attempt {
                attempt if attempt.failure.is_some() => (Tone::Bad, "✗ "),
                attempt if attempt.ended.is_some() && task.state == TaskState::Done => {
                    (Tone::Good, "")
                }
                _ => (Tone::Busy, ""),
            };
            let along = |time: Timestamp| (time.duration_since(first) - idle).as_secs_f64();
            let label = Line::plain(format!("{symbol}{}", task.id));
            let bar =
                Bar { task: index, label, tone, from: along(attempt.started), to: along(end) };
            match lanes.iter_mut().find(|(free, _)| *free <= attempt.started) {
                Some((free, bars)) => {
                    *free = end;
                    bars.push(bar);
                }
                None => lanes.push((end, vec![bar])),
            }
        }

        let busy = last.duration_since(first) - idle;
        let whole = busy.as_secs_f64().max(f64::EPSILON);
        let mut lanes: Vec<_> = lanes.into_iter().map(|(_, bars)| bars).collect();
        for bar in lanes.iter_mut().flatten() {
            (bar.from, bar.to) = (bar.from / whole, bar.to / whole);
        }
        let (first, last) = (figures::clock(first, now), figures::clock(last, now));
        let busy = figures::duration(busy);
        let caption = format!("{busy} of work between {first} and {last}. Each bar is an attempt.");
        Some(Self { caption: Line::of(Tone::Faint, caption), lanes })
    }
}
