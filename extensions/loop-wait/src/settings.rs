//! `[loop-wait]` in config.toml.

use std::collections::BTreeMap;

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
    pub hold: HoldSettings,
    /// The starts of the commands that take each lock.
    pub locks: BTreeMap<String, Vec<String>>,
}

#[derive(Deserialize)]
#[serde(default)]
pub struct HoldSettings {
    pub enabled: bool,
    first: Millis,
    pub max: Millis,
    /// The starts of commands that have no effects, on the user's word.
    pub checks: Vec<String>,
}

impl HoldSettings {
    /// How long a hold may last, after this many on the same wait have run out.
    pub fn cap(&self, earlier: u32) -> Millis {
        Millis(self.first.0 << earlier.min(20)).min(self.max)
    }
}

impl Default for HoldSettings {
    fn default() -> Self {
        Self {
            enabled: true,
            first: Millis::minutes(2),
            max: Millis::minutes(15),
            checks: Vec::new(),
        }
    }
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
            hold: HoldSettings::default(),
            locks: BTreeMap::new(),
        }
    }
}
