//! Time, money and tokens, as people read them.

use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use ralph_model::{Attempt, Oid, PlanState, Usage, text};

use crate::{PlanView, TaskView};

/// `0.4s`, `12s`, `3m 07s`, `1h 05m` or `2d 03h`.
pub fn duration(length: SignedDuration) -> String {
    let millis = length.as_millis().max(0);
    match millis / 1000 {
        0..10 => format!("{}.{}s", millis / 1000, millis % 1000 / 100),
        s @ 10..60 => format!("{s}s"),
        s @ 60..3600 => format!("{}m {:02}s", s / 60, s % 60),
        s @ 3600..86400 => format!("{}h {:02}m", s / 3600, s % 3600 / 60),
        s => format!("{}d {:02}h", s / 86400, s % 86400 / 3600),
    }
}

/// `15:04` today, and `Dec 26 15:04` on another day.
pub fn clock(time: Timestamp, now: &ZonedDateTime) -> String {
    let time = time.to_zoned_datetime(now.time_zone().clone());
    time.strftime(if time.date() == now.date() { "%H:%M" } else { "%b %-d %H:%M" }).to_string()
}

/// `$0.42`. A cost below one cent is not shown as zero.
pub fn money(usd: f64) -> String {
    if usd > 0.0 && usd < 0.005 { "<$0.01".into() } else { format!("${usd:.2}") }
}

/// `950`, `12.3k` or `4.5M`.
fn amount(count: u64) -> String {
    match count {
        0..1000 => count.to_string(),
        1000..999_950 => format!("{:.1}k", count as f64 / 1e3),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}

/// `12.3k tokens in, 80.0k cached, 950 out`, if the agent reported usage.
pub fn tokens(usage: &Usage) -> Option<String> {
    let [input, cached, output] =
        [usage.input_tokens, usage.cached_tokens, usage.output_tokens].map(amount);
    (usage.tokens() > 0).then(|| format!("{input} tokens in, {cached} cached, {output} out"))
}

/// The first characters of a commit's name.
pub fn commit(oid: &Oid) -> &str {
    &oid[..oid.floor_char_boundary(7)]
}

fn add(known: Option<f64>, more: Option<f64>) -> Option<f64> {
    known.into_iter().chain(more).reduce(|sum, more| sum + more)
}

fn turn_cost(task: &TaskView) -> Option<f64> {
    task.activity.as_ref()?.usage.cost_usd
}

/// A task's cost, including the running turn, if any agent reported one.
pub fn task_cost(task: &TaskView) -> Option<String> {
    add(task.cost_usd, turn_cost(task)).map(money)
}

/// What a plan has cost, with the turns under way, and what that figure leaves out. `None` where
/// no turn has ended and there is no budget.
pub fn plan_cost(plan: &PlanView) -> Option<String> {
    let budget = plan.budget_usd.map(money);
    let Some(cost) = plan.tasks.iter().map(turn_cost).fold(plan.cost_usd, add) else {
        // Some agents report only when a turn ends, so a running first turn is not "unknown".
        let has_worked = |it: &TaskView| it.provider.is_some() && !it.state.is_in_flight();
        let worked = !plan.usage.is_empty() || plan.tasks.iter().any(has_worked);
        return match (worked, budget) {
            (true, Some(budget)) => Some(format!("cost unknown (budget {budget})")),
            (true, None) => Some("cost unknown".into()),
            (false, budget) => budget.map(|budget| format!("budget {budget}")),
        };
    };
    let mut words = money(cost);
    if let Some(budget) = budget {
        words += &format!(" of {budget}");
    }
    if plan.list_price {
        words += " (list price, not a bill)";
    }
    let silent = plan.usage.iter().filter(|(_, usage)| usage.cost_usd.is_none());
    let silent = text::list(silent.map(|(name, _)| name));
    if !silent.is_empty() {
        words += &format!(" + unknown for {silent}");
    }
    Some(words)
}

/// When `attempt` ended: `now` if it is running, or when its plan stopped if that interrupted it.
pub(crate) fn attempt_end(attempt: &Attempt, plan: &PlanView, now: &ZonedDateTime) -> Timestamp {
    let stopped = if plan.state == PlanState::Active { None } else { plan.stopped };
    attempt.ended.or(stopped).unwrap_or(now.timestamp()).max(attempt.started)
}

/// How long `attempt` has taken, less its waits for the user.
pub(crate) fn attempt_length(
    attempt: &Attempt,
    plan: &PlanView,
    now: &ZonedDateTime,
) -> SignedDuration {
    let waited = SignedDuration::from_millis(attempt.waited_millis.try_into().unwrap_or(i64::MAX));
    let whole = attempt_end(attempt, plan, now).duration_since(attempt.started);
    whole.saturating_sub(waited).max(SignedDuration::ZERO)
}

/// How long a task's attempts have taken together. One that waits for the user shows no clock, which
/// would pass for work.
pub fn task_time(task: &TaskView, plan: &PlanView, now: &ZonedDateTime) -> Option<String> {
    if task.state.awaits_user() {
        return None;
    }
    let length = |it: &Attempt| attempt_length(it, plan, now);
    task.history.iter().map(length).reduce(SignedDuration::saturating_add).map(duration)
}

/// How long a plan has been active. Like its cost, that covers all its runs.
pub(crate) fn plan_time(plan: &PlanView, now: &ZonedDateTime) -> Option<String> {
    let end = if plan.state == PlanState::Active { now.timestamp() } else { plan.stopped? };
    let earlier = SignedDuration::from_millis(plan.earlier_millis.try_into().ok()?);
    Some(duration(end.duration_since(plan.started?).saturating_add(earlier)))
}

/// The parts that are known, with a dot between them.
pub fn dotted(parts: impl IntoIterator<Item = Option<String>>) -> String {
    parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}
