//! The record of what the pack did.

use rusqlite::params;
use serde_json::Value;
use sys::secrets::{mask_all, masked};

use super::{Json, Ms, Result, Store};

#[derive(Clone, Debug)]
pub struct JournalEntry {
    pub at_ms: u64,
    pub conversation: String,
    pub component: String,
    pub kind: String,
    pub summary: String,
    pub details: Value,
    pub is_incident: bool,
}

impl JournalEntry {
    pub fn new(at_ms: u64, conversation: &str, component: &str, kind: &str, summary: &str) -> Self {
        Self {
            at_ms,
            conversation: conversation.into(),
            component: component.into(),
            kind: kind.into(),
            summary: summary.into(),
            details: serde_json::json!({}),
            is_incident: false,
        }
    }

    /// As it is stored and shown.
    pub(crate) fn without_secrets(&self) -> Self {
        let mut entry = self.clone();
        entry.summary = masked(&self.summary).into();
        mask_all(&mut entry.details);
        entry
    }
}

#[derive(Default)]
pub struct JournalFilter<'a> {
    /// Only entries after the one at this position.
    pub after: i64,
    pub kind: Option<&'a str>,
    /// The start of a conversation's id.
    pub conversation: Option<&'a str>,
    /// Only the last so many.
    pub last: Option<u32>,
    /// Only the first so many of those.
    pub page: Option<u32>,
}

impl Store {
    pub fn record(&self, entry: &JournalEntry) -> Result<bool> {
        let entry = entry.without_secrets();
        self.execute(
            "INSERT INTO journal (at_ms, conversation, component, kind, summary, details, is_incident)
             VALUES (?, ?, ?, ?, ?, ?, ?)",
            params![Ms(entry.at_ms), entry.conversation, entry.component, entry.kind, entry.summary, Json(&entry.details), entry.is_incident],
        )
    }

    /// Entries with their positions, oldest first.
    pub fn journal(&self, filter: &JournalFilter) -> Result<Vec<(i64, JournalEntry)>> {
        let wanted = "(?2 IS NULL OR kind = ?2) AND (?3 IS NULL OR instr(conversation, ?3) = 1)";
        self.rows(
            &format!(
                "SELECT id, at_ms, conversation, component, kind, summary, details, is_incident FROM journal
                 WHERE {wanted} AND id > max(?1, iif(?4 IS NULL, 0, coalesce(
                     (SELECT id FROM journal WHERE {wanted} ORDER BY id DESC LIMIT 1 OFFSET coalesce(?4, 0)), 0)))
                 ORDER BY id LIMIT coalesce(?5, -1)"
            ),
            params![filter.after, filter.kind, filter.conversation, filter.last, filter.page],
            |row| {
                let entry = JournalEntry {
                    at_ms: row.get::<_, Ms>(1)?.0,
                    conversation: row.get(2)?,
                    component: row.get(3)?,
                    kind: row.get(4)?,
                    summary: row.get(5)?,
                    details: row.get::<_, Json<_>>(6)?.0,
                    is_incident: row.get(7)?,
                };
                Ok((row.get(0)?, entry))
            },
        )
    }
}
