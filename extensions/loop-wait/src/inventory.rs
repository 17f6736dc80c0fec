//! What is armed, for the model and for the person.

use jiff::tz::TimeZone;
use kit::pending::{self, Item, Kind};
use kit::text::{listed, noun};
use kit::time::{Millis, timestamp};
use kit::types::{Context, Message};
use kit::{machine, outbox};
use serde_json::json;

use crate::{JOB_TIMER, schedule};

/// The key under which a lane keeps what it was asked to do.
pub const TASK: &str = "task";
const MOST_WATCHERS: u32 = 500;
const MOST_TIMERS: u32 = 5_000;
const LISTED_PER_KIND: u32 = 25;

pub fn ensure_room(kind: Kind) -> Result<(), String> {
    let most = if kind == Kind::Timer {
        MOST_TIMERS
    } else {
        MOST_WATCHERS
    };
    match pending::count(kind) < most {
        true => Ok(()),
        false => Err(format!(
            "{most} {}s are pending, which is the limit. Wait for some, or cancel some.",
            noun(kind)
        )),
    }
}

pub fn listing() -> String {
    lines(Vec::new()).map_or("Nothing is armed.".into(), |lines| {
        format!("Still armed:\n{lines}")
    })
}

/// A summary can lose the ids, and with them the knowledge that a wake is coming. `jobs` has a line for each of the harness's own.
pub fn remind(jobs: Vec<String>) {
    if let Some(lines) = lines(jobs) {
        let text =
            format!("These are still armed, and will wake you. Do not start them again.\n{lines}");
        outbox::advise(&Message::new("loop-armed", text, json!({})));
    }
}

pub fn summary(cx: &Context) -> Option<String> {
    let others = [Kind::Process, Kind::Wake].map(|kind| (kind, pending::count(kind)));
    let counted = [(Kind::Lane, lanes())]
        .into_iter()
        .chain(others)
        .filter_map(|(kind, count)| match count {
            0 => None,
            1 => Some(format!("1 {}", noun(kind))),
            count => Some(format!("{count} {}s", noun(kind))),
        });
    let timers = pending::items(Kind::Timer, LISTED_PER_KIND);
    let (waits, timers): (Vec<_>, Vec<_>) = timers.into_iter().partition(is_for_a_wait);
    let waits = waits.into_iter().map(|timer| match timer.key.as_str() {
        kit::HOLD | kit::PACE => timer.label,
        key => format!("waiting for {key} ({})", timer.label),
    });
    let next_wake = timers.first().and_then(|timer| timer.due).map(|due| {
        // A time of day stays true, where a countdown would need redrawing.
        let zone = schedule::zone(&machine::time_zone()).unwrap_or(TimeZone::UTC);
        let format = if due < cx.now + Millis::hours(20).0 {
            "%H:%M:%S"
        } else {
            "%b %-d %H:%M"
        };
        format!(
            "next wake {}",
            timestamp(due).to_zoned_datetime(zone).strftime(format)
        )
    });
    let parts: Vec<_> = kit::state::get(TASK)
        .into_iter()
        .chain(waits)
        .chain(counted)
        .chain(next_wake)
        .collect();
    (!parts.is_empty()).then(|| parts.join(" · "))
}

/// It only limits a wait for something else.
fn is_for_a_wait(timer: &Item) -> bool {
    [kit::HOLD, kit::PACE].contains(&timer.key.as_str()) || timer.key.starts_with(JOB_TIMER)
}

fn lines(jobs: Vec<String>) -> Option<String> {
    let mut lines = Vec::new();
    for kind in [Kind::Process, Kind::Timer, Kind::Lane] {
        let mut items = pending::items(kind, LISTED_PER_KIND);
        // The model cannot cancel another component's timer or process.
        items.retain(|item| (item.mine || kind == Kind::Lane) && !is_for_a_wait(item));
        lines.extend(items.iter().map(listed));
        if let more @ 1.. = pending::count(kind).saturating_sub(LISTED_PER_KIND) {
            lines.push(format!("- and {more} more"));
        }
    }
    lines.extend(jobs);
    (!lines.is_empty()).then(|| lines.join("\n"))
}

fn lanes() -> u32 {
    let all = pending::items(Kind::Lane, 1_000);
    let members = all
        .iter()
        .filter(|lane| lane.label != kit::LANE_GROUP)
        .count();
    members.max(all.len().min(1)) as u32
}
