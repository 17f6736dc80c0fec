//! `[loop-wait]` in config.toml.

use kit::settings::Configured;
use kit::time::Millis;
use serde::Deserialize;

pub static SETTINGS: Configured<Settings> = Configured::empty();

#[derive(Deserialize)]
#[serde(default)]
pub struct Settings {
    pub watch_deadline: Millis,
    pub process_deadline: Millis,
    pub retry_interval: Millis,
    pub tail_lines: usize,
    /// The least time between two wakes from one `wake_on`. It doubles while matches keep coming.
    pub wake_on_gap: Millis,
    pub wake_on_max_gap: Millis,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            watch_deadline: Millis::hours(2),
            process_deadline: Millis::minutes(15),
            retry_interval: Millis::seconds(30),
            tail_lines: 40,
            wake_on_gap: Millis::seconds(30),
            wake_on_max_gap: Millis::minutes(30),
        }
    }
}
