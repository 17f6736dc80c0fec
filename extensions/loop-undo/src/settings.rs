//! The `[loop-undo]` table.

use kit::time::Millis;
use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
#[serde(default)]
pub struct Settings {
    pub when: When,
    /// How long a call waits for its point.
    pub wait: Millis,
    pub keep_days: Days,
    pub max_file_mb: Megabytes,
    pub max_total_mb: Megabytes,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum When {
    Always,
    Loop,
    Never,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            when: When::Always,
            wait: Millis::seconds(50),
            keep_days: Days(7),
            max_file_mb: Megabytes(64),
            max_total_mb: Megabytes(2048),
        }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub struct Days(pub u32);

#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub struct Megabytes(pub u32);

impl TryFrom<Value> for Days {
    type Error = String;

    fn try_from(given: Value) -> Result<Self, String> {
        let of_duration = || Millis::from_json(&given).ok().filter(|_| given.is_string());
        let days = whole(&given).or_else(|| Some(of_duration()?.0.div_ceil(Millis::hours(24).0)));
        above_zero(&given, days, "days, such as 30").map(Self)
    }
}

impl TryFrom<Value> for Megabytes {
    type Error = String;

    fn try_from(given: Value) -> Result<Self, String> {
        above_zero(&given, whole(&given), "megabytes, such as 500").map(Self)
    }
}

fn whole(given: &Value) -> Option<u64> {
    given
        .as_u64()
        .or_else(|| given.as_str()?.trim().parse().ok())
}

/// Zero could mean no limit, or no points.
fn above_zero(given: &Value, number: Option<u64>, wanted: &str) -> Result<u32, String> {
    let number = number.and_then(|it| u32::try_from(it).ok());
    number.filter(|it| *it > 0).ok_or(format!(
        "{given} is no number of {wanted}. For no points at all, set `when = \"never\"`"
    ))
}
