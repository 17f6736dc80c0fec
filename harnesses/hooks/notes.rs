//! What one hook leaves in a conversation for a later one. Each note is a constant that has its
//! key and its type. The keys and encodings are in users' stores, so they do not change.

use std::marker::PhantomData;

use anyhow::Result;
use host_shim::Session;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A note that is there or not.
pub struct Flag(pub &'static str);

impl Flag {
    /// Whether the session's conversation has this note.
    pub fn is_set(&self, session: &mut Session) -> Result<bool> {
        Ok(session.note(self.0)?.is_some())
    }

    /// Leaves the note, or removes it if `is_set` is false.
    pub fn set(&self, session: &mut Session, is_set: bool) -> Result<()> {
        session.set_note(self.0, is_set.then_some(""))
    }
}

/// A note of plain text.
pub struct Text(pub &'static str);

impl Text {
    /// The text, or `None` if the conversation has no such note.
    pub fn read(&self, session: &mut Session) -> Result<Option<String>> {
        session.note(self.0)
    }

    /// `None` removes it.
    pub fn write(&self, session: &mut Session, text: Option<&str>) -> Result<()> {
        session.set_note(self.0, text)
    }
}

/// A note of ids, one a line.
pub struct Ids(pub &'static str);

impl Ids {
    /// The ids in the order in which they were written. Empty if there is no note.
    pub fn read(&self, session: &mut Session) -> Result<Vec<String>> {
        let ids = session.note(self.0)?.unwrap_or_default();
        Ok(ids.lines().map(String::from).collect())
    }

    /// Replaces the ids. An empty list removes the note.
    pub fn write(&self, session: &mut Session, ids: &[String]) -> Result<()> {
        let lines: String = ids.iter().map(|id| format!("{id}\n")).collect();
        session.set_note(self.0, (!ids.is_empty()).then_some(&lines))
    }
}

/// A note that holds a `T` as JSON.
pub struct Json<T>(&'static str, PhantomData<T>);

impl<T: Serialize + DeserializeOwned> Json<T> {
    /// The note that is stored under `key`.
    pub const fn new(key: &'static str) -> Self {
        Self(key, PhantomData)
    }

    /// One that does not parse counts as missing.
    pub fn read(&self, session: &mut Session) -> Result<Option<T>> {
        let note = session.note(self.0)?;
        Ok(note.and_then(|note| serde_json::from_str(&note).ok()))
    }

    /// `None` removes it, as does what JSON cannot hold, such as a path that is not UTF-8.
    pub fn write(&self, session: &mut Session, value: Option<&T>) -> Result<()> {
        let note = value.and_then(|value| serde_json::to_string(value).ok());
        session.set_note(self.0, note.as_deref())
    }
}
