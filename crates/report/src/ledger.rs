//! Every request counted so far, in a private temporary database. SQLite keeps 2 MB of it in
//! memory and the rest in an unlinked file, so finding repeats costs the same memory at any size.

use anyhow::{Context, Result};
use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension};

use crate::cause::Cause;
use crate::classify::{Allowance, Request};
use crate::usage::{Spent, Usage};

const REMEDY: &str =
    "cannot keep the list of counted requests; set TMPDIR to a folder with free space";

pub struct Ledger(Connection);

pub struct Entry {
    pub conversation: u32,
    pub cause: Cause,
    pub at: Timestamp,
    pub spent: Spent,
}

impl Ledger {
    pub fn new() -> Result<Self> {
        let database = Connection::open("")?;
        database.execute_batch(
            "PRAGMA journal_mode = OFF;
             BEGIN;
             CREATE TABLE request (key PRIMARY KEY, conversation, harness, ms, cause, input, cached, output, cost, list_cost) WITHOUT ROWID;
             CREATE TABLE alias (name PRIMARY KEY) WITHOUT ROWID;
             CREATE TABLE allowance (harness, ms, window, percent, resets)",
        )?;
        Ok(Self(database))
    }

    /// False if the request is already there.
    pub fn enter(
        &self,
        conversation: u32,
        harness: &str,
        request: &Request,
        spent: &Spent,
    ) -> Result<bool> {
        let usage = &request.usage;
        if self.is_copy(usage).context(REMEDY)? {
            return Ok(false);
        }
        let [input, cached, output] = [
            spent.input_tokens,
            spent.cached_input_tokens,
            spent.output_tokens,
        ]
        .map(u64::cast_signed);
        let added = self
            .0
            .prepare_cached("INSERT OR IGNORE INTO request VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?
            .execute((
                &usage.key,
                conversation,
                harness,
                usage.at.as_millisecond(),
                request.cause as u8,
                input,
                cached,
                output,
                spent.recorded_usd,
                spent.list_usd,
            ))
            .context(REMEDY)?;
        Ok(added == 1)
    }

    /// Whether it names an alias that is known. Its own is noted either way, since a copy may be copied.
    fn is_copy(&self, usage: &Usage) -> rusqlite::Result<bool> {
        let is_copy = match &usage.copy_of {
            Some(name) => self
                .0
                .prepare_cached("SELECT 1 FROM alias WHERE name = ?")?
                .exists([name])?,
            None => false,
        };
        if let Some(name) = &usage.alias {
            self.0
                .prepare_cached("INSERT OR IGNORE INTO alias VALUES (?)")?
                .execute([name])?;
        }
        Ok(is_copy)
    }

    pub fn note(&self, harness: &str, at: Timestamp, allowance: Allowance) -> Result<()> {
        let (window, percent, resets) = match allowance {
            Allowance::Used {
                window_minutes,
                percent,
                resets_s,
            } => (Some(window_minutes), Some(percent), resets_s),
            Allowance::Spent { window_minutes } => (window_minutes, None, None),
        };
        let mut insert = self
            .0
            .prepare_cached("INSERT INTO allowance VALUES (?, ?, ?, ?, ?)")?;
        insert
            .execute((harness, at.as_millisecond(), window, percent, resets))
            .context(REMEDY)?;
        Ok(())
    }

    pub fn for_each(&self, visit: impl FnMut(&Entry)) -> Result<()> {
        self.select("", (), visit)
    }

    /// Both ends are included.
    pub fn between(
        &self,
        harness: &str,
        [from_ms, to_ms]: [i64; 2],
        visit: impl FnMut(&Entry),
    ) -> Result<()> {
        self.select(
            "WHERE harness = ? AND ms BETWEEN ? AND ?",
            (harness, from_ms, to_ms),
            visit,
        )
    }

    /// The time of the first request from then on that was answered.
    pub fn first_from(&self, harness: &str, ms: i64) -> Result<Option<i64>> {
        let mut select = self.0.prepare_cached(
            "SELECT ms FROM request WHERE harness = ? AND ms >= ? AND input > 0 ORDER BY ms",
        )?;
        Ok(select
            .query_row((harness, ms), |row| row.get(0))
            .optional()?)
    }

    /// Makes the two above fast.
    pub fn index_by_time(&self) -> Result<()> {
        self.0
            .execute_batch("CREATE INDEX IF NOT EXISTS by_time ON request (harness, ms)")
            .context(REMEDY)
    }

    fn select(
        &self,
        filter: &str,
        values: impl rusqlite::Params,
        mut visit: impl FnMut(&Entry),
    ) -> Result<()> {
        let mut select = self.0.prepare(&format!(
            "SELECT conversation, cause, ms, input, cached, output, cost, list_cost FROM request {filter}"
        ))?;
        let mut rows = select.query(values)?;
        while let Some(row) = rows.next()? {
            let count = |column| row.get(column).map(i64::cast_unsigned);
            visit(&Entry {
                conversation: row.get(0)?,
                cause: Cause::ALL[usize::from(row.get::<_, u8>(1)?)],
                at: Timestamp::from_millisecond(row.get(2)?)?,
                spent: Spent {
                    input_tokens: count(3)?,
                    cached_input_tokens: count(4)?,
                    output_tokens: count(5)?,
                    recorded_usd: row.get(6)?,
                    list_usd: row.get(7)?,
                },
            });
        }
        Ok(())
    }

    /// Oldest first, in milliseconds.
    pub fn allowances(
        &self,
        harness: &str,
        mut visit: impl FnMut(i64, Allowance) -> Result<()>,
    ) -> Result<()> {
        let mut select = self.0.prepare("SELECT ms, window, percent, resets FROM allowance WHERE harness = ? ORDER BY ms, percent IS NULL")?;
        let mut rows = select.query([harness])?;
        while let Some(row) = rows.next()? {
            let allowance = match row.get(2)? {
                Some(percent) => Allowance::Used {
                    window_minutes: row.get(1)?,
                    percent,
                    resets_s: row.get(3)?,
                },
                None => Allowance::Spent {
                    window_minutes: row.get(1)?,
                },
            };
            visit(row.get(0)?, allowance)?;
        }
        Ok(())
    }
}
