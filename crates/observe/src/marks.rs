//! The symbol, word and tone of each state. No two differ by colour alone.

use ralph_model::{Grade, PlanState, TaskState};

use crate::{Line, PlanView, TaskView, Tone, rounds};

/// How a state is shown.
#[derive(Clone, Debug, PartialEq)]
pub struct StateMark {
    /// One column wide.
    pub symbol: &'static str,
    /// What it is called.
    pub word: String,
    /// Its tone.
    pub tone: Tone,
}

impl StateMark {
    pub(crate) fn new(symbol: &'static str, word: impl Into<String>, tone: Tone) -> Self {
        Self { symbol, word: word.into(), tone }
    }

    /// The symbol, and `name` after it.
    pub fn on(&self, name: &str) -> Line {
        Line::of(self.tone, self.symbol).with(Tone::Plain, " ").with(Tone::Strong, name)
    }

    /// The word, in its tone.
    pub fn label(&self) -> Line {
        Line::of(self.tone, &self.word)
    }
}

/// A task's mark. A done task shows its grade, and an audit its verdict.
pub fn of_task(task: &TaskView) -> StateMark {
    let word = task.state.as_str();
    match rounds::verdict(task) {
        Some(true) => return StateMark::new("✓", "satisfied", Tone::Good),
        Some(false) => return StateMark::new("!", "gaps", Tone::Warn),
        None => {}
    }
    match (task.state, task.grade) {
        (TaskState::Done, Some(Grade::Claimed)) => StateMark::new("✓", "claimed", Tone::Warn),
        (TaskState::Done, grade) => {
            StateMark::new("✓", grade.map_or(word, Grade::as_str), Tone::Good)
        }
        (TaskState::ReadyPendingApproval, _) => StateMark::new("?", "approval", Tone::Warn),
        (TaskState::AwaitingAnswer, _) => StateMark::new("?", "question", Tone::Warn),
        (TaskState::AwaitingSignoff, _) => StateMark::new("?", "sign-off", Tone::Warn),
        (TaskState::Blocked, _) if task.held_by.is_some() => {
            StateMark::new("⊘", "held", Tone::Warn)
        }
        (TaskState::Skipped, _) if task.rejected => StateMark::new("-", "rejected", Tone::Warn),
        (TaskState::Ready, _) => StateMark::new("○", word, Tone::Plain),
        (TaskState::Running | TaskState::Verifying, _) => StateMark::new("●", word, Tone::Busy),
        (TaskState::Failed, _) => StateMark::new("✗", word, Tone::Bad),
        (TaskState::Blocked, _) => StateMark::new("⊘", word, Tone::Warn),
        (TaskState::Skipped, _) => StateMark::new("-", word, Tone::Faint),
        _ => StateMark::new("·", word, Tone::Faint),
    }
}

/// A plan's mark. A paused plan says why.
pub fn of_plan(plan: &PlanView) -> StateMark {
    let word = match plan.reason {
        Some(reason) => format!("{} ({reason})", plan.state),
        None => plan.state.to_string(),
    };
    match plan.state {
        PlanState::Active => StateMark::new("●", word, Tone::Busy),
        PlanState::Paused => StateMark::new("‖", word, Tone::Warn),
        PlanState::Halted => StateMark::new("!", word, Tone::Bad),
        PlanState::Done => StateMark::new("✓", word, Tone::Good),
        PlanState::Failed => StateMark::new("✗", word, Tone::Bad),
        PlanState::Abandoned => StateMark::new("-", word, Tone::Faint),
        _ => StateMark::new("○", word, Tone::Plain),
    }
}

/// What a grade promises.
pub fn meaning(grade: Grade) -> &'static str {
    match grade {
        Grade::Proven => "a check of its own failed before the work and passes after it",
        Grade::Checked => "its own checks pass",
        Grade::Reviewed => "it has no check, and a fresh reviewer passed it",
        _ => "only the agent's evidence speaks for it",
    }
}

/// The tone of an event, by its kind.
pub(crate) fn event_tone(kind: &str) -> Tone {
    match kind.rsplit('.').next().unwrap_or(kind) {
        "done" | "available" | "cleared" => Tone::Good,
        "failed" | "halted" | "disabled" | "raised" => Tone::Bad,
        "paused" | "parked" | "blocked" | "ready_pending_approval" | "notice" => Tone::Warn,
        "awaiting_answer" | "awaiting_signoff" | "rejected" => Tone::Warn,
        "active" | "running" | "verifying" => Tone::Busy,
        _ => Tone::Plain,
    }
}

/// One line of a transcript, toned by how the engine begins its headings, tools and notices.
pub fn transcript(line: &str) -> Line {
    let tones = [("── ", Tone::Strong), ("▸ ", Tone::Busy), ("! ", Tone::Warn)];
    let tone = tones.iter().find(|(start, _)| line.starts_with(start));
    Line::of(tone.map_or(Tone::Plain, |&(_, tone)| tone), line)
}

/// The lines of a patch, toned.
pub fn diff(patch: &str) -> Vec<Line> {
    let mut in_header = false;
    let toned = |line: &str| {
        in_header = line.starts_with("diff ") || (in_header && !line.starts_with("@@"));
        let tone = match line.as_bytes().first() {
            _ if in_header => Tone::Strong,
            Some(b'@') => Tone::Busy,
            Some(b'+') => Tone::Good,
            Some(b'-') => Tone::Bad,
            _ => Tone::Plain,
        };
        Line::of(tone, crate::safe::visible(line)).verbatim()
    };
    patch.lines().map(toned).collect()
}
