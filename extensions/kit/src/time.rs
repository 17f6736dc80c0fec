//! Durations and instants as people write and read them.

use std::fmt;

use jiff::{Span, SpanRelativeTo, Timestamp, Unit};
use serde::de::{Deserialize, Deserializer, Error};
use serde_json::Value;

use crate::types::Instant;

/// A length of time: `"90s"`, `"1h 30m"`, or a number of seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Millis(pub u64);

impl Millis {
    /// Keeps every sum of an instant and a duration far from overflow.
    const LONGEST: Self = Self::hours(24 * 366 * 10);

    /// That many seconds, as milliseconds.
    pub const fn seconds(count: u64) -> Self {
        Self(count * 1000)
    }

    /// That many minutes, as milliseconds.
    pub const fn minutes(count: u64) -> Self {
        Self::seconds(count * 60)
    }

    /// That many hours, as milliseconds.
    pub const fn hours(count: u64) -> Self {
        Self::minutes(count * 60)
    }

    /// Reads a number of seconds, or text such as `"15m"`. It must be from zero to ten years.
    pub fn from_json(value: &Value) -> Result<Self, String> {
        let seconds = match value {
            Value::String(text) => seconds_in(text.trim()),
            other => other.as_f64(),
        };
        match seconds.map(|seconds| seconds * 1000.0) {
            Some(ms) if ms > Self::LONGEST.0 as f64 => Err(format!("{value} is over ten years")),
            Some(ms) if ms >= 0.0 => Ok(Self(ms.round() as u64)),
            _ => Err(format!(
                "{value} is not a duration; give a positive number of seconds, or text such as \"15m\""
            )),
        }
    }
}

fn seconds_in(text: &str) -> Option<f64> {
    text.parse().ok().or_else(|| {
        let span: Span = text.parse().ok()?;
        span.total((Unit::Second, SpanRelativeTo::days_are_24_hours()))
            .ok()
    })
}

impl<'de> Deserialize<'de> for Millis {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_json(&Value::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

/// The two largest units: `0.4s`, `45s`, `3m20s`, `2h`.
impl fmt::Display for Millis {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let seconds = self.0 / 1000;
        match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
            (0, 0, 0..10) => write!(f, "{}s", (self.0 / 100) as f64 / 10.0),
            (0, 0, s) => write!(f, "{s}s"),
            (0, m, 0) => write!(f, "{m}m"),
            (0, m, s) => write!(f, "{m}m{s}s"),
            (h, 0, _) => write!(f, "{h}h"),
            (h, m, _) => write!(f, "{h}h{m}m"),
        }
    }
}

/// The instant as jiff's type. One beyond jiff's range becomes its latest time.
pub fn timestamp(at: Instant) -> Timestamp {
    Timestamp::from_millisecond(at as i64).unwrap_or(Timestamp::MAX)
}

/// Times before 1970 become 1970: they are all simply past.
pub fn instant(at: Timestamp) -> Instant {
    at.as_millisecond().max(0) as u64
}

/// RFC 3339 in UTC, to the second.
pub fn iso(at: Instant) -> String {
    format!("{:.0}", timestamp(at))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_spelling_of_a_minute_is_the_same() {
        for value in [
            json!(60),
            json!(60.0),
            json!("60"),
            json!(" 60.0 "),
            json!("60s"),
            json!("1m"),
            json!("1 minute"),
        ] {
            assert_eq!(Millis::from_json(&value), Ok(Millis::minutes(1)), "{value}");
        }
        assert_eq!(Millis::from_json(&json!("1d")), Ok(Millis::hours(24)));
    }

    #[test]
    fn what_is_not_a_duration_is_refused() {
        for value in [
            json!(-1),
            json!("-5m"),
            json!("soon"),
            json!("NaN"),
            json!("inf"),
            json!(true),
            json!(1e21),
        ] {
            assert!(Millis::from_json(&value).is_err(), "{value}");
        }
    }

    #[test]
    fn durations_show_their_two_largest_units() {
        let shown = [400, 45_000, 200_000, 7_200_000, 7_321_000].map(|ms| Millis(ms).to_string());
        assert_eq!(shown, ["0.4s", "45s", "3m20s", "2h", "2h2m"]);
    }
}
