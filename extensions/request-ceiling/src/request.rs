//! The request in flight.

use kit::saved;
use kit::types::Instant;
use serde::{Deserialize, Serialize};

/// Names both the saved request and its timer.
pub const KEY: &str = "request";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    pub started: Instant,
    pub first_output: Option<Instant>,
    pub last_output: Option<Instant>,
}

impl Request {
    pub fn load() -> Option<Self> {
        saved::load(KEY)
    }

    pub fn silent_since(&self) -> Instant {
        self.last_output.unwrap_or(self.started)
    }
}
