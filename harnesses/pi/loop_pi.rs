//! Carries loop-pi's settings, `loopPi` in pi's settings.json, over to a first config.toml.

use std::collections::BTreeMap;

use anyhow::Result;
use host_shim::Home;
use serde_json::Value;
use sys::progress;

use super::settings;

/// Writes a setting's value in loop-pack's terms, or refuses one that loop-pi would have ignored.
type Convert = fn(&Value) -> Option<toml_edit::Value>;

/// loop-pi's key, the table that it goes in, and its name there. A later row wins, so a legacy alias
/// comes before its successor.
const COUNTERPARTS: [(&str, &str, &str, Convert); 10] = [
    (
        "requestCeiling.inactivityMs",
        CEILING,
        "no_progress",
        millis,
    ),
    ("requestCeiling.wallClockMs", CEILING, "total", millis),
    ("requestCeiling.absoluteMs", CEILING, "total", millis),
    ("requestCeiling.maxFollowUps", CEILING, "follow_ups", count),
    ("rootRecovery.enabled", RECOVERY, "when", recovery),
    ("rootRecovery.baseDelayMs", RECOVERY, "first_delay", millis),
    ("rootRecovery.maxDelayMs", RECOVERY, "max_delay", millis),
    ("rootRecovery.maxResumes", RECOVERY, "max_resumes", count),
    ("rootRecovery.windowMs", RECOVERY, "window", millis),
    ("onIncident", "host", "on_incident", words),
];
const CEILING: &str = "request-ceiling";
const RECOVERY: &str = "loop-continuation.recovery";

/// Returns the template with them in it, and tells the person what became of each.
pub fn carry_over(home: &Home, template: &str) -> Result<String> {
    let settings = settings::read(home)?;
    let Some(loop_pi) = settings.get("loopPi") else {
        return Ok(template.into());
    };
    let mut left = leaves("", loop_pi);
    let mut carried = BTreeMap::new();
    for (old, table, new, convert) in COUNTERPARTS {
        let Some(position) = left.iter().position(|(key, _)| key == old) else {
            continue;
        };
        if let Some(value) = convert(left[position].1) {
            progress::say(format!("Carried over loopPi.{old} as {table}.{new}."));
            carried.insert((table, new), value);
            left.remove(position);
        }
    }
    for (key, _) in left {
        progress::warn(format!(
            "loopPi.{key} was not carried over: it has no counterpart, or its value cannot be used"
        ));
    }
    let set = |config: String, (place, value)| with_setting(&config, place, &value);
    Ok(carried.into_iter().rev().fold(template.into(), set))
}

/// Under the template's own heading, because TOML allows a table only one.
fn with_setting(config: &str, (table, key): (&str, &str), value: &toml_edit::Value) -> String {
    let heading = format!("[{table}]\n");
    config.replace(&format!("# {heading}"), &heading).replace(
        &heading,
        &format!("{heading}{key} = {value} # from loop-pi\n"),
    )
}

/// Every value that is not an object, with its dotted key.
fn leaves<'a>(prefix: &str, value: &'a Value) -> Vec<(String, &'a Value)> {
    match value.as_object() {
        Some(fields) => fields
            .iter()
            .flat_map(|(key, value)| leaves(&format!("{prefix}{key}."), value))
            .collect(),
        None => vec![(prefix.trim_end_matches('.').into(), value)],
    }
}

fn millis(ms: &Value) -> Option<toml_edit::Value> {
    let ms = ms
        .as_f64()
        .filter(|ms| (1.0..=f64::from(i32::MAX)).contains(ms))?;
    let text = if ms % 60_000.0 == 0.0 {
        format!("{}m", ms / 60_000.0)
    } else {
        format!("{}s", ms / 1000.0)
    };
    Some(text.into())
}

fn count(value: &Value) -> Option<toml_edit::Value> {
    Some(i64::from(u32::try_from(value.as_u64()?).ok()?).into())
}

fn recovery(enabled: &Value) -> Option<toml_edit::Value> {
    Some(if enabled.as_bool()? { "loop" } else { "never" }.into())
}

fn words(value: &Value) -> Option<toml_edit::Value> {
    value.as_array()?.iter().map(Value::as_str).collect()
}
