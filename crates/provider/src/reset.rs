//! Parsing the time at which a usage limit resets from an error message.

use std::sync::LazyLock;

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use regex::{Captures, Regex};

use crate::fault::pattern;

/// A limit may outlast its stated reset, so a time of day this recent means today, not tomorrow.
const JUST_PASSED: SignedDuration = SignedDuration::from_hours(2);

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

const LEAD: &str = "(?:resets?|try again|retry|available again|until)";
const AMOUNT: &str = r"([0-9]+(?:\.[0-9]+)?) ?(ms|milli[a-z]*|d(?:ays?)?|h(?:ou)?r?s?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)";

static EPOCH: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:\||resets?_?at[":= ]+)([0-9]{10})(?:[0-9]{3})?(?:$|[^0-9])"#));
static INSTANT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!("{LEAD} (?:at |on )?([0-9-]{{10}}[T ][0-9:.]+(?:Z|[+-][0-9:]+))"))
});
static WAIT: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!("{LEAD} (?:in|after) ((?:{AMOUNT}(?:,? (?:and )?)?)+)")));
static WAIT_PART: LazyLock<Regex> = LazyLock::new(|| pattern(AMOUNT));
static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
    let date =
        "(?<month>[a-z]{3})[a-z]* (?<day>[0-9]{1,2})(?:st|nd|rd|th)?,? (?:(?<year>[0-9]{4}),? )?";
    let time = "(?<hour>[0-9]{1,2})(?::(?<minute>[0-9]{2}))?(?: ?(?<half>[ap])m)?";
    pattern(&format!(
        r"{LEAD} (?:at |on )?(?:{date}(?:at )?)?{time}(?: \((?<zone>[^ ()]+)\)| (?<utc>UTC))?"
    ))
});

/// Whether `notice` says how long to wait.
pub(crate) fn has_wait(notice: &str) -> bool {
    WAIT.is_match(notice)
}

/// The time that `notice` names, which may have passed.
pub(crate) fn read(notice: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    if let Some(found) = EPOCH.captures(notice) {
        return Timestamp::from_second(found[1].parse().ok()?).ok();
    }
    if let Some(found) = INSTANT.captures(notice) {
        return found[1].parse().ok();
    }
    if let Some(found) = WAIT.captures(notice) {
        return now.timestamp().checked_add(wait(&found[1])?).ok();
    }
    CLOCK.captures_iter(notice).find_map(|found| clock_time(&found, now))
}

fn wait(amounts: &str) -> Option<SignedDuration> {
    let mut seconds = 0.0;
    for part in WAIT_PART.captures_iter(amounts) {
        let unit = match part[2].to_ascii_lowercase().as_bytes() {
            b"ms" | [b'm', b'i', b'l', ..] => 0.001,
            [b'd', ..] => 86_400.0,
            [b'h', ..] => 3_600.0,
            [b'm', ..] => 60.0,
            _ => 1.0,
        };
        seconds += part[1].parse::<f64>().ok()? * unit;
    }
    SignedDuration::try_from_secs_f64(seconds.ceil()).ok()
}

fn clock_time(found: &Captures<'_>, now: &ZonedDateTime) -> Option<Timestamp> {
    let zone = match (found.name("zone"), found.name("utc")) {
        (Some(name), _) => TimeZone::get(name.as_str()).ok()?,
        (None, Some(_)) => TimeZone::UTC,
        (None, None) => now.time_zone().clone(),
    };
    let time = time_of_day(found)?;
    let today = now.timestamp().to_zoned_datetime(zone.clone()).date();
    let on =
        |date: Date| Some(date.to_datetime(time).to_zoned_datetime(zone.clone()).ok()?.timestamp());
    let from_now = |time: &Timestamp| time.duration_since(now.timestamp());

    let Some(month) = found.name("month") else {
        let days = [today.yesterday().ok()?, today, today.tomorrow().ok()?];
        return days.into_iter().filter_map(on).find(|time| from_now(time) > -JUST_PASSED);
    };
    let (month, _) = (1..).zip(MONTHS).find(|(_, it)| it.eq_ignore_ascii_case(month.as_str()))?;
    let day = found["day"].parse().ok()?;
    let in_year = |year| on(Date::new(year, month, day).ok()?);
    match found.name("year") {
        Some(year) => in_year(year.as_str().parse().ok()?),
        None => (today.year() - 1..=today.year() + 1)
            .filter_map(in_year)
            .min_by_key(|time| from_now(time).abs()),
    }
}

fn time_of_day(found: &Captures<'_>) -> Option<Time> {
    let hour: i8 = found["hour"].parse().ok()?;
    let minute = found.name("minute").and_then(|it| it.as_str().parse().ok());
    let hour = match found.name("half").map(|it| it.as_str()) {
        Some(_) if hour > 12 => return None,
        Some("p" | "P") => hour % 12 + 12,
        Some(_) => hour % 12,
        // A bare number, as in "retry 2 of 5", is no time.
        None => minute.map(|_| hour)?,
    };
    Time::new(hour, minute.unwrap_or(0), 0, 0).ok()
}
