//! Counting a plan's tasks.

use std::collections::BTreeMap;

use ralph_model::{Grade, TaskState};

use crate::{Line, TaskView, Tone};

/// Tasks, counted by state and by grade.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    total: usize,
    states: BTreeMap<TaskState, usize>,
    grades: BTreeMap<Grade, usize>,
}

impl Tally {
    /// Counts `tasks`.
    pub fn of<'a>(tasks: impl IntoIterator<Item = &'a TaskView>) -> Self {
        let mut tally = Self::default();
        for task in tasks {
            tally.total += 1;
            *tally.states.entry(task.state).or_default() += 1;
            if let (TaskState::Done, Some(grade)) = (task.state, task.grade) {
                *tally.grades.entry(grade).or_default() += 1;
            }
        }
        tally
    }

    /// How many are in `state`.
    pub fn count(&self, state: TaskState) -> usize {
        self.states.get(&state).copied().unwrap_or(0)
    }

    /// `3/5 done`.
    pub fn fraction(&self) -> String {
        format!("{}/{} done", self.count(TaskState::Done), self.total)
    }

    /// `3/5 done (2 proven, 1 claimed), 1 failed, 1 blocked`.
    pub fn sentence(&self) -> String {
        let mut words = self.fraction();
        if !self.grades.is_empty() {
            let grades = self.grades.iter().map(|(grade, count)| format!("{count} {grade}"));
            words += &format!(" ({})", grades.collect::<Vec<_>>().join(", "));
        }
        let named = [TaskState::Failed, TaskState::Blocked, TaskState::Skipped];
        for (state, count) in self.states.iter().filter(|(state, _)| named.contains(state)) {
            words += &format!(", {count} {state}");
        }
        words
    }

    /// `40 done, 2 pending`.
    pub(crate) fn by_state(&self) -> String {
        let states = self.states.iter().map(|(state, count)| format!("{count} {state}"));
        states.collect::<Vec<_>>().join(", ")
    }

    /// A bar of `width` columns: what is cleared, what failed, and what is left.
    pub fn bar(&self, width: usize) -> Line {
        let share = |count: usize| count * width / self.total.max(1);
        let cleared = self.count(TaskState::Done) + self.count(TaskState::Skipped);
        let lost = self.count(TaskState::Failed) + self.count(TaskState::Blocked);
        let bad = if lost == 0 { 0 } else { (share(cleared + lost) - share(cleared)).max(1) };
        let good = share(cleared).min(width.saturating_sub(bad));
        Line::of(Tone::Good, "━".repeat(good))
            .with(Tone::Bad, "╍".repeat(bad))
            .with(Tone::Faint, "─".repeat(width.saturating_sub(good + bad)))
    }
}
