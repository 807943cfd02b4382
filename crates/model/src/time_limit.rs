//! A length of time as people write it.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::{SignedDuration, Span, SpanRelativeTo};
use serde::{Deserialize, Serialize};

/// Far beyond any run, and small enough that adding it to a clock cannot overflow.
const LONGEST: Duration = Duration::from_secs(366 * 24 * 3600);

/// A positive length of time, written as `90s`, `10m` or `1h 30m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(try_from = "String", into = "String")]
pub struct TimeLimit(Duration);

impl TimeLimit {
    /// The limit as a standard duration.
    pub fn get(self) -> Duration {
        self.0
    }
}

impl From<Duration> for TimeLimit {
    fn from(duration: Duration) -> Self {
        Self(duration.clamp(Duration::from_millis(1), LONGEST))
    }
}

impl FromStr for TimeLimit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let duration = (text.trim().to_lowercase().parse::<Span>())
            .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
            .ok()
            .and_then(|signed| Duration::try_from(signed).ok());
        match duration {
            Some(duration) if !duration.is_zero() && duration <= LONGEST => Ok(Self(duration)),
            Some(_) => Err(format!("`{text}` must be above zero and at most 366 days")),
            None => Err(format!("`{text}` is no duration; write it like 90s, 10m or 1h 30m")),
        }
    }
}

impl TryFrom<String> for TimeLimit {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<TimeLimit> for String {
    fn from(limit: TimeLimit) -> Self {
        limit.to_string()
    }
}

impl fmt::Display for TimeLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", SignedDuration::try_from(self.0).unwrap_or(SignedDuration::MAX))
    }
}

#[cfg(test)]
mod tests {
    use super::TimeLimit;

    #[test]
    fn reads_what_people_write() {
        let read = |text: &str| text.parse::<TimeLimit>().map(|limit| limit.to_string());
        assert_eq!(read("90s").unwrap(), "1m 30s");
        assert_eq!(read("1H30M").unwrap(), "1h 30m");
        assert_eq!(read("2d").unwrap(), "48h");
        for wrong in ["", "10", "0s", "-1m", "soon", "9999d"] {
            assert!(read(wrong).is_err(), "{wrong}");
        }
    }
}
