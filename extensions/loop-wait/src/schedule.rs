//! Turns what a model says about time into instants.

use croner::parser::{CronParser, FixedTimeRule};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use kit::time::{instant, timestamp};
use kit::types::Instant;

pub fn zone(name: &str) -> Result<TimeZone, String> {
    // `TZ` may hold a rule such as `CET-1CEST,M3.5.0,M10.5.0/3`.
    let found = TimeZone::get(name).or_else(|_| TimeZone::posix(name));
    found.map_err(|_| format!("`timezone`: there is no zone {name:?}. Give an IANA name, such as \"Europe/London\" or \"UTC\"."))
}

/// A time with no offset is read in `zone`.
pub fn time(text: &str, zone: &TimeZone) -> Result<Instant, String> {
    let text = text
        .strip_suffix(" UTC")
        .map_or(text.into(), |time| format!("{time}Z"));
    let zoned = || {
        text.parse::<ZonedDateTime>()
            .or_else(|_| text.parse::<DateTime>()?.to_zoned_datetime(zone.clone()))
    };
    let at = text
        .parse::<Timestamp>()
        .or_else(|_| zoned().map(|zoned| zoned.timestamp()));
    at.map(instant).map_err(|_| format!("`at`: {text:?} is not an ISO 8601 time such as \"2030-01-31T09:00:00Z\". For a delay, give `after_s`."))
}

/// The first tick after `after`. Across a change of clocks, a job at a fixed hour runs once.
pub fn next_tick(expression: &str, zone: &TimeZone, after: Instant) -> Result<Instant, String> {
    // As in Vixie cron, a day must match both fields if either begins with `*`.
    let mut days = expression.split_whitespace().rev().step_by(2).take(2);
    let parser = CronParser::builder()
        .dom_and_dow(days.any(|field| field.starts_with('*')))
        .sloppy_ranges(true)
        .fixed_time_rule(FixedTimeRule::NoWildcard)
        .build();
    let cron = parser.parse(expression).map_err(|error| {
        format!("`cron`: {error} Give minute, hour, day, month and weekday, such as \"*/15 9-17 * * MON-FRI\".")
    })?;
    let next = cron.find_next_occurrence(
        &timestamp(after - after % 1000).to_zoned_datetime(zone.clone()),
        false,
    );
    next.map(|next| instant(next.timestamp()))
        .map_err(|_| format!("`cron`: {expression:?} names a time that never comes."))
}

#[cfg(test)]
mod tests {
    use kit::time::iso;

    use super::*;

    fn ticks(expression: &str, zone_name: &str, from: &str, count: usize) -> Vec<String> {
        let zone = zone(zone_name).unwrap();
        let next = |after: &Instant| next_tick(expression, &zone, *after).ok();
        std::iter::successors(time(from, &zone).ok(), next)
            .skip(1)
            .take(count)
            .map(iso)
            .collect()
    }

    #[test]
    fn sunday_is_zero_seven_or_its_name() {
        for day in ["0", "7", "SUN", "sun"] {
            assert_eq!(
                ticks(&format!("30 9 * * {day}"), "UTC", "2030-01-01T00:00Z", 1),
                ["2030-01-06T09:30:00Z"]
            );
        }
    }

    #[test]
    fn a_day_field_that_begins_with_a_star_must_match_as_well() {
        let days = |expression| ticks(expression, "UTC", "2030-01-01T12:00Z", 2);
        let odd_mondays = ["2030-01-07T09:00:00Z", "2030-01-21T09:00:00Z"];
        assert_eq!(days("0 9 */2 * MON"), odd_mondays);
        let either = ["2030-01-03T09:00:00Z", "2030-01-07T09:00:00Z"];
        assert_eq!(days("0 9 3 * MON"), either);
    }

    #[test]
    fn a_sixth_field_comes_first_and_is_seconds() {
        assert_eq!(
            ticks("*/20 * * * * *", "UTC", "2030-01-01T00:00:00.5Z", 2),
            ["2030-01-01T00:00:20Z", "2030-01-01T00:00:40Z"]
        );
    }

    #[test]
    fn a_daily_job_runs_once_on_the_days_the_clocks_change() {
        let skipped_hour = ticks("30 2 * * *", "America/New_York", "2030-03-09T12:00", 2);
        assert_eq!(
            skipped_hour,
            ["2030-03-10T07:00:00Z", "2030-03-11T06:30:00Z"]
        );
        let repeated_hour = ticks("30 1 * * *", "America/New_York", "2030-11-02T12:00", 2);
        assert_eq!(
            repeated_hour,
            ["2030-11-03T05:30:00Z", "2030-11-04T06:30:00Z"]
        );
    }

    #[test]
    fn impossible_and_malformed_schedules_say_why() {
        assert!(
            next_tick("0 0 30 2 *", &TimeZone::UTC, 0)
                .unwrap_err()
                .contains("never comes")
        );
        assert!(
            next_tick("every day", &TimeZone::UTC, 0)
                .unwrap_err()
                .contains("minute, hour")
        );
    }

    #[test]
    fn times_are_read_as_people_write_them() {
        let berlin = zone("europe/berlin").unwrap();
        for text in [
            "2030-01-31T09:00Z",
            "2030-01-31T09:00:00.000Z",
            "2030-01-31 09:00 UTC",
            "2030-01-31T04:00:00-05:00",
            "2030-01-31 10:00",
            "2030-01-31T18:00[Asia/Tokyo]",
        ] {
            assert_eq!(
                time(text, &berlin).map(iso),
                Ok("2030-01-31T09:00:00Z".into()),
                "{text}"
            );
        }
        assert!(time("tomorrow", &berlin).is_err());
    }
}
