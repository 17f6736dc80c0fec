//! Supervised processes: requested by a component, claimed and reported on by a supervisor.

use rusqlite::{Row, params};

use super::{Json, Ms, Owner, Result, Store};
use crate::alarms::{MatchedOutput, ProcessEnd};
use crate::processes::Process;

/// A command that a component asked to have supervised, with what its supervisor has reported.
pub struct ProcessRecord {
    /// A random id, which also names its log and its supervisor's doorbell.
    pub id: String,
    /// The id of the conversation that waits for it.
    pub conversation: String,
    /// The name of the component that asked for it, and gets its reports.
    pub component: String,
    /// What the component asked for: the command, its key, its deadline and so on.
    pub request: Process,
    /// The arguments that come before the command.
    pub shell: Vec<String>,
    /// The folder that the command runs in.
    pub folder: String,
    /// When it was asked for, in Unix milliseconds.
    pub since_ms: u64,
    /// Whether a supervisor has taken it on. That supervisor may have died since.
    pub claimed: bool,
    /// Output that matched the request's alert, and that the component has not been given yet.
    pub matched: Option<MatchedOutput>,
    /// How it ended. `None` until then; the record is removed once the component has been told.
    pub ending: Option<ProcessEnd>,
}

macro_rules! select {
    ($rest:literal) => {
        concat!(
            "SELECT id, conversation, component, request, shell, folder, since_ms, claimed, matched, ending FROM processes ",
            $rest
        )
    };
}

impl Store {
    /// Whether the shell of a process that has not ended has this text in its arguments.
    pub fn has_shell_with(&self, text: &str) -> Result<bool> {
        let query = "SELECT id FROM processes WHERE ending IS NULL AND instr(shell, ?)";
        let ids: Vec<String> = self.rows(query, [text], |row| row.get(0))?;
        Ok(!ids.is_empty())
    }

    /// Returns false if its key is in use.
    pub(crate) fn add_process(&self, process: &ProcessRecord) -> Result<bool> {
        let request = &process.request;
        self.execute(
            "INSERT OR IGNORE INTO processes (id, conversation, component, key, label, request, shell, folder, since_ms, due_ms)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                process.id, process.conversation, process.component, request.key, request.label,
                Json(request), Json(&process.shell), process.folder, Ms(process.since_ms), Ms(request.deadline)
            ],
        )
    }

    /// Returns its id.
    pub(crate) fn remove_process(&self, owner: Owner, key: &str) -> Result<Option<String>> {
        let sql = "DELETE FROM processes WHERE conversation = ? AND component = ? AND key = ? RETURNING id";
        Ok(self
            .rows(sql, [owner.conversation, owner.component, key], |row| {
                row.get(0)
            })?
            .pop())
    }

    /// The process with this id. `None` once it has been removed, as it is when its end is handed over.
    pub fn process(&self, id: &str) -> Result<Option<ProcessRecord>> {
        self.row(select!("WHERE id = ?"), [id], read_process)
    }

    pub(crate) fn unfinished_processes(&self, conversation: &str) -> Result<Vec<ProcessRecord>> {
        self.rows(
            select!("WHERE conversation = ? AND ending IS NULL"),
            [conversation],
            read_process,
        )
    }

    pub(crate) fn next_process_report(&self, conversation: &str) -> Result<Option<ProcessRecord>> {
        self.row(
            select!("INDEXED BY processes_with_reports WHERE conversation = ? AND (matched IS NOT NULL OR ending IS NOT NULL) LIMIT 1"),
            [conversation],
            read_process,
        )
    }

    /// Only one supervisor gets true.
    pub fn claim_process(&self, id: &str) -> Result<bool> {
        self.execute(
            "UPDATE processes SET claimed = 1 WHERE id = ? AND NOT claimed AND ending IS NULL",
            [id],
        )
    }

    /// Replaces the matched output that waits for the component. Returns whether the process exists.
    pub fn set_matched_output(&self, id: &str, matched: Option<&MatchedOutput>) -> Result<bool> {
        self.execute(
            "UPDATE processes SET matched = ? WHERE id = ?",
            params![matched.map(Json), id],
        )
    }

    /// The first ending stands.
    pub fn end_process(&self, id: &str, ending: &ProcessEnd) -> Result<bool> {
        self.execute(
            "UPDATE processes SET ending = ? WHERE id = ? AND ending IS NULL",
            params![Json(ending), id],
        )
    }
}

fn read_process(row: &Row) -> Result<ProcessRecord> {
    Ok(ProcessRecord {
        id: row.get(0)?,
        conversation: row.get(1)?,
        component: row.get(2)?,
        request: row.get::<_, Json<_>>(3)?.0,
        shell: row.get::<_, Json<_>>(4)?.0,
        folder: row.get(5)?,
        since_ms: row.get::<_, Ms>(6)?.0,
        claimed: row.get(7)?,
        matched: row.get::<_, Option<Json<_>>>(8)?.map(|json| json.0),
        ending: row.get::<_, Option<Json<_>>>(9)?.map(|json| json.0),
    })
}
