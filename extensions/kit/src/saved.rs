//! Typed values in the component's state.
//!
//! Another build may have written a value, so stored types take `#[serde(default)]`, and their
//! fields are only ever added.

use std::hash::{Hash, Hasher};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

use crate::state;

/// A part that this build cannot read, such as a newer one's enum case, takes its default.
pub fn load<T: DeserializeOwned>(key: &str) -> Option<T> {
    read(&state::get(key)?)
}

fn read<T: DeserializeOwned>(text: &str) -> Option<T> {
    if let Ok(whole) = serde_json::from_str(text) {
        return Some(whole);
    }
    let mut value: Value = serde_json::from_str(text).ok()?;
    loop {
        match serde_path_to_error::deserialize(&value) {
            Ok(rest) => return Some(rest),
            Err(error) => leave_out(&mut value, &error.path().iter().collect::<Vec<_>>())?,
        }
    }
}

/// Removes the innermost part of the path that it can.
fn leave_out(value: &mut Value, path: &[&Segment]) -> Option<()> {
    match (value, path.split_first()?) {
        (Value::Object(fields), (Segment::Map { key }, rest)) => {
            leave_out(fields.get_mut(key)?, rest).or_else(|| fields.remove(key).map(drop))
        }
        (Value::Array(items), (Segment::Seq { index }, rest)) => {
            if leave_out(items.get_mut(*index)?, rest).is_none() {
                items.remove(*index);
            }
            Some(())
        }
        _ => None,
    }
}

/// A hash that may be saved. The standard library's can change with the compiler.
pub fn fingerprint(value: impl Hash) -> u64 {
    let mut hasher = siphasher::sip::SipHasher13::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Stores the value as JSON under `key`, in place of what was there.
pub fn save<T: Serialize>(key: &str, value: &T) {
    state::set(
        key,
        &serde_json::to_string(value).expect("state serialises"),
    );
}

/// Loads a value or its default, lets `change` edit it, and saves it if it differs.
pub fn update<T, R>(key: &str, change: impl FnOnce(&mut T) -> R) -> R
where
    T: Clone + Default + PartialEq + Serialize + DeserializeOwned,
{
    let before: T = load(key).unwrap_or_default();
    let mut after = before.clone();
    let result = change(&mut after);
    if after != before {
        save(key, &after);
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, Default, PartialEq, serde::Deserialize)]
    enum Phase {
        #[default]
        Working,
        Waiting(u8),
    }

    #[derive(Debug, Default, PartialEq, serde::Deserialize)]
    #[serde(default)]
    struct Saved {
        goal: String,
        phase: Phase,
        earlier: Vec<Phase>,
        pair: Option<(u8, Phase)>,
    }

    #[test]
    fn what_a_newer_build_saved_is_kept_as_far_as_it_is_understood() {
        let newer = r#"{"phase": "Dozing", "earlier": [{"Dozing": 1}, {"Waiting": 2}, {"Waiting": "x"}],
            "pair": [1, "Dozing"], "goal": "ship"}"#;
        let understood = Saved {
            goal: "ship".into(),
            earlier: vec![Phase::Waiting(2)],
            ..Saved::default()
        };
        assert_eq!(read(newer), Some(understood));
        assert_eq!(read::<Phase>(r#""Dozing""#), None);
        assert_eq!(read::<Saved>("{"), None);
    }

    #[test]
    fn a_fingerprint_is_what_released_builds_saved() {
        assert_eq!(
            fingerprint(("make", String::from("ok"))),
            0xc53b_8297_721e_216e
        );
    }
}
