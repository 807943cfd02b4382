//! Parking providers, and choosing among them.

use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use ralph_model::{Category, Failure, PauseReason, ProviderRecord, ProviderState};

/// A stated reset may be wrong, or the limit may lift early, so no wait is longer than this.
const LONGEST_WAIT: SignedDuration = SignedDuration::from_hours(6);
/// Seconds between tries where no reset is stated. An outage that outlasts them all is given up.
const BACKOFF: [i64; 7] = [2, 8, 30, 120, 480, 900, 900];

/// Takes in a turn that the provider did not serve. Returns whether its standing changed.
pub(crate) fn strike(
    record: &mut ProviderRecord,
    failure: &Failure,
    reset: Option<Timestamp>,
    now: Timestamp,
) -> bool {
    let reason = match failure.category {
        Category::RateLimited => PauseReason::RateLimited,
        Category::Auth => PauseReason::Auth,
        _ => PauseReason::Unavailable,
    };
    // Turns that ran side by side meet the same trouble, and count once.
    let known = record.state == ProviderState::Disabled
        || record.state == ProviderState::Parked && reason != PauseReason::Auth;
    if known {
        return false;
    }
    let backoff = BACKOFF.get(record.strikes as usize);
    record.strikes += 1;
    record.until = match (reason, reset.filter(|reset| *reset > now)) {
        (PauseReason::Auth, _) => None,
        (_, Some(reset)) => Some(reset.min(now + LONGEST_WAIT)),
        (PauseReason::RateLimited, None) => backoff.or(BACKOFF.last()).map(|it| after(now, *it)),
        (_, None) => backoff.map(|it| after(now, *it)),
    };
    record.state = record.until.map_or(ProviderState::Disabled, |_| ProviderState::Parked);
    record.reason = Some(reason);
    record.message.clone_from(&failure.message);
    true
}

fn after(now: Timestamp, seconds: i64) -> Timestamp {
    now + SignedDuration::from_secs(seconds)
}

/// Lets the provider be tried again.
pub(crate) fn release(record: &mut ProviderRecord) {
    record.state = ProviderState::Available;
    record.until = None;
    record.reason = None;
    record.message.clear();
}

/// Counts a turn's cost toward the day's.
pub(crate) fn spend(record: &mut ProviderRecord, cost: f64, now: &ZonedDateTime) {
    if record.day.replace(now.date()) != Some(now.date()) {
        record.spent_today = 0.0;
    }
    record.spent_today += cost;
}

/// Parks a provider until midnight if it has spent `budget` today. Returns whether it did.
pub(crate) fn enforce_daily_budget(
    record: &mut ProviderRecord,
    budget: f64,
    now: &ZonedDateTime,
) -> bool {
    let spent = record.state == ProviderState::Available
        && record.day == Some(now.date())
        && record.spent_today >= budget;
    if spent {
        record.state = ProviderState::Parked;
        record.until =
            now.tomorrow().and_then(|it| it.start_of_day()).ok().map(|it| it.timestamp());
        record.reason = Some(PauseReason::Budget);
        record.message = format!("its daily_budget_usd of ${budget:.2} is spent");
    }
    spent
}

/// The first of `candidates` that can be given work. Failing that, the one that can soonest, else
/// the first; `None` if there are no candidates.
pub(crate) fn best<'a>(
    candidates: impl Iterator<Item = &'a ProviderRecord>,
) -> Option<&'a ProviderRecord> {
    candidates.min_by_key(|record| (record.state, record.until))
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Timestamp = Timestamp::constant(1_000_000, 0);

    fn wait(record: &mut ProviderRecord, category: Category, reset: Option<i64>) -> Option<i64> {
        release(record);
        assert!(strike(record, &Failure::new(category, ""), reset.map(|it| after(NOW, it)), NOW));
        record.until.map(|until| until.duration_since(NOW).as_secs())
    }

    #[test]
    fn a_stated_reset_is_kept_to_within_the_cap() {
        let record = &mut ProviderRecord::default();
        assert_eq!(wait(record, Category::RateLimited, Some(3600)), Some(3600));
        assert_eq!(wait(record, Category::RateLimited, Some(400_000)), Some(6 * 3600));
        assert_eq!(wait(record, Category::RateLimited, Some(-5)), Some(30), "it has passed");
    }

    #[test]
    fn an_outage_is_given_up_but_a_limit_is_not() {
        for (category, last) in [(Category::Unavailable, None), (Category::RateLimited, Some(900))]
        {
            let record = &mut ProviderRecord::default();
            let waits: Vec<_> = (0..8).map(|_| wait(record, category, None)).collect();
            assert_eq!(waits[..7], BACKOFF.map(Some));
            assert_eq!(waits[7], last);
        }
    }

    #[test]
    fn turns_that_fail_together_count_once() {
        let record = &mut ProviderRecord::default();
        wait(record, Category::Unavailable, None);
        assert!(!strike(record, &Failure::new(Category::Unavailable, ""), None, NOW));
        assert_eq!(record.strikes, 1);
    }

    #[test]
    fn a_daily_budget_starts_again_at_midnight() {
        let (record, now) =
            (&mut ProviderRecord::default(), NOW.to_zoned_datetime(jiff::tz::TimeZone::UTC));
        spend(record, 2.0, &now);
        assert!(enforce_daily_budget(record, 2.0, &now));
        let midnight = record.until.unwrap().to_zoned_datetime(jiff::tz::TimeZone::UTC);
        release(record);
        assert!(!enforce_daily_budget(record, 2.0, &midnight));
    }
}
