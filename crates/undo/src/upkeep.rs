//! Keeps a home's points within their limits of age and size.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use rusqlite::{Connection, ErrorCode, OptionalExtension};
use seams::undo::Limits;

use crate::contents::{self, Contents, DIGEST_BYTES};
use crate::entry::path;
use crate::migration;
use crate::points::limits;
use crate::shelf::{FLOOR_BYTES, Shelf, last_used, lock_file};

/// Its time says when the shelf was last tidied.
const TIDIED: &str = "tidied";
const TIDYING_GAP: Duration = Duration::from_secs(3600);
const DAY: Duration = Duration::from_secs(86_400);
const TRIES_FOR_THE_LOCK: usize = 40;

/// One working folder's points.
struct Place {
    folder: PathBuf,
    /// Missing if it is damaged.
    db: Option<Connection>,
    limits: Limits,
    idle: Duration,
    _lock: File,
}

impl Shelf {
    /// Drops what is past its limits, and what a point that failed has left. It waits its turn.
    pub fn tidy(&self) -> Result<()> {
        self.tidy_without(None)
    }

    /// The same, and drops all the points of the folders in `tree`.
    pub fn forget(&self, tree: &Path) -> Result<()> {
        self.tidy_without(Some(tree))
    }

    /// After a point, or one that `has_failed`. If others keep the points busy, a later one does it.
    pub fn tidy_if_due(&self, limits: Limits, has_failed: bool) -> Result<()> {
        let age = self
            .folder
            .join(TIDIED)
            .metadata()
            .and_then(|it| it.modified());
        let is_recent = age.is_ok_and(|at| at.elapsed().is_ok_and(|age| age < TIDYING_GAP));
        let is_in_order = is_recent && !has_failed && self.bytes() <= limits.total_bytes();
        if is_in_order || !self.folder.exists() {
            return Ok(());
        }
        let lock = lock_file(&self.folder)?;
        for _ in 0..TRIES_FOR_THE_LOCK {
            if lock.try_lock().is_ok() {
                return self.tidy_alone(None);
            }
            sleep(Duration::from_millis(50));
        }
        Ok(())
    }

    fn tidy_without(&self, tree: Option<&Path>) -> Result<()> {
        if !self.folder.exists() {
            return Ok(());
        }
        let lock = lock_file(&self.folder)?;
        lock.lock()?;
        self.tidy_alone(tree)
    }

    fn tidy_alone(&self, forgotten: Option<&Path>) -> Result<()> {
        let contents = self.contents();
        let mut places = Vec::new();
        for folder in self.places()? {
            let place = Place::open(folder, &contents)?;
            let is_forgotten = forgotten
                .zip(place.root()?)
                .is_some_and(|(tree, root)| root.starts_with(tree));
            if is_forgotten || place.idle > DAY * place.limits.keep_days {
                place.remove()?;
            } else {
                place.drop_expired()?;
                places.push(place);
            }
        }
        places.sort_by_key(|place| place.idle);
        let cap = places
            .first()
            .map(|it| it.limits)
            .unwrap_or_default()
            .total_bytes();
        loop {
            sweep(&places, &contents)?;
            let bytes = self.bytes();
            let is_over_cap = self.bytes() > cap;
            // Where something else has filled the disk, losing every point would not mend it.
            let shortfall = FLOOR_BYTES.saturating_sub(self.free_bytes()?);
            let is_to_blame = (1..bytes).contains(&shortfall);
            if !(is_over_cap || is_to_blame) || !make_room(&mut places, is_over_cap)? {
                break;
            }
        }
        Ok(File::create(self.folder.join(TIDIED))?.set_modified(SystemTime::now())?)
    }
}

/// `places` begin with the one that was used last. Returns whether anything could be dropped.
fn make_room(places: &mut Vec<Place>, is_over_cap: bool) -> Result<bool> {
    let has_others = places.len() > 1;
    if let Some(unused) = places.pop_if(|place| has_others && place.idle > DAY) {
        return unused.remove().map(|()| true);
    }
    let mut has_dropped = false;
    for place in places.iter() {
        has_dropped |= place.drop_oldest_quarter()?;
    }
    match places.pop_if(|_| !has_dropped && has_others && is_over_cap) {
        Some(least_used) => least_used.remove().map(|()| true),
        None => Ok(has_dropped),
    }
}

/// Deletes the contents that no point names.
fn sweep(places: &[Place], contents: &Contents) -> Result<()> {
    let mut needed = HashSet::new();
    for db in places.iter().filter_map(|place| place.db.as_ref()) {
        let mut query = db.prepare("SELECT content FROM entries")?;
        for content in query.query_map([], |row| row.get::<_, Vec<u8>>(0))? {
            needed.extend(content?.chunks(DIGEST_BYTES).map(Vec::from));
        }
        contents::shrink(db)?;
    }
    contents.keep_only(&needed)
}

impl Place {
    fn open(folder: PathBuf, contents: &Contents) -> Result<Self> {
        let idle = last_used(&folder).and_then(|at| at.elapsed().ok());
        // An agent on an older build takes only this lock.
        let lock = lock_file(&folder)?;
        lock.lock()?;
        let is_damage = |error: &anyhow::Error| {
            let code = error
                .downcast_ref()
                .and_then(rusqlite::Error::sqlite_error_code);
            matches!(
                code,
                Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt)
            )
        };
        let db = match migration::open(&folder, contents) {
            Err(error) if is_damage(&error) => None,
            opened => Some(opened?),
        };
        Ok(Self {
            limits: db.as_ref().map(limits).transpose()?.unwrap_or_default(),
            idle: idle.unwrap_or_default(),
            folder,
            db,
            _lock: lock,
        })
    }

    fn root(&self) -> Result<Option<PathBuf>> {
        let Some(db) = &self.db else { return Ok(None) };
        let root = db.query_row("SELECT root FROM settings", [], |row| {
            row.get::<_, Vec<u8>>(0)
        });
        Ok(root.optional()?.map(|root| path(&root).into()))
    }

    fn remove(self) -> Result<()> {
        drop(self.db);
        Ok(fs::remove_dir_all(self.folder)?)
    }

    /// The newest stays, since it is how the folder last stood.
    fn drop_expired(&self) -> Result<bool> {
        let cutoff_ms =
            sys::time::now_ms() as i64 - (DAY * self.limits.keep_days).as_millis() as i64;
        self.drop_before(&format!(
            "coalesce(min(id) FILTER (WHERE at_ms >= {cutoff_ms}), max(id))"
        ))
    }

    /// The point before the latest change stays, with those after it.
    fn drop_oldest_quarter(&self) -> Result<bool> {
        self.drop_before("min(min(id) + (max(id) - min(id)) / 4 + 1, max(id) - 1)")
    }

    /// `first_kept` is SQL over the points. Returns whether there was any before it.
    fn drop_before(&self, first_kept: &str) -> Result<bool> {
        let Some(db) = &self.db else { return Ok(false) };
        let query = format!("SELECT {first_kept} FROM points");
        let first_kept: Option<i64> = db.query_row(&query, [], |row| row.get(0))?;
        // A call's text can contain a secret.
        db.pragma_update(None, "secure_delete", "ON")?;
        let dropping = db.unchecked_transaction()?;
        let dropped = dropping.execute("DELETE FROM points WHERE id < ?", [first_kept])?;
        if dropped > 0 {
            dropping.execute("DELETE FROM entries WHERE until <= ?", [first_kept])?;
        }
        dropping.commit()?;
        Ok(dropped > 0)
    }
}
