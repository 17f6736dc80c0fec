//! Which part of the transcripts a report is about.

use jiff::Timestamp;

#[derive(Default)]
pub struct Scope {
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// The start of an id. That conversation is given turn by turn, with its lanes.
    pub conversation: Option<String>,
}

impl Scope {
    pub fn covers(&self, at: Timestamp) -> bool {
        self.since.is_none_or(|since| at >= since) && self.until.is_none_or(|until| at < until)
    }
}
