//! Everything that must outlive a process, in one SQLite file per home.

mod context;
mod conversations;
mod health;
mod journal;
mod outbox;
mod pending;
mod permits;
mod processes;
mod timers;

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::time::Duration;

use anyhow::Context;
pub(crate) use context::ContextRecord;
pub use conversations::ConversationRecord;
pub use journal::{JournalEntry, JournalFilter};
pub use pending::PendingRecord;
pub use processes::ProcessRecord;
use rusqlite::config::DbConfig;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, ErrorCode, OptionalExtension, Params, Row, ToSql};
pub use rusqlite::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Conversation, Home};

/// The shim's own name where a component's is expected. No component can have it.
pub(crate) const SHIM: &str = "(shim)";

/// `user_version` counts those applied. Running agents keep the build they started with, so a
/// migration only adds: tables, indexes, and columns that have a default.
const MIGRATIONS: &[&str] = &[include_str!("schema.sql")];

/// Transactions last milliseconds, so a longer wait means that the other process is stuck.
const LOCK_WAIT: Duration = Duration::from_secs(3);
const SHORT_LOG_BYTES: u64 = 256 << 10;

/// Whether the cause is a lock or a full disk, which can pass.
pub fn is_passing(error: &anyhow::Error) -> bool {
    let code = error.downcast_ref().and_then(Error::sqlite_error_code);
    matches!(code, Some(ErrorCode::DatabaseBusy | ErrorCode::DiskFull))
}

/// Why a store cannot be used.
pub enum Obstacle {
    /// Another program holds its write lock.
    Locked,
    /// Its disk has no room.
    Full,
    /// It, or its folder, may not be written.
    Unwritable,
    /// Anything else.
    Damaged,
}

impl Obstacle {
    /// From the codes of SQLite and the system.
    pub fn of(error: &anyhow::Error) -> Self {
        let of_sqlite = |cause: &Error| match cause.sqlite_error_code()? {
            ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked => Some(Self::Locked),
            ErrorCode::DiskFull | ErrorCode::SystemIoFailure => Some(Self::Full),
            ErrorCode::ReadOnly | ErrorCode::CannotOpen => Some(Self::Unwritable),
            _ => None,
        };
        let of_system = |cause: &io::Error| match cause.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Some(Self::Full),
            ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => Some(Self::Unwritable),
            _ => None,
        };
        let known = error.chain().find_map(|cause| match cause.downcast_ref() {
            Some(cause) => of_sqlite(cause),
            None => of_system(cause.downcast_ref()?),
        });
        known.unwrap_or(Self::Damaged)
    }
}

/// A connection to a home's SQLite database, which several processes may have open at once.
pub struct Store {
    connection: Connection,
    /// Of its file, when it was opened.
    inode: Option<u64>,
}

/// Whose row it is.
#[derive(Clone, Copy)]
pub(crate) struct Owner<'a> {
    pub conversation: &'a str,
    pub component: &'a str,
}

impl Conversation {
    pub(crate) fn owner<'a>(&'a self, component: &'a str) -> Owner<'a> {
        Owner {
            conversation: &self.id,
            component,
        }
    }
}

