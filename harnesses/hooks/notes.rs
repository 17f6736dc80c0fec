//! Notes that hold JSON.

use anyhow::Result;
use host_shim::Session;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// One that does not parse counts as missing.
pub fn read<T: DeserializeOwned>(session: &mut Session, key: &str) -> Result<Option<T>> {
    let note = session.note(key)?;
    Ok(note.and_then(|note| serde_json::from_str(&note).ok()))
}

/// `None` removes it, as does what JSON cannot hold, such as a path that is not UTF-8.
pub fn write(session: &mut Session, key: &str, value: Option<impl Serialize>) -> Result<()> {
    let note = value.and_then(|value| serde_json::to_string(&value).ok());
    session.set_note(key, note.as_deref())
}
