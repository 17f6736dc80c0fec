//! Requests over time, in a bounded number of bars of a round length.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use crate::amounts::Count;
use crate::cause::Cause;
use crate::ledger::Entry;

const MAX_BARS: i64 = 72;
const MINUTE: i64 = 60;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;
#[rustfmt::skip]
const STEPS_S: [i64; 19] = [
    1, 2, 5, 10, 15, 30,
    MINUTE, 2 * MINUTE, 5 * MINUTE, 10 * MINUTE, 15 * MINUTE, 30 * MINUTE,
    HOUR, 2 * HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 2 * DAY,
];

#[derive(Serialize)]
pub struct Timeline {
    start_s: i64,
    step_s: i64,
    bars: i64,
    #[serde(serialize_with = "as_rows")]
    cells: BTreeMap<(u8, Cause), Count>,
}

impl Timeline {
    pub fn spanning(first: Timestamp, last: Timestamp) -> Self {
        let first = first.as_second();
        let last = last.as_second();
        let bars = |step: i64| last.div_euclid(step) - first.div_euclid(step) + 1;
        let weeks = std::iter::successors(Some(7 * DAY), |step| Some(step * 2));
        let mut steps = STEPS_S.into_iter().chain(weeks);
        let step_s = steps
            .find(|&step| bars(step) <= MAX_BARS)
            .expect("the steps grow without end");
        Self {
            start_s: first - first.rem_euclid(step_s),
            step_s,
            bars: bars(step_s),
            cells: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, entry: &Entry) {
        let bar = (entry.at.as_second() - self.start_s) / self.step_s;
        *self.cells.entry((bar as u8, entry.cause)).or_default() +=
            Count::one(entry.spent.input_tokens);
    }
}

/// `[bar, cause, requests, input tokens]`, which keeps a page of thousands of timelines small.
fn as_rows<S: Serializer>(cells: &BTreeMap<(u8, Cause), Count>, to: S) -> Result<S::Ok, S::Error> {
    let rows = cells.iter();
    to.collect_seq(rows.map(|(&(bar, cause), n)| (bar, cause as u8, n.requests, n.input_tokens)))
}
