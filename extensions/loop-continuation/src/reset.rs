//! When a usage limit ends, by the words of its error.

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use kit::time::{Millis, instant, timestamp};
use kit::types::Instant;
use regex_lite::{Captures, Regex};

const MONTHS: [&str; 12] = [
    "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
];
/// A reset that is this little in the past is late, and not tomorrow's.
const LATE: Millis = Millis::hours(1);

/// `text` is in lower case. A time with no zone is in `local`.
pub fn time_in(text: &str, now: Instant, local: impl FnOnce() -> String) -> Option<Instant> {
    let find = |pattern| {
        Regex::new(pattern)
            .expect("the pattern is valid")
            .captures(text)
    };
    let number = |found: &Captures, name| found.name(name)?.as_str().parse::<u64>().ok();
    if let Some(found) = find(r#"(?:resets_?at\\?"?: ?|limit reached\|)(?<seconds>\d{10})\b"#) {
        return Some(number(&found, "seconds")? * 1000);
    }
    if let Some(found) = find(r#"resets_in_seconds\\?"?: ?(?<seconds>\d{1,8})\b"#) {
        return Some(now + number(&found, "seconds")? * 1000);
    }
    let found = find(
        r"(?:resets?|try again)(?: at| on)? (?:(?<month>[a-z]{3})[a-z]* (?<day>\d\d?)[a-z]*,?(?: (?<year>\d{4}),?)?(?: at)? )?(?<hour>\d\d?)(?::(?<minute>\d\d)(?: ?(?<half>[ap])m)?| ?(?<short>[ap])m)(?: \(?(?<zone>utc|[a-z_]+/[a-z_/+-]+))?",
    )?;
    let hour = match found.name("half").or(found.name("short")) {
        Some(half) => number(&found, "hour")? % 12 + if half.as_str() == "p" { 12 } else { 0 },
        None => number(&found, "hour")?,
    };
    let minute = number(&found, "minute").unwrap_or(0);
    let time = Time::new(hour as i8, minute as i8, 0, 0).ok()?;
    let named_zone = found.name("zone").map(|zone| zone.as_str().into());
    let zone = TimeZone::get(&named_zone.unwrap_or_else(local)).ok()?;
    let today = timestamp(now).to_zoned_datetime(zone.clone()).date();
    let days = match found.name("month") {
        Some(month) => {
            let month = MONTHS.iter().position(|name| *name == month.as_str())? as i8 + 1;
            let day = number(&found, "day")? as i8;
            let named = number(&found, "year").map(|year| [year as i16; 2]);
            named
                .unwrap_or([today.year(), today.year() + 1])
                .map(|year| Date::new(year, month, day).ok())
        }
        None => [Some(today), today.tomorrow().ok()],
    };
    let at = |day: Date| {
        let zoned = day.to_datetime(time).to_zoned_datetime(zone.clone());
        Some(instant(zoned.ok()?.timestamp()))
    };
    days.into_iter()
        .flatten()
        .filter_map(at)
        .find(|at| at + LATE.0 > now)
}

#[test]
fn each_wording_of_a_reset_is_read() {
    // 2027-01-05T14:30:00Z
    let read = |text: &str| {
        time_in(&text.to_lowercase(), 1_799_159_400_000, || {
            "Europe/Berlin".into()
        })
        .map(kit::time::iso)
    };
    for (text, at) in [
        (
            "You've hit your limit · resets 3pm (UTC)",
            "2027-01-05T15:00:00Z",
        ),
        (
            "5-hour limit reached ∙ resets 3am (UTC)",
            "2027-01-06T03:00:00Z",
        ),
        (
            "Your limit will reset at 12:30am (America/New_York).",
            "2027-01-06T05:30:00Z",
        ),
        (
            "Weekly limit reached · resets Jan 8, 9am (UTC)",
            "2027-01-08T09:00:00Z",
        ),
        (
            "You've hit your usage limit. Try again at 5:45 PM.",
            "2027-01-05T16:45:00Z",
        ),
        (
            "or try again at Jan 7th, 2027 3:45 PM.",
            "2027-01-07T14:45:00Z",
        ),
        ("resets 14:00 UTC", "2027-01-05T14:00:00Z"),
        ("usage limit reached|1799161200", "2027-01-05T15:00:00Z"),
        (
            r#"{"type":"usage_limit_reached","resets_at":1799161200}"#,
            "2027-01-05T15:00:00Z",
        ),
        (r#"{"resets_in_seconds": 60}"#, "2027-01-05T14:31:00Z"),
    ] {
        assert_eq!(read(text).as_deref(), Some(at), "{text}");
    }
    for text in [
        "usage limit",
        "try again 3 times",
        "resets 99:00",
        "resets 3pm (Mars/Olympus)",
    ] {
        assert_eq!(read(text), None, "{text}");
    }
}
