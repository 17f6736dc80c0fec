//! Notices a store that is damaged, deleted or cannot be written, and keeps what can be kept.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use rusqlite::Connection;

use super::Store;
use crate::Home;

const COMPANIONS: [&str; 2] = ["db-wal", "db-shm"];

/// The log of a deleted store must not be applied to a new one.
pub(super) fn clear_remains(home: &Home) -> Result<()> {
    let _alone = lock(home)?;
    for kind in COMPANIONS.iter().filter(|_| !home.state_db().exists()) {
        let _ = fs::remove_file(home.state_db().with_extension(kind));
    }
    Ok(())
}

pub(super) fn lock(home: &Home) -> Result<File> {
    let folder = File::open(home.pack_dir())?;
    folder.lock()?;
    Ok(folder)
}

impl Store {
    pub(crate) fn is_gone(&self, home: &Home) -> bool {
        self.inode.is_some() && self.inode != home.state_db().metadata().ok().map(|file| file.ino())
    }

    /// Puts a deleted store back from this handle. Returns false if an empty one has taken its place.
    pub(crate) fn restore(&self, home: &Home) -> Result<bool> {
        let path = home.state_db();
        if !path.exists() {
            clear_remains(home)?;
            let copy = tempfile::NamedTempFile::new_in(home.pack_dir())?;
            self.connection
                .execute("VACUUM INTO ?", [copy.path().to_string_lossy()])?;
            Connection::open(copy.path())?.pragma_update(None, "journal_mode", "WAL")?;
            // Another process may have been quicker.
            let _ = copy.persist_noclobber(&path);
        }
        let sql = "SELECT min(since_ms) FROM (SELECT since_ms FROM timers UNION SELECT since_ms FROM processes)";
        let other = Self::open(home)?;
        let oldest_wait =
            |store: &Self| store.value::<Option<i64>>(sql, []).ok().flatten().flatten();
        Ok(oldest_wait(self)
            .is_none_or(|ours| oldest_wait(&other).is_some_and(|theirs| theirs <= ours)))
    }

    /// Reads every page, and writes one.
    pub fn examine(&self) -> Result<()> {
        let verdict: Option<String> = self.value("PRAGMA quick_check(1)", [])?;
        ensure!(
            verdict.as_deref() == Some("ok"),
            "it is damaged: {}",
            verdict.unwrap_or_default()
        );
        Ok(self.transaction(|| {
            self.connection
                .pragma_update(None, "user_version", self.version()? as u32)
        })?)
    }

    /// Sets a damaged store aside, and makes a new one of the rows that can still be read. Returns
    /// where the old one is, and how many rows that was.
    pub fn salvage(home: &Home) -> Result<(PathBuf, usize)> {
        let path = home.state_db();
        let now_ms = jiff::Timestamp::now().as_millisecond();
        let aside = home.pack_dir().join(format!("damaged-{now_ms}.db"));
        fs::rename(&path, &aside)?;
        for kind in COMPANIONS {
            let _ = fs::rename(path.with_extension(kind), aside.with_extension(kind));
        }
        fs::set_permissions(&aside, fs::Permissions::from_mode(0o600))?;
        let old = Connection::open(&aside)?;
        let new = Self::open(home)?;
        // A timer is worth keeping even if its conversation's own row is lost.
        new.connection.pragma_update(None, "foreign_keys", false)?;
        let tables = new.rows(
            "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'",
            [],
            |row| row.get::<_, String>(0),
        )?;
        let mut kept = 0;
        new.transaction(|| {
            // Each table is read as far as it goes.
            tables
                .iter()
                .for_each(|table| _ = copy_rows(&old, &new.connection, table, &mut kept));
            anyhow::Ok(())
        })?;
        Ok((aside, kept))
    }
}

fn copy_rows(
    old: &Connection,
    new: &Connection,
    table: &str,
    kept: &mut usize,
) -> rusqlite::Result<()> {
    let mut reading = old.prepare(&format!("SELECT * FROM {table}"))?;
    let columns = reading.column_count();
    let mut writing = new.prepare(&format!(
        "INSERT OR IGNORE INTO {table} VALUES ({})",
        vec!["?"; columns].join(", ")
    ))?;
    let mut rows = reading.query([])?;
    while let Some(row) = rows.next()? {
        let values = (0..columns).map(|column| row.get::<_, rusqlite::types::Value>(column));
        *kept += writing.execute(rusqlite::params_from_iter(
            values.collect::<rusqlite::Result<Vec<_>>>()?,
        ))?;
    }
    Ok(())
}
