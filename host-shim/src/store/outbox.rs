//! Messages that the harness has not taken yet.

use rusqlite::params;

use super::{Ms, Owner, Result, Store, fresh_id};
use crate::types::Message;

pub(crate) struct Queued {
    pub id: String,
    pub message: Message,
    pub is_wake: bool,
}

impl Store {
    /// With a key it is a wake, and without one advice. A replacement gets a new id, so that
    /// acknowledging the wake it replaced does not remove it.
    pub(crate) fn enqueue(
        &self,
        owner: Owner,
        key: Option<&str>,
        message: &Message,
        now_ms: u64,
    ) -> Result<bool> {
        self.execute(
            "REPLACE INTO outbox (id, conversation, component, key, kind, text, details, since_ms)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                fresh_id(),
                owner.conversation,
                owner.component,
                key,
                message.kind,
                message.text,
                message.details,
                Ms(now_ms)
            ],
        )
    }

    pub(crate) fn withdraw(&self, owner: Owner, key: &str) -> Result<bool> {
        self.execute(
            "DELETE FROM outbox WHERE conversation = ? AND component = ? AND key = ?",
            [owner.conversation, owner.component, key],
        )
    }

    /// Oldest first.
    pub(crate) fn queued(&self, conversation: &str) -> Result<Vec<Queued>> {
        let sql = "SELECT id, kind, text, details, key IS NOT NULL FROM outbox WHERE conversation = ? ORDER BY position";
        self.rows(sql, [conversation], |row| {
            let message = Message {
                kind: row.get(1)?,
                text: row.get(2)?,
                details: row.get(3)?,
            };
            Ok(Queued {
                id: row.get(0)?,
                message,
                is_wake: row.get(4)?,
            })
        })
    }

    /// Returns the message's component and text, if it was still queued.
    pub(crate) fn dequeue(&self, conversation: &str, id: &str) -> Result<Option<(String, String)>> {
        let sql = "DELETE FROM outbox WHERE conversation = ? AND id = ? RETURNING component, text";
        Ok(self
            .rows(sql, [conversation, id], |row| row.try_into())?
            .pop())
    }

    pub(crate) fn set_hold(&self, owner: Owner, held: bool) -> Result<bool> {
        let sql = if held {
            "INSERT OR IGNORE INTO holds (conversation, component) VALUES (?, ?)"
        } else {
            "DELETE FROM holds WHERE conversation = ? AND component = ?"
        };
        self.execute(sql, [owner.conversation, owner.component])
    }

    /// The components that hold the outbox.
    pub fn holders(&self, conversation: &str) -> Result<Vec<String>> {
        self.rows(
            "SELECT component FROM holds WHERE conversation = ?",
            [conversation],
            |row| row.get(0),
        )
    }
}
