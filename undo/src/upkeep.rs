//! Keeps points within their limits of age and size.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::Path;

use anyhow::Result;
use rusqlite::Connection;

use crate::contents::DIGEST_BYTES;
use crate::coverage::Limits;

/// Written at every look, so its time says when the folder was last used.
pub const LOCK: &str = "lock";
const DAY_MS: i64 = 86_400_000;

/// The two newest stay, since the latest damage lies between them.
pub fn prune(db: &mut Connection, limits: Limits, now_ms: i64) -> Result<()> {
    let cutoff_ms = now_ms - i64::from(limits.keep_days) * DAY_MS;
    loop {
        let (first, last, oldest_ms, first_young, bytes): (i64, i64, i64, i64, i64) = db.query_row(
            "SELECT min(id), max(id), min(at_ms), coalesce(min(id) FILTER (WHERE at_ms >= ?), max(id)),
                (SELECT page_count * page_size FROM pragma_page_count, pragma_page_size) FROM points",
            [cutoff_ms],
            |row| row.try_into(),
        )?;
        // Dropping reads every row, so it is done a day's worth at a time.
        let by_age = if oldest_ms < cutoff_ms - DAY_MS {
            first_young
        } else {
            first
        };
        let by_size = if bytes as u64 > limits.total_bytes() {
            first + (last - first) / 4 + 1
        } else {
            first
        };
        let first_kept = by_age.max(by_size).min(last - 1);
        if first_kept <= first {
            return Ok(());
        }
        drop_before(db, first_kept)?;
    }
}

fn drop_before(db: &mut Connection, first_kept: i64) -> Result<()> {
    let transaction = db.transaction()?;
    transaction.execute("DELETE FROM points WHERE id < ?", [first_kept])?;
    transaction.execute("DELETE FROM entries WHERE until <= ?", [first_kept])?;
    let blobs = |query| -> Result<Vec<Vec<u8>>> {
        Ok(transaction
            .prepare(query)?
            .query_map([], |row| row.get(0))?
            .collect::<Result<_, _>>()?)
    };
    let contents = blobs("SELECT content FROM entries")?;
    let needed: HashSet<_> = contents
        .iter()
        .flat_map(|content| content.chunks(DIGEST_BYTES))
        .collect();
    for digest in blobs("SELECT digest FROM pieces")?
        .iter()
        .filter(|digest| !needed.contains(&digest[..]))
    {
        transaction.execute("DELETE FROM pieces WHERE digest = ?", [digest])?;
    }
    transaction.commit()?;
    // It frees a page for each row that is asked for.
    Ok(db.pragma_query(None, "incremental_vacuum", |_| Ok(()))?)
}

/// Each by its own limits, since a project can set them.
pub fn forget_idle_folders(
    shelf: &Path,
    limits_of: impl Fn(&Path) -> Result<Limits>,
) -> Result<()> {
    for place in fs::read_dir(shelf)?.flatten().map(|entry| entry.path()) {
        if let Ok(lock) = File::open(place.join(LOCK))
            && let Ok(idle) = lock.metadata()?.modified()?.elapsed()
            && let idle_days @ 1.. = idle.as_millis() / DAY_MS as u128
            && lock.try_lock().is_ok()
            && limits_of(&place).is_ok_and(|limits| idle_days > limits.keep_days.into())
        {
            fs::remove_dir_all(place)?;
        }
    }
    Ok(())
}
