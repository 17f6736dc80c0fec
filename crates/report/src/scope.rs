//! Which part of the transcripts a report is about.

use jiff::Timestamp;

/// Which requests a report counts. The default is all of them.
#[derive(Default)]
pub struct Scope {
    /// Requests before this time are left out.
    pub since: Option<Timestamp>,
    /// Requests at or after this time are left out.
    pub until: Option<Timestamp>,
    /// The start of an id. That conversation is given turn by turn, with its lanes.
    pub conversation: Option<String>,
}

impl Scope {
    /// Whether a time is at or after `since`, and before `until`.
    pub fn covers(&self, at: Timestamp) -> bool {
        self.since.is_none_or(|since| at >= since) && self.until.is_none_or(|until| at < until)
    }
}
