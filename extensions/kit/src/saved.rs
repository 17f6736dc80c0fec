//! Typed values in the component's state.
//!
//! Another build may have written a value, so stored types take `#[serde(default)]`, and their
//! fields are only ever added.

use serde::{Serialize, de::DeserializeOwned};

use crate::state;

pub fn load<T: DeserializeOwned>(key: &str) -> Option<T> {
    let text = state::get(key)?;
    Some(serde_json::from_str(&text).expect("saved state matches its type"))
}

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
