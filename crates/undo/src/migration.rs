//! Opens a folder's database, and takes in points of format 1.
//!
//! Format 1 is `points.db`, with its contents inside it. A build that knows only that makes a new
//! one after a rollback, whose points then follow those that are here.

use std::fs;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use rusqlite::Connection;

use crate::contents::Contents;

const FORMAT: i64 = 2;

/// The caller holds the folder's lock.
pub fn open(place: &Path, contents: &Contents) -> Result<Connection> {
    let db = Connection::open(place.join("history.db"))?;
    // The lock is ours, so SQLite needs no shared memory.
    db.execute_batch("PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = NORMAL")?;
    match db.pragma_query_value(None, "user_version", |row| row.get(0))? {
        0 => db.execute_batch(&format!(
            "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; BEGIN; {} PRAGMA user_version = {FORMAT}; COMMIT",
            include_str!("schema.sql")
        ))?,
        FORMAT => {}
        format => bail!("they have format {format}, which needs a newer loop-pack"),
    }
    let older = place.join("points.db");
    if older.exists() {
        import(&older, &db, contents)?;
        for file in crate::databases::members(&older).filter(|file| file.exists()) {
            fs::remove_file(file)?;
        }
    }
    Ok(db)
}

/// If it is killed, it is done again. At worst the same points are then there twice.
fn import(older: &Path, db: &Connection, contents: &Contents) -> Result<()> {
    let attach = |db: &Connection| db.execute("ATTACH ? AS older", [older.to_string_lossy()]);
    let pieces = contents.db()?;
    attach(pieces)?;
    let format: i64 = pieces.query_row("PRAGMA older.user_version", [], |row| row.get(0))?;
    ensure!(format <= 1, "{} has format {format}", older.display());
    if format == 1 {
        pieces.execute(
            "INSERT OR IGNORE INTO pieces SELECT * FROM older.pieces",
            [],
        )?;
    }
    pieces.execute_batch("DETACH older")?;
    if format == 0 {
        return Ok(());
    }

    attach(db)?;
    let first: Option<i64> =
        db.query_row("SELECT min(id) FROM older.points", [], |row| row.get(0))?;
    let newest: Option<i64> =
        db.query_row("SELECT max(id) FROM main.points", [], |row| row.get(0))?;
    if let Some(first) = first {
        // The first points to be taken in keep their ids.
        let shift = newest.map_or(0, |newest| newest + 1 - first);
        // Format 1 does not know whose change is whose, nor a file's fingerprint.
        db.execute_batch(&format!(
            "BEGIN;
             UPDATE main.entries SET until = {first} + {shift} WHERE until IS NULL;
             INSERT INTO main.entries
                 SELECT folder, name, max(since, {first}) + {shift}, until + {shift}, mode, content, left_out, 0, 0
                 FROM older.entries;
             INSERT INTO main.points SELECT id + {shift}, at_ms, call, is_incomplete, 'agent' FROM older.points;
             DELETE FROM main.folders;
             INSERT INTO main.folders SELECT path, 0, bytes FROM older.folders;
             INSERT OR IGNORE INTO main.settings (rowid, root, keep_days, file_mb, total_mb)
                 SELECT 1, x'', keep_days, file_mb, total_mb FROM older.limits;
             COMMIT"
        ))?;
    }
    Ok(db.execute_batch("DETACH older")?)
}
