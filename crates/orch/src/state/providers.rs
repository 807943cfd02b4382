//! Each provider's health, which all plans share: available, parked until some time, or disabled.

use std::collections::{BTreeMap, BTreeSet};

use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use ralph_model::{Category, Failure, PauseReason, ProviderRecord, ProviderState};

/// A stated reset may be wrong, or the limit may lift early, so no wait is longer than this.
const MAX_PARK: SignedDuration = SignedDuration::from_hours(6);
/// Seconds between tries where no reset is stated. After the last, an outage disables the provider.
const BACKOFF: [i64; 7] = [2, 8, 30, 120, 480, 900, 900];

pub(super) struct Providers {
    records: BTreeMap<String, ProviderRecord>,
    /// The names of those that have changed since the last write.
    changed: BTreeSet<String>,
}

impl Providers {
    pub(super) fn new(records: Vec<ProviderRecord>, now: Timestamp) -> Self {
        let mut records: BTreeMap<_, _> =
            records.into_iter().map(|it| (it.name.clone(), it)).collect();
        for record in records.values_mut() {
            // A park that begins in the future means that the clock was set back with no engine
            // running. It then lasts its own length from now, and no longer.
            if let Some(since) = record.since.filter(|since| *since > now) {
                shift(record, now.duration_since(since));
            }
        }
        Self { records, changed: BTreeSet::new() }
    }

    pub(super) fn get(&self, name: &str) -> ProviderRecord {
        self.records.get(name).cloned().unwrap_or_else(|| available(name))
    }

    /// The provider's record, which will be written.
    pub(super) fn get_mut(&mut self, name: &str) -> &mut ProviderRecord {
        self.changed.insert(name.to_owned());
        self.records.entry(name.to_owned()).or_insert_with(|| available(name))
    }

    /// When the next park ends.
    pub(super) fn next_release(&self) -> Option<Timestamp> {
        self.records.values().filter_map(|record| record.until).min()
    }

    pub(super) fn release_due(&mut self, now: Timestamp) {
        for record in self.records.values_mut().filter(|it| it.until.is_some_and(|at| at <= now)) {
            release(record);
            self.changed.insert(record.name.clone());
        }
    }

    /// Follows a step of the wall clock, so that each park keeps its length.
    pub(super) fn shift_times(&mut self, step: SignedDuration) {
        for record in self.records.values_mut().filter(|it| it.until.is_some()) {
            shift(record, step);
            self.changed.insert(record.name.clone());
        }
    }

    pub(super) fn take_changed(&mut self) -> Vec<ProviderRecord> {
        std::mem::take(&mut self.changed).iter().map(|name| self.get(name)).collect()
    }
}

fn available(name: &str) -> ProviderRecord {
    ProviderRecord { name: name.to_owned(), ..ProviderRecord::default() }
}

fn shift(record: &mut ProviderRecord, step: SignedDuration) {
    for time in [&mut record.since, &mut record.until].into_iter().flatten() {
        *time = time.checked_add(step).unwrap_or(*time);
    }
}

/// Records a turn that the provider did not serve. Returns whether that changed its state.
pub(super) fn record_failure(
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
    // Parallel turns all meet the same outage, which counts once.
    let known = record.state == ProviderState::Disabled
        || record.state == ProviderState::Parked && reason != PauseReason::Auth;
    if known {
        return false;
    }
    let backoff = BACKOFF.get(record.strikes as usize);
    record.strikes += 1;
    record.until = match (reason, reset.filter(|reset| *reset > now)) {
        (PauseReason::Auth, _) => None,
        (_, Some(reset)) => Some(reset.min(now + MAX_PARK)),
        (PauseReason::RateLimited, None) => backoff.or(BACKOFF.last()).map(|it| after(now, *it)),
        (_, None) => backoff.map(|it| after(now, *it)),
    };
    record.state = record.until.map_or(ProviderState::Disabled, |_| ProviderState::Parked);
    record.since = Some(now);
    record.reason = Some(reason);
    record.message.clone_from(&failure.message);
    true
}

fn after(now: Timestamp, seconds: i64) -> Timestamp {
    now + SignedDuration::from_secs(seconds)
}

/// Lets the provider be tried again.
pub(super) fn release(record: &mut ProviderRecord) {
    record.state = ProviderState::Available;
    record.until = None;
    record.since = None;
    record.reason = None;
    record.message.clear();
}

/// Counts a turn's cost toward the day's.
pub(super) fn spend(record: &mut ProviderRecord, cost: f64, today: Date) {
    if record.day.replace(today) != Some(today) {
        record.spent_today = 0.0;
    }
    record.spent_today += cost;
}

/// Parks a provider until midnight if it has spent `budget` today. Returns whether it did.
pub(super) fn enforce_daily_budget(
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
        record.since = Some(now.timestamp());
        record.reason = Some(PauseReason::Budget);
        record.message = format!("its daily_budget_usd of ${budget:.2} is spent");
    }
    spent
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Timestamp = Timestamp::constant(1_000_000, 0);

    fn wait(record: &mut ProviderRecord, category: Category, reset: Option<i64>) -> Option<i64> {
        release(record);
        assert!(record_failure(
            record,
            &Failure::new(category, ""),
            reset.map(|it| after(NOW, it)),
            NOW
        ));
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
        assert!(!record_failure(record, &Failure::new(Category::Unavailable, ""), None, NOW));
        assert_eq!(record.strikes, 1);
    }

    #[test]
    fn a_daily_budget_starts_again_at_midnight() {
        let (record, now) =
            (&mut ProviderRecord::default(), NOW.to_zoned_datetime(jiff::tz::TimeZone::UTC));
        spend(record, 2.0, now.date());
        assert!(enforce_daily_budget(record, 2.0, &now));
        let midnight = record.until.unwrap().to_zoned_datetime(jiff::tz::TimeZone::UTC);
        release(record);
        assert!(!enforce_daily_budget(record, 2.0, &midnight));
    }
}
