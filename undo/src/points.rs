//! One folder's points, locked against every other process.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail, ensure};
use rusqlite::{Connection, Transaction};
use sha2::{Digest, Sha256};

use crate::coverage::{Limits, is_too_wide};
use crate::entry::bytes;
use crate::history::{Change, History};
use crate::restore::{self, Kept};
use crate::{record, upkeep};

const FORMAT: i64 = 1;
const DATABASE: &str = "points.db";

pub struct Points {
    db: Connection,
    root: PathBuf,
    home: PathBuf,
    /// Holds the time until which a call waits for the point that is being made.
    lock: File,
}

fn now_ms() -> i64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_millis() as i64
}

fn shelf(home: &Path) -> PathBuf {
    home.join("loop-pack/undo")
}

fn place(home: &Path, root: &Path) -> PathBuf {
    shelf(home).join(hex::encode(&Sha256::digest(bytes(root))[..12]))
}

impl Points {
    /// When a harness's home last looked at a folder, if it has points of it.
    pub fn last_used(home: &Path, root: &Path) -> Option<SystemTime> {
        place(home, root)
            .join(upkeep::LOCK)
            .metadata()
            .ok()?
            .modified()
            .ok()
    }

    /// Waits for any other process that has them.
    pub fn open(home: &Path, root: &Path) -> Result<Self> {
        Self::open_with(home, root, |lock, _| Ok(lock.lock()?))
    }

    /// Makes a point for a call that waits this long, if anything has changed since the last.
    pub fn take(
        home: &Path,
        root: &Path,
        call: &str,
        wait: Duration,
        limits: Limits,
    ) -> Result<Self> {
        let deadline_ms = now_ms() + wait.as_millis() as i64;
        let mut points = Self::open_with(home, root, |lock, path| {
            while let Err(refusal) = lock.try_lock() {
                if let TryLockError::Error(error) = refusal {
                    return Err(error.into());
                }
                let theirs = fs::read_to_string(path)?.parse().unwrap_or(deadline_ms);
                ensure!(
                    now_ms() < deadline_ms.min(theirs),
                    "an earlier one is still being made"
                );
                sleep(Duration::from_millis(2));
            }
            lock.set_len(0)?;
            Ok(lock.write_all_at(deadline_ms.to_string().as_bytes(), 0)?)
        })?;
        let mut record = || {
            let transaction = points.db.transaction()?;
            transaction.execute(
                "REPLACE INTO limits (rowid, keep_days, file_mb, total_mb) VALUES (1, ?, ?, ?)",
                (limits.keep_days, limits.file_mb, limits.total_mb),
            )?;
            add_point(&transaction, &points.root, &points.home, call, deadline_ms)?;
            anyhow::Ok(transaction.commit()?)
        };
        let recorded = record();
        points.lock.set_len(0)?;
        recorded.map(|()| points)
    }

    fn open_with(
        home: &Path,
        root: &Path,
        acquire: impl FnOnce(&File, &Path) -> Result<()>,
    ) -> Result<Self> {
        let root = root
            .canonicalize()
            .with_context(|| format!("cannot find {}", root.display()))?;
        ensure!(
            !is_too_wide(&root),
            "{} is a home or system folder; start the agent in a project's own",
            root.display()
        );
        let (home, place) = (home.canonicalize()?, place(home, &root));
        ensure!(
            !root.starts_with(home.join("loop-pack")) && root != home,
            "{} is the harness's own folder",
            root.display()
        );
        // Points can hold secrets.
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&place)
            .with_context(|| format!("cannot create {}", place.display()))?;
        let path = place.join(upkeep::LOCK);
        let lock = File::options()
            .create(true)
            .write(true)
            .truncate(false)
            .open(&path)?;
        acquire(&lock, &path)?;
        let db = connect(&place.join(DATABASE));
        let db = db.with_context(|| {
            format!(
                "cannot open the points in {}; deleting that folder starts afresh",
                place.display()
            )
        })?;
        Ok(Self {
            db,
            root,
            home,
            lock,
        })
    }

    /// The points, and how the folder stands now. Nothing is stored.
    pub fn history(&mut self) -> Result<History> {
        let transaction = self.db.transaction()?;
        let newest = newest(&transaction)?;
        ensure!(
            newest > 0,
            "the first restore point of {} was never finished",
            self.root.display()
        );
        record::record(
            &transaction,
            &self.root,
            &self.home,
            limits(&transaction)?,
            newest + 1,
        )?;
        History::read(&transaction, &self.root, newest + 1)
    }

    /// Makes readable again what was so at a point.
    pub fn unlock(&mut self, point: i64, paths: &[PathBuf]) -> Result<()> {
        while {
            let changes = self.history()?.way_back(point, paths);
            restore::unlock(&self.db, &self.root, &changes)?
        } {}
        Ok(())
    }

    /// Makes a point, which is on the disk before any file is touched. Returns its id.
    pub fn secure(&mut self, call: &str) -> Result<(i64, History)> {
        self.db.pragma_update(None, "synchronous", "FULL")?;
        let transaction = self.db.transaction()?;
        let id = add_point(&transaction, &self.root, &self.home, call, i64::MAX)?;
        let history = History::read(&transaction, &self.root, id)?;
        transaction.commit()?;
        Ok((id, history))
    }

    /// `changes` come from the history that [`Self::secure`] gave.
    pub fn restore(&self, changes: &[Change]) -> Result<Vec<Kept>> {
        restore::apply(&self.db, &self.root, changes)
    }

    /// Drops what is past the limits, here and in the home's other folders.
    pub fn tidy(mut self) -> Result<()> {
        let limits = limits(&self.db)?;
        upkeep::prune(&mut self.db, limits, now_ms())?;
        upkeep::forget_idle_folders(&shelf(&self.home), |place| {
            self::limits(&connect(&place.join(DATABASE))?).or(Ok(limits))
        })
    }
}

fn connect(path: &Path) -> Result<Connection> {
    let db = Connection::open(path)?;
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
    Ok(db)
}

fn newest(db: &Connection) -> Result<i64> {
    Ok(
        db.query_row("SELECT coalesce(max(id), 0) FROM points", [], |row| {
            row.get(0)
        })?,
    )
}

fn limits(db: &Connection) -> Result<Limits> {
    Ok(db.query_row("SELECT * FROM limits", [], |row| {
        Ok(Limits {
            keep_days: row.get(0)?,
            file_mb: row.get(1)?,
            total_mb: row.get(2)?,
        })
    })?)
}

/// With no change, the newest point serves for this call too.
fn add_point(
    db: &Transaction,
    root: &Path,
    home: &Path,
    call: &str,
    deadline_ms: i64,
) -> Result<i64> {
    let (at_ms, newest) = (now_ms(), newest(db)?);
    let is_new = record::record(db, root, home, limits(db)?, newest + 1)? || newest == 0;
    let (id, is_late) = (newest + i64::from(is_new), now_ms() >= deadline_ms);
    // A look that was overtaken and found nothing changed takes nothing from a sound point.
    db.execute(
        "INSERT INTO points VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET at_ms = ?2, call = ?3, is_incomplete = min(is_incomplete, ?4)",
        (id, at_ms, call, is_late),
    )?;
    Ok(id)
}
