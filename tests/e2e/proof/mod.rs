//! Only what is proven lands: the queue, conflicts, grades, the guard and the final recheck.

mod changelog;
mod conflicts;
mod empty_checks;
mod grades;
mod guard;
mod queue;
mod recheck;
mod shared_checks;
mod tightened;

/// An agent that makes a file named after its task.
const TOUCH: &str = r#"touch "$RALPH_TASK_ID""#;
