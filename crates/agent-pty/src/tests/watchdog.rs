//! The watchdog's judgement, on made-up time.

use std::time::Duration;

use crate::watchdog::{Sample, Verdict, Watchdog};

const SECOND: Duration = Duration::from_secs(1);

/// With a timeout of 600 seconds and a stall timeout of 60, the first verdict and its second.
/// `act` is called each second; the `cpu` of its sample is what was used in that second.
fn outcome(mut act: impl FnMut(u32, &mut Watchdog) -> Sample) -> (Verdict, u32) {
    let mut watchdog = Watchdog::new(600 * SECOND, 60 * SECOND);
    let mut cpu = Duration::ZERO;
    let verdict = (1..).find_map(|second| {
        watchdog.advance(watchdog.tick());
        let sample = act(second, &mut watchdog);
        cpu += sample.cpu;
        let verdict = watchdog.overdue().or_else(|| watchdog.judge(Sample { cpu, ..sample }));
        Some((verdict?, second))
    });
    verdict.unwrap()
}

fn using(milliseconds: u64) -> Sample {
    Sample { cpu: Duration::from_millis(milliseconds), ..Sample::default() }
}

#[test]
fn idling_and_retrying_are_not_work() {
    assert_eq!(outcome(|_, _| using(0)), (Verdict::Stalled, 60));
    assert_eq!(outcome(|_, _| using(20)), (Verdict::Stalled, 60));
    let bursts = |second: u32, _: &mut Watchdog| using(if second % 15 == 1 { 600 } else { 0 });
    assert_eq!(outcome(bursts), (Verdict::Stalled, 60));
}

#[test]
fn a_quiet_compile_is_work_until_it_ends() {
    assert_eq!(outcome(|_, _| using(300)), (Verdict::TimedOut, 600));
    assert_eq!(outcome(|at, _| using(if at <= 100 { 900 } else { 0 })), (Verdict::Stalled, 160));
    let starved = |second: u32, _: &mut Watchdog| Sample { runnable: second % 5 < 4, ..using(10) };
    assert_eq!(outcome(starved), (Verdict::TimedOut, 600));
}

#[test]
fn progress_and_an_open_tool_put_the_stall_off() {
    let progress = |second, watchdog: &mut Watchdog| {
        if second == 50 {
            watchdog.progress();
        }
        using(0)
    };
    assert_eq!(outcome(progress), (Verdict::Stalled, 110));
    let tool = |second, watchdog: &mut Watchdog| {
        watchdog.set_tool_open(second < 200);
        using(0)
    };
    assert_eq!(outcome(tool), (Verdict::Stalled, 260));
}

#[test]
fn only_a_lasting_wait_is_a_prompt_and_nothing_excuses_it() {
    let waiting = |waits_on_terminal| Sample { waits_on_terminal, ..using(500) };
    assert_eq!(outcome(|second, _| waiting(second % 3 != 0)), (Verdict::TimedOut, 600));
    let busy = |second, watchdog: &mut Watchdog| {
        watchdog.progress();
        watchdog.set_tool_open(true);
        waiting(second >= 20)
    };
    assert_eq!(outcome(busy), (Verdict::Prompted, 22));
}

#[test]
fn a_result_starts_a_grace_that_progress_takes_back() {
    let act = |second, watchdog: &mut Watchdog| {
        match second {
            10 | 30 | 31 => watchdog.finished(),
            12 => watchdog.progress(),
            _ => watchdog.life(),
        }
        Sample { waits_on_terminal: second >= 30, ..using(0) }
    };
    assert_eq!(outcome(act), (Verdict::Lingered, 33));
}

#[test]
fn a_night_of_suspend_costs_seconds() {
    let suspend = |second, watchdog: &mut Watchdog| {
        if second == 10 {
            watchdog.advance(8 * 3600 * SECOND);
        }
        using(0)
    };
    assert_eq!(outcome(suspend), (Verdict::Stalled, 57));
}
