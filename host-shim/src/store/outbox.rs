//! Messages that the harness has not taken yet.

use rusqlite::params;

use super::{Ms, Owner, Result, Store, fresh_id};
use crate::types::Message;

/// A message in the outbox.
pub(crate) struct Queued {
    pub id: String,
    pub message: Message,
    /// It starts a turn. Otherwise it is advice, which goes with the next request or wake.
    pub is_wake: bool,
}

/// What the journal needs of a message that has left the outbox.
pub(crate) struct Dequeued {
    /// The component that posted it.
    pub component: String,
    pub text: String,
}

impl Store {
    /// Queues a message. With a key it is a wake, which replaces the owner's wake of that key, and
    /// without one it is advice. A replacement gets a new id, so that acknowledging the wake it
    /// replaced does not remove it.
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

    /// Takes back an undelivered wake. Returns whether there was one.
    pub(crate) fn withdraw(&self, owner: Owner, key: &str) -> Result<bool> {
        self.execute(
            "DELETE FROM outbox WHERE conversation = ? AND component = ? AND key = ?",
            [owner.conversation, owner.component, key],
        )
    }

    /// The conversation's wakes and advice, oldest first.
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

    /// Removes a message, and returns it if it was still queued.
    pub(crate) fn dequeue(&self, conversation: &str, id: &str) -> Result<Option<Dequeued>> {
        let sql = "DELETE FROM outbox WHERE conversation = ? AND id = ? RETURNING component, text";
        let mut removed = self.rows(sql, [conversation, id], |row| {
            Ok(Dequeued {
                component: row.get(0)?,
                text: row.get(1)?,
            })
        })?;
        Ok(removed.pop())
    }

    /// No wake is delivered while any component defers them. The WIT and the table call this a hold.
    pub(crate) fn set_wakes_deferred(&self, owner: Owner, is_deferred: bool) -> Result<bool> {
        let sql = if is_deferred {
            "INSERT OR IGNORE INTO holds (conversation, component) VALUES (?, ?)"
        } else {
            "DELETE FROM holds WHERE conversation = ? AND component = ?"
        };
        self.execute(sql, [owner.conversation, owner.component])
    }

    /// The components that defer the conversation's wakes. None is delivered while there are any.
    pub fn components_deferring_wakes(&self, conversation: &str) -> Result<Vec<String>> {
        self.rows(
            "SELECT component FROM holds WHERE conversation = ?",
            [conversation],
            |row| row.get(0),
        )
    }
}
