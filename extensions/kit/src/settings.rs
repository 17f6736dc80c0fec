//! A component's table from config.toml.

use std::ops::Deref;
use std::sync::OnceLock;

use serde::de::DeserializeOwned;

/// Settings for a `static`. The shim configures each instance before any other hook.
pub struct Configured<T> {
    settings: OnceLock<T>,
    rejection: OnceLock<String>,
}

impl<T: DeserializeOwned> Configured<T> {
    /// No settings yet. Reading them panics until `configure` or `take` has succeeded.
    pub const fn empty() -> Self {
        Self {
            settings: OnceLock::new(),
            rejection: OnceLock::new(),
        }
    }

    /// The body of `setup.configure`.
    pub fn configure(&self, table: &str) -> Result<Vec<String>, String> {
        self.take(parse(table))
    }

    /// The same, for a component that reads its table itself.
    pub fn take(&self, parsed: Result<(T, Vec<String>), String>) -> Result<Vec<String>, String> {
        let (settings, warnings) =
            parsed.map_err(|problem| self.rejection.get_or_init(|| problem))?;
        self.settings.get_or_init(|| settings);
        Ok(warnings)
    }

    /// What is wrong with the user's settings, if these are the defaults in their place.
    pub fn rejection(&self) -> Option<&String> {
        self.rejection.get()
    }
}

impl<T> Deref for Configured<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.settings.get().expect("configure is the first call")
    }
}

/// An unknown key is only a warning, since a rolled-back build must still start.
pub fn parse<T: DeserializeOwned>(table: &str) -> Result<(T, Vec<String>), String> {
    let table = serde_json::from_str(table).map_err(|e| e.to_string())?;
    let (settings, mut unknown) = with_unknown_keys(table)?;
    // What an untrusted project asks for. Most components rightly take none of it.
    unknown.retain(|key| key != "untrusted");
    Ok((settings, unknown.iter().map(|key| ignored(key)).collect()))
}

/// Each unknown key is given with the tables that it is in, as in `check.comand`.
pub fn with_unknown_keys<T: DeserializeOwned>(
    table: serde_json::Value,
) -> Result<(T, Vec<String>), String> {
    let mut unknown = Vec::new();
    let mut note = |key: serde_ignored::Path| unknown.push(key.to_string());
    let settings =
        serde_path_to_error::deserialize(serde_ignored::Deserializer::new(table, &mut note))
            .map_err(|error| format!("`{}`: {}", error.path(), error.inner()))?;
    Ok((settings, unknown))
}

/// The warning for a key that the component does not know.
pub fn ignored(key: &str) -> String {
    format!("unknown key `{key}` is ignored")
}
