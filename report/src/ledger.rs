//! Every request counted so far, in a private temporary database. SQLite keeps 2 MB of it in
//! memory and the rest in an unlinked file, so finding repeats costs the same memory at any size.

use anyhow::{Context, Result};
use rusqlite::Connection;

use crate::cause::Cause;
use crate::classify::Request;

const REMEDY: &str =
    "cannot keep the list of counted requests; set TMPDIR to a folder with free space";

pub struct Ledger(Connection);

pub struct Entry {
    pub conversation: u32,
    pub second: i64,
    pub cause: Cause,
    pub input_tokens: u64,
}

impl Ledger {
    pub fn new() -> Result<Self> {
        let database = Connection::open("")?;
        database.execute_batch(
            "PRAGMA journal_mode = OFF;
             BEGIN;
             CREATE TABLE request (key PRIMARY KEY, conversation, second, cause, input_tokens)
             WITHOUT ROWID",
        )?;
        Ok(Self(database))
    }

    /// False if the request is already there.
    pub fn enter(&self, conversation: u32, request: &Request) -> Result<bool> {
        let usage = &request.usage;
        let added = self
            .0
            .prepare_cached("INSERT OR IGNORE INTO request VALUES (?, ?, ?, ?, ?)")?
            .execute((
                &usage.key,
                conversation,
                usage.at.as_second(),
                request.cause as u8,
                usage.input_tokens.cast_signed(),
            ))
            .context(REMEDY)?;
        Ok(added == 1)
    }

    pub fn for_each(&self, mut visit: impl FnMut(&Entry)) -> Result<()> {
        let mut select = self
            .0
            .prepare("SELECT conversation, second, cause, input_tokens FROM request")?;
        let mut rows = select.query(())?;
        while let Some(row) = rows.next()? {
            visit(&Entry {
                conversation: row.get(0)?,
                second: row.get(1)?,
                cause: Cause::ALL[usize::from(row.get::<_, u8>(2)?)],
                input_tokens: row.get::<_, i64>(3)?.cast_unsigned(),
            });
        }
        Ok(())
    }
}
