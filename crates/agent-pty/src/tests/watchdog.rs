//! The watchdog's decisions, with a fake clock.

use std::time::Duration;

use crate::watchdog::{Expiry, Sample, Watchdog};

const SECOND: Duration = Duration::from_secs(1);

/// The first expiry and its time in seconds, with a timeout of 600 and a stall timeout of 60. `act`
/// is called each second; the `cpu` of its sample is what was used in that second.
fn outcome(mut act: impl FnMut(u32, &mut Watchdog) -> Sample) -> (Expiry, u32) {
    let mut watchdog = Watchdog::new(600 * SECOND, 60 * SECOND);
    let mut cpu = Duration::ZERO;
    let expiry = (1..).find_map(|second| {
        watchdog.advance(watchdog.tick());
        let sample = act(second, &mut watchdog);
        cpu += sample.cpu;
        let expiry =
            watchdog.check_clock().or_else(|| watchdog.check_sample(Sample { cpu, ..sample }));
        Some((expiry?, second))
    });
    expiry.unwrap()
}

fn using(milliseconds: u64) -> Sample {
    Sample { cpu: Duration::from_millis(milliseconds), ..Sample::default() }
}

#[test]
fn idling_and_retrying_are_not_work() {
    assert_eq!(outcome(|_, _| using(0)), (Expiry::Stalled, 60));
    assert_eq!(outcome(|_, _| using(20)), (Expiry::Stalled, 60));
    let bursts = |second: u32, _: &mut Watchdog| using(if second % 15 == 1 { 600 } else { 0 });
    assert_eq!(outcome(bursts), (Expiry::Stalled, 60));
}

#[test]
fn a_quiet_compile_is_work_until_it_ends() {
    assert_eq!(outcome(|_, _| using(300)), (Expiry::TimedOut, 600));
    assert_eq!(outcome(|at, _| using(if at <= 100 { 900 } else { 0 })), (Expiry::Stalled, 160));
    let starved = |second: u32, _: &mut Watchdog| Sample { runnable: second % 5 < 4, ..using(10) };
    assert_eq!(outcome(starved), (Expiry::TimedOut, 600));
}

#[test]
fn progress_and_an_open_tool_put_the_stall_off() {
    let progress = |second, watchdog: &mut Watchdog| {
        if second == 50 {
            watchdog.progress();
        }
        using(0)
    };
    assert_eq!(outcome(progress), (Expiry::Stalled, 110));
    let tool = |second, watchdog: &mut Watchdog| {
        watchdog.set_tool_open(second < 200);
        using(0)
    };
    assert_eq!(outcome(tool), (Expiry::Stalled, 260));
}

#[test]
fn only_a_lasting_wait_is_a_prompt_and_nothing_excuses_it() {
    let waiting = |waits_on_terminal| Sample { waits_on_terminal, ..using(500) };
    assert_eq!(outcome(|second, _| waiting(second % 3 != 0)), (Expiry::TimedOut, 600));
    let busy = |second, watchdog: &mut Watchdog| {
        watchdog.progress();
        watchdog.set_tool_open(true);
        waiting(second >= 20)
    };
    assert_eq!(outcome(busy), (Expiry::Prompted, 22));
}

#[test]
fn a_result_starts_a_grace_period_that_progress_cancels() {
    let act = |second, watchdog: &mut Watchdog| {
        match second {
            10 | 30 | 31 => watchdog.finished(),
            12 => watchdog.progress(),
            _ => watchdog.record_activity(),
        }
        Sample { waits_on_terminal: second >= 30, ..using(0) }
    };
    assert_eq!(outcome(act), (Expiry::Lingered, 33));
}

#[test]
fn a_night_of_suspend_costs_seconds() {
    let suspend = |second, watchdog: &mut Watchdog| {
        if second == 10 {
            watchdog.advance(8 * 3600 * SECOND);
        }
        using(0)
    };
    assert_eq!(outcome(suspend), (Expiry::Stalled, 57));
}
