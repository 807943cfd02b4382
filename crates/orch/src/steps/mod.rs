//! The engine's effects. Each step is an async function that the dispatcher starts and then hears
//! from once; none of them touches the engine's state.
//!
//! A task goes through [`prepare`], [`work`], [`collect`], perhaps [`review`], and [`land`]. A plan
//! ends through [`sync`], [`recheck`], perhaps a review, [`deliver`] and [`sweep`].

pub(crate) mod by_hand;
pub(crate) mod collect;
pub(crate) mod deliver;
pub(crate) mod draft;
mod embedded_turn;
pub(crate) mod goal;
pub(crate) mod guard;
pub(crate) mod land;
pub(crate) mod ledger;
mod listener;
pub(crate) mod prepare;
pub(crate) mod recheck;
pub(crate) mod review;
pub(crate) mod sweep;
pub(crate) mod sync;
pub(crate) mod turn;
pub(crate) mod work;

use ralph_model::{Category, Failure};

use crate::context::Job;
use crate::files::{LEAST_ROOM, room};
use crate::setback::Setback;

/// On landed work a failed set-up is no task's fault, and every other task would meet it too.
fn blame_environment(setback: Setback) -> Setback {
    match setback {
        Setback::Failed(failure) if failure.category == Category::SetupFailed => {
            Setback::environment(format!(
                "{}; mend it, or give another with --setup",
                with_last_words(&failure)
            ))
        }
        other => other,
    }
}

/// A failure's message, with the last lines of its output.
pub(crate) fn with_last_words(failure: &Failure) -> String {
    let mut lines: Vec<&str> =
        failure.output.lines().rev().filter(|it| !it.trim().is_empty()).take(3).collect();
    lines.reverse();
    match ralph_model::text::one_line(&lines.join(" "), 400) {
        words if words.is_empty() => failure.message.clone(),
        words => format!("{} ({words})", failure.message),
    }
}

/// Turns a failure into a pause if the disk is full, as no agent can mend that.
fn rule_out_full_disk(job: &Job) -> Result<(), Setback> {
    if room(&job.cx.host.layout.0) < LEAST_ROOM { Err(Setback::disk_full()) } else { Ok(()) }
}
