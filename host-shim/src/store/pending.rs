//! What a conversation waits for, whoever asked for it.

use rusqlite::params;

use super::{Ms, Result, Store};
use crate::pending::Kind;
use crate::types::Lane;

/// One thing that a conversation waits for.
pub struct PendingRecord {
    /// Whether it is an awaited timer, a process, a lane or an undelivered wake.
    pub kind: Kind,
    /// Empty for a lane.
    pub component: String,
    /// The name that its component gave it, or a lane's id.
    pub key: String,
    /// What to call it for a person. For a lane that is its agent, and for a wake its message's kind.
    pub label: String,
    /// When it was set, started or posted, in Unix milliseconds.
    pub since_ms: u64,
    /// When it fires or reaches its deadline, in Unix milliseconds. A wake has none, and a lane may
    /// not.
    pub due_ms: Option<u64>,
    /// A process that has ended, whose component has not been told yet.
    pub has_ended: bool,
}

impl Kind {
    /// Every kind of thing that can be pending.
    pub const ALL: [Self; 4] = [Self::Lane, Self::Process, Self::Timer, Self::Wake];

    /// The rows of this kind in conversation `?1`.
    fn query(self) -> &'static str {
        match self {
            Self::Timer => {
                "SELECT component, key, label, since_ms, due_ms, 0 FROM timers INDEXED BY awaited_timers WHERE conversation = ?1 AND awaited"
            }
            Self::Process => {
                "SELECT component, key, label, since_ms, due_ms, ending IS NOT NULL FROM processes WHERE conversation = ?1"
            }
            Self::Lane => {
                "SELECT '', key, label, since_ms, due_ms, 0 FROM lanes WHERE conversation = ?1"
            }
            Self::Wake => {
                "SELECT component, key, kind, since_ms, NULL AS due_ms, 0 FROM outbox WHERE conversation = ?1 AND key IS NOT NULL"
            }
        }
    }
}

impl Store {
    /// Soonest first.
    pub fn pending(
        &self,
        conversation: &str,
        kind: Kind,
        limit: u32,
    ) -> Result<Vec<PendingRecord>> {
        let sql = format!("{} ORDER BY due_ms LIMIT ?2", kind.query());
        self.rows(&sql, params![conversation, limit], |row| {
            Ok(PendingRecord {
                kind,
                component: row.get(0)?,
                key: row.get(1)?,
                label: row.get(2)?,
                since_ms: row.get::<_, Ms>(3)?.0,
                due_ms: row.get::<_, Option<Ms>>(4)?.map(|due| due.0),
                has_ended: row.get(5)?,
            })
        })
    }

    pub(crate) fn count_pending(&self, conversation: &str, kind: Kind) -> Result<u32> {
        let sql = format!("SELECT count(*) FROM ({})", kind.query());
        Ok(self.value(&sql, [conversation])?.unwrap_or(0))
    }

    pub(crate) fn has_pending(&self, conversation: &str, kind: Kind) -> Result<bool> {
        let sql = format!("SELECT EXISTS ({})", kind.query());
        Ok(self.value(&sql, [conversation])?.unwrap_or(false))
    }

    /// Removes awaited timers, processes and wakes. Returns the ids of the processes.
    pub(crate) fn clear_pending(&self, conversation: &str) -> Result<Vec<String>> {
        self.execute(
            "DELETE FROM timers WHERE conversation = ? AND awaited",
            [conversation],
        )?;
        self.execute(
            "DELETE FROM outbox WHERE conversation = ? AND key IS NOT NULL",
            [conversation],
        )?;
        self.rows(
            "DELETE FROM processes WHERE conversation = ? RETURNING id",
            [conversation],
            |row| row.get(0),
        )
    }

    pub(crate) fn is_waiting(&self, conversation: &str) -> Result<bool> {
        for kind in Kind::ALL {
            if self.has_pending(conversation, kind)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(crate) fn add_lane(&self, conversation: &str, lane: &Lane, now_ms: u64) -> Result<bool> {
        self.execute(
            "INSERT INTO lanes (conversation, key, label, since_ms, due_ms) VALUES (?1, ?2, ?3, ?4, ?5)
             ON CONFLICT DO UPDATE SET due_ms = coalesce(?5, due_ms)",
            params![conversation, lane.id, lane.agent, Ms(now_ms), lane.deadline.map(Ms)],
        )
    }

    pub(crate) fn remove_lane(&self, conversation: &str, id: &str) -> Result<bool> {
        self.execute(
            "DELETE FROM lanes WHERE conversation = ? AND key = ?",
            [conversation, id],
        )
    }
}
