//! Wall-clock timers.

use rusqlite::{Row, params};

use super::{Ms, Owner, Result, Store};
use crate::types::Timer;

impl Store {
    pub(crate) fn set_timer(&self, owner: Owner, timer: &Timer, now_ms: u64) -> Result<bool> {
        self.execute(
            "REPLACE INTO timers (conversation, component, key, label, payload, awaited, since_ms, due_ms)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            params![owner.conversation, owner.component, timer.key, timer.label, timer.payload, timer.awaited, Ms(now_ms), Ms(timer.due)],
        )
    }

    pub(crate) fn cancel_timer(&self, owner: Owner, key: &str) -> Result<bool> {
        self.execute(
            "DELETE FROM timers WHERE conversation = ? AND component = ? AND key = ?",
            [owner.conversation, owner.component, key],
        )
    }

    pub(crate) fn timer(&self, owner: Owner, key: &str) -> Result<Option<Timer>> {
        self.row(
            "SELECT key, due_ms, label, awaited, payload FROM timers WHERE conversation = ? AND component = ? AND key = ?",
            [owner.conversation, owner.component, key],
            read_timer,
        )
    }

    /// The timer that is due soonest, and its component.
    pub(crate) fn next_timer(&self, conversation: &str) -> Result<Option<(String, Timer)>> {
        self.row(
            "SELECT key, due_ms, label, awaited, payload, component FROM timers
             WHERE conversation = ? ORDER BY due_ms LIMIT 1",
            [conversation],
            |row| Ok((row.get(5)?, read_timer(row)?)),
        )
    }
}

fn read_timer(row: &Row) -> Result<Timer> {
    Ok(Timer {
        key: row.get(0)?,
        due: row.get::<_, Ms>(1)?.0,
        label: row.get(2)?,
        awaited: row.get(3)?,
        payload: row.get(4)?,
    })
}
