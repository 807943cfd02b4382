//! Waiting, with a deadline that only a hang can reach.

use std::thread;
use std::time::{Duration, Instant};

/// Long enough for any one step on two heavily loaded cores.
pub(super) const PATIENCE: Duration = Duration::from_secs(120);

/// Returns once `holds` does. For what announces itself by no line and no event.
#[track_caller]
pub fn eventually(what: &str, holds: impl FnMut() -> bool) {
    assert!(in_time(holds), "gave up waiting for {what}");
}

pub(super) fn in_time(mut holds: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !holds() {
        if start.elapsed() > PATIENCE {
            return false;
        }
        thread::sleep((start.elapsed() / 4).clamp(Duration::from_millis(1), PATIENCE / 1000));
    }
    true
}
