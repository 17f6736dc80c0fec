//! What a build tells the entry while it handles an event.

use std::io::{self, Write};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::answer::Answer;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Report {
    /// The child may be silent for this much longer than usual.
    BusyMs(u64),
    Answer(Answer),
    Fault(String),
}

/// Tells the entry that a silence of this length is not a hang.
pub fn busy_for(span: Duration) {
    let span_ms = span.as_millis().try_into().unwrap_or(u64::MAX);
    report(Report::BusyMs(span_ms));
}

/// With the entry gone there is nobody to tell, so failures are dropped.
pub fn report(report: Report) {
    let line = serde_json::to_string(&report).expect("a report is JSON") + "\n";
    let _ = io::stdout().write_all(line.as_bytes());
}
