//! A component's table from config.toml.

use std::ops::Deref;
use std::sync::OnceLock;

use serde::de::DeserializeOwned;

/// Settings for a `static`. The shim configures each instance once, before any other hook.
pub struct Configured<T>(OnceLock<T>);

impl<T: DeserializeOwned> Configured<T> {
    pub const fn empty() -> Self {
        Self(OnceLock::new())
    }

    /// The body of `setup.configure`.
    pub fn configure(&self, table: &str) -> Result<Vec<String>, String> {
        let (settings, warnings) = parse(table)?;
        self.0.get_or_init(|| settings);
        Ok(warnings)
    }
}

impl<T> Deref for Configured<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.get().expect("configure is the first call")
    }
}

/// An unknown key is only a warning, since a rolled-back build must still start.
pub fn parse<T: DeserializeOwned>(table: &str) -> Result<(T, Vec<String>), String> {
    let table: serde_json::Value = serde_json::from_str(table).map_err(|e| e.to_string())?;
    let mut warnings = Vec::new();
    let mut warn =
        |key: serde_ignored::Path| warnings.push(format!("unknown key `{key}` is ignored"));
    let settings =
        serde_path_to_error::deserialize(serde_ignored::Deserializer::new(table, &mut warn))
            .map_err(|error| format!("`{}`: {}", error.path(), error.inner()))?;
    Ok((settings, warnings))
}
