//! The `[request-ceiling]` table.

use kit::time::Millis;
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(default)]
pub struct Settings {
    pub no_progress: Millis,
    pub total: Millis,
    pub follow_ups: u32,
    pub brake: BrakeSettings,
}

#[derive(Deserialize)]
#[serde(default)]
pub struct BrakeSettings {
    pub enabled: bool,
    /// How many idle requests draw the advice.
    pub after: u32,
    pub first_delay: Millis,
    pub max_delay: Millis,
    /// A wait shorter than this is no wait.
    pub instant: Millis,
    /// A pause this long between two requests ends a spin.
    pub slow: Millis,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            no_progress: Millis::minutes(15),
            total: Millis::minutes(75),
            follow_ups: 2,
            brake: BrakeSettings::default(),
        }
    }
}

impl Default for BrakeSettings {
    fn default() -> Self {
        Self {
            enabled: true,
            after: 8,
            first_delay: Millis::seconds(5),
            max_delay: Millis::minutes(19),
            instant: Millis::seconds(3),
            slow: Millis::minutes(1),
        }
    }
}

impl Settings {
    pub fn validate(&self) -> Result<(), String> {
        let positive = [
            ("no_progress", self.no_progress.0),
            ("brake.after", self.brake.after.into()),
            ("brake.first_delay", self.brake.first_delay.0),
            ("brake.max_delay", self.brake.max_delay.0),
            ("brake.slow", self.brake.slow.0),
        ];
        match positive.iter().find(|(_, value)| *value == 0) {
            Some((key, _)) => Err(format!(
                "`{key}`: must be more than zero; remove the key to get the default"
            )),
            None => Ok(()),
        }
    }
}
