//! The wall clock, in milliseconds since 1970.

use jiff::Timestamp;

/// The time now.
pub fn now_ms() -> u64 {
    Timestamp::now().as_millisecond() as u64
}

/// A time past the calendar's end becomes its last moment.
pub fn timestamp(at_ms: u64) -> Timestamp {
    Timestamp::from_millisecond(at_ms as i64).unwrap_or(Timestamp::MAX)
}

/// As JSON output has it, such as `2027-01-05T14:30:00.000Z`.
pub fn iso(at_ms: u64) -> String {
    format!("{:.3}", timestamp(at_ms))
}
