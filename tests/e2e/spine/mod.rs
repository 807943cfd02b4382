//! The way from a plan to commits on the user's branch, and what the user can do along it.

mod attempts;
mod commands;
mod edits;
mod in_place;
mod kinds;
mod logs;
mod refusals;
mod running;

/// An agent that makes a file named after its task.
const TOUCH: &str = r#"touch "$RALPH_TASK_ID""#;