impl Store {
    /// Opens the home's store, and creates or migrates it if need be.
    pub fn open(home: &Home) -> anyhow::Result<Self> {
        let path = home.state_db();
        let open = || {
            // Closing any handle to the file would drop this process's SQLite locks on it, so an
            // existing file is not touched.
            if !path.exists() {
                health::clear_remains(home)?;
                File::options()
                    .create(true)
                    .append(true)
                    .mode(0o600)
                    .open(&path)?;
            }
            let mut store = Self::over(Connection::open(&path)?)?;
            store.inode = Some(path.metadata()?.ino());
            // A hook is a process per event, and must not pay for a checkpoint each time. But a
            // process that is alone reads the whole log, and only its closing can empty it.
            let connection = &store.connection;
            let log = path.with_extension("db-wal").metadata();
            let is_short = log.map_or(0, |log| log.len()) < SHORT_LOG_BYTES;
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, is_short)?;
            if store.version()? < MIGRATIONS.len() {
                // SQLite does not wait for its own lock when it changes the journal mode.
                let _one_at_a_time = health::lock(home)?;
                connection.pragma_update(None, "journal_mode", "WAL")?;
                store.migrate()?;
            }
            anyhow::Ok(store)
        };
        let shown = path.display();
        open().with_context(|| format!("cannot open {shown}; `loop-pack doctor` can say more"))
    }

    /// An empty store that has no file, and is lost when it is dropped.
    pub fn in_memory() -> Result<Self> {
        let store = Self::over(Connection::open_in_memory()?)?;
        store.migrate()?;
        Ok(store)
    }

    fn over(connection: Connection) -> Result<Self> {
        connection.busy_timeout(LOCK_WAIT)?;
        connection.set_prepared_statement_cache_capacity(64);
        connection.execute_batch(
            "PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;
             PRAGMA wal_autocheckpoint = 128; PRAGMA journal_size_limit = 1048576",
        )?;
        Ok(Self {
            connection,
            inode: None,
        })
    }

    fn version(&self) -> Result<usize> {
        Ok(self.value::<u32>("PRAGMA user_version", [])?.unwrap_or(0) as usize)
    }

    fn migrate(&self) -> Result<()> {
        self.transaction(|| {
            for (index, migration) in MIGRATIONS.iter().enumerate().skip(self.version()?) {
                self.connection.execute_batch(migration)?;
                self.connection
                    .pragma_update(None, "user_version", index as u32 + 1)?;
            }
            Ok(())
        })
    }

    /// Runs `body` with the write lock held, and commits only if it succeeds.
    pub(crate) fn transaction<T, E: From<Error>>(
        &self,
        body: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        self.execute("BEGIN IMMEDIATE", [])?;
        let outcome = body().and_then(|value| {
            self.execute("COMMIT", [])?;
            Ok(value)
        });
        if !self.connection.is_autocommit() {
            self.execute("ROLLBACK", [])?;
        }
        outcome
    }

    /// Runs part of a transaction, and undoes only that part if it fails.
    pub(crate) fn attempt<T, E>(
        &self,
        part: impl FnOnce() -> Result<T, E>,
    ) -> Result<Result<T, E>> {
        self.execute("SAVEPOINT attempt", [])?;
        let outcome = part();
        if outcome.is_err() {
            self.execute("ROLLBACK TO attempt", [])?;
        }
        self.execute("RELEASE attempt", [])?;
        Ok(outcome)
    }

    /// Grows with every row that this connection changes.
    pub(crate) fn changes(&self) -> u64 {
        self.connection.total_changes()
    }

    /// Returns whether it changed a row.
    fn execute(&self, sql: &str, params: impl Params) -> Result<bool> {
        Ok(self.connection.prepare_cached(sql)?.execute(params)? > 0)
    }

    fn row<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: fn(&Row) -> Result<T>,
    ) -> Result<Option<T>> {
        self.connection
            .prepare_cached(sql)?
            .query_row(params, read)
            .optional()
    }

    fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl Fn(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.connection
            .prepare_cached(sql)?
            .query_map(params, read)?
            .collect()
    }

    fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        self.row(sql, params, |row| row.get(0))
    }
}

/// Random, so that an id in an old transcript cannot match a row of a store made afresh.
pub fn fresh_id() -> String {
    let random = getrandom::u64().expect("the system has random numbers");
    format!("{random:016x}")
}

/// A column of milliseconds. SQLite's integers are signed.
struct Ms(u64);

impl ToSql for Ms {
    fn to_sql(&self, column: Assign) -> Result<()> {
        i64::try_from(self.0).unwrap_or(i64::MAX).to_sql(column)
    }
}

impl FromSql for Ms {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        Ok(Self(value.as_i64()? as u64))
    }
}

/// A column of JSON.
struct Json<T>(T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self, column: Assign) -> Result<()> {
        let text = serde_json::to_string(&self.0);
        text.map_err(|error| Error::ToSqlConversionFailure(error.into()))?
            .to_sql(column)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?)
            .map(Self)
            .map_err(FromSqlError::other)
    }
}
