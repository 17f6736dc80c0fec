//! One folder's points, locked against every other process.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use rusqlite::{Connection, OptionalExtension};
use seams::undo::{Limits, Loss};

use crate::contents::Contents;
use crate::coverage::is_too_wide;
use crate::entry::{Entry, bytes, path};
use crate::history::{Author, History};
use crate::record::{Recorder, Room};
use crate::shelf::{FLOOR_BYTES, LOW_DISK, Shelf, lock_file};
use crate::way_back::{Kept, Plan, Wish};
use crate::{losses, migration, restore};

/// Names the latest call that went ahead without its point.
const OVERTAKEN: &str = "overtaken";
/// Is there if the point that was to end a call's changes was not made in time.
const UNENDED: &str = "unended";
/// Another conversation that has said nothing for this long may have been killed.
const ACTIVITY_MS: i64 = 600_000;

/// What a conversation is about to do, or that it has stopped.
pub struct Moment {
    /// The id of the conversation that reports it. Several can work in one folder.
    pub conversation: String,
    /// When it happened, in milliseconds since the Unix epoch.
    pub at_ms: i64,
    /// Who will change the folder from now on, as far as this conversation knows.
    pub author: Author,
    /// The call that is about to run, as the list of points shows it. The caller masks its secrets.
    pub call: String,
}

/// The fields are closed in this order, so contents reach the disk before the points that name them.
pub struct Points {
    contents: Contents,
    db: Connection,
    root: PathBuf,
    shelf: Shelf,
    lock: File,
    _shelf_lock: File,
}

impl Points {
    /// Waits for any other process that has them.
    pub fn open(shelf: &Shelf, root: &Path) -> Result<Self> {
        Self::open_by(shelf, root, None)
    }

    /// Makes a point, if anything has changed since the last. After `deadline` the call goes ahead.
    pub fn take(
        shelf: &Shelf,
        root: &Path,
        moment: &Moment,
        limits: Limits,
        deadline: Option<Instant>,
    ) -> Result<Self> {
        let room = shelf.free_bytes()?.saturating_sub(FLOOR_BYTES);
        ensure!(room > 0, LOW_DISK);
        let mut points = Self::open_by(shelf, root, deadline)?;
        points.lock.set_modified(SystemTime::now())?;
        points.db.execute_batch("BEGIN")?;
        points.db.execute(
            "REPLACE INTO settings (rowid, root, keep_days, file_mb, total_mb) VALUES (1, ?, ?, ?, ?)",
            (bytes(&points.root), limits.keep_days, limits.file_mb, limits.total_mb),
        )?;
        let (author, call) = points.note_activity(moment)?;
        // A call that is under way must not be split in two, or an undo would take back half of it.
        if author != Author::Agent || moment.author == Author::Agent || points.newest()? == 0 {
            points.add(author, &call, room, deadline)?;
        }
        points.db.execute_batch("COMMIT")?;
        Ok(points)
    }

    /// Makes a point for no call, if anything has changed, and returns its id. Whoever was at work still is.
    pub fn mark(&mut self) -> Result<i64> {
        let room = self.shelf.free_bytes()?.saturating_sub(FLOOR_BYTES);
        ensure!(room > 0, LOW_DISK);
        self.lock.set_modified(SystemTime::now())?;
        self.db.execute_batch("BEGIN")?;
        let usual = Limits::default();
        self.db.execute(
            "INSERT OR IGNORE INTO settings (rowid, root, keep_days, file_mb, total_mb) VALUES (1, ?, ?, ?, ?)",
            (bytes(&self.root), usual.keep_days, usual.file_mb, usual.total_mb),
        )?;
        let newest = "SELECT author, call FROM points ORDER BY id DESC";
        let newest = self
            .db
            .query_row(newest, [], |row| row.try_into())
            .optional()?;
        let (author, call) = newest.unwrap_or((Author::Person, String::new()));
        let id = self.add(author, &call, room, None)?;
        self.db.execute_batch("COMMIT")?;
        Ok(id)
    }

    /// The paths in the newest point, from the folder.
    pub fn paths(&self) -> Result<Vec<PathBuf>> {
        let mut query = self
            .db
            .prepare("SELECT folder, name FROM entries WHERE until IS NULL")?;
        let paths = query.query_map([], |row| {
            Ok(path(row.get_ref(0)?.as_blob()?).join(path(row.get_ref(1)?.as_blob()?)))
        })?;
        Ok(paths.collect::<Result<_, _>>()?)
    }

    /// What a point stores of a file, or a link's target.
    pub fn content_of(&self, entry: &Entry) -> Result<Vec<u8>> {
        let mut content = Vec::new();
        self.contents.write_out(entry, &mut content)?;
        Ok(content)
    }

    /// Says that a call goes ahead without its point, to whoever is making one or makes the next.
    pub fn overtake(shelf: &Shelf, root: &Path, call: &str) {
        leave_word(shelf, root, OVERTAKEN, call);
    }

    /// Says that the person may have been at work since the last call, with no point in between.
    pub fn miss_end(shelf: &Shelf, root: &Path) {
        leave_word(shelf, root, UNENDED, "");
    }

    fn open_by(shelf: &Shelf, root: &Path, deadline: Option<Instant>) -> Result<Self> {
        let root = root
            .canonicalize()
            .with_context(|| format!("cannot find {}", root.display()))?;
        ensure!(
            !is_too_wide(&root),
            "{} is a home or system folder; start the agent in a project's own",
            root.display()
        );
        let shelf = Shelf::of(&shelf.home.canonicalize()?);
        ensure!(
            !root.starts_with(shelf.home.join("loop-pack")) && root != shelf.home,
            "{} is the harness's own folder",
            root.display()
        );
        let shelf_lock = lock_file(&shelf.folder)?;
        acquire(|| shelf_lock.try_lock_shared(), deadline)?;
        let place = shelf.place_of(&root);
        let lock = lock_file(&place)?;
        acquire(|| lock.try_lock(), deadline)?;
        let contents = shelf.contents();
        let db = migration::open(&place, &contents).with_context(|| {
            let place = place.display();
            format!("cannot open the points in {place}; deleting that folder starts afresh")
        })?;
        Ok(Self {
            contents,
            db,
            root,
            shelf,
            lock,
            _shelf_lock: shelf_lock,
        })
    }

    /// Those of a call's losses that the newest point could not make good, each with the reason.
    pub fn unheld(&self, losses: &[Loss]) -> Result<Vec<String>> {
        losses::unrecoverable(&self.db, &self.root, losses)
    }

    /// The points, and how the folder stands now. Nothing is stored. Nothing if there is no point.
    pub fn history(&mut self) -> Result<Option<History>> {
        let uncommitted = self.db.unchecked_transaction()?;
        let next = self.newest()? + 1;
        if next == 1 {
            return Ok(None);
        }
        self.doubt_newest()?;
        let recorder = Recorder {
            db: &uncommitted,
            root: &self.root,
            room: None,
            next,
        };
        recorder.record(&self.shelf.home, limits(&self.db)?)?;
        History::read(&uncommitted, &self.root, next).map(Some)
    }

    /// Makes the point that undoes an undo, which is on the disk before any file is written. It is the
    /// history's `present`. What a mode keeps it from storing first gets its old mode back.
    pub fn secure(&mut self, wish: &Wish) -> Result<History> {
        loop {
            let history = self.add_for_undo(&format!("loop-pack undo {}", wish.point))?;
            if !restore::unlock(&self.root, &history.way_back(wish).changes)? {
                return Ok(history);
            }
        }
    }

    /// Makes the point that undoes what the caller is about to write. [`Self::restore`] ends that.
    pub fn begin_undo(&mut self, call: &str) -> Result<i64> {
        Ok(self.add_for_undo(call)?.present)
    }

    /// A person has asked for it, so it may go below the floor.
    fn add_for_undo(&mut self, call: &str) -> Result<History> {
        self.db.pragma_update(None, "synchronous", "FULL")?;
        self.contents
            .db()?
            .pragma_update(None, "synchronous", "FULL")?;
        self.db.execute_batch("BEGIN")?;
        let id = self.add(Author::Undo, call, self.shelf.free_bytes()?, None)?;
        let history = History::read(&self.db, &self.root, id)?;
        self.db.execute_batch("COMMIT")?;
        Ok(history)
    }

    /// `plan` comes from the history that [`Self::secure`] gave. Returns what could not be restored.
    pub fn restore(mut self, plan: &Plan) -> Result<Vec<Kept>> {
        let kept = restore::apply(&self.contents, &self.root, plan)?;
        // What changes from now on is the person's.
        self.db.execute_batch("BEGIN; DELETE FROM activity")?;
        self.add(Author::Person, "", self.shelf.free_bytes()?, None)?;
        self.db.execute_batch("COMMIT")?;
        Ok(kept)
    }

    /// Returns who is at work in the folder now, in any conversation, and on which call.
    fn note_activity(&self, moment: &Moment) -> Result<(Author, String)> {
        let Moment {
            conversation,
            at_ms,
            author,
            call,
        } = moment;
        // Nobody waits for word of a call's end, so the next call can overtake it.
        self.db.execute(
            "INSERT INTO activity VALUES (?1, ?2, ?3, ?4) ON CONFLICT
             DO UPDATE SET at_ms = ?2, author = ?3, call = ?4 WHERE at_ms < ?2 OR ?3 = 'agent'",
            (conversation, at_ms, author, call),
        )?;
        let stale = "DELETE FROM activity WHERE at_ms < ?";
        self.db.execute(stale, [at_ms - ACTIVITY_MS])?;
        Ok(self.db.query_row(
            "SELECT author, call FROM activity
             ORDER BY author = 'agent' DESC, author = 'background' DESC, at_ms DESC",
            [],
            |row| row.try_into(),
        )?)
    }

    /// With no change, the newest point serves for this moment too. Returns its id.
    fn add(
        &mut self,
        author: Author,
        call: &str,
        room: u64,
        deadline: Option<Instant>,
    ) -> Result<i64> {
        self.doubt_newest()?;
        self.take_word(OVERTAKEN);
        self.take_word(UNENDED);
        let at_ms = sys::time::now_ms() as i64;
        let newest = self.newest()?;
        let recorder = Recorder {
            db: &self.db,
            root: &self.root,
            room: Some(Room {
                contents: &mut self.contents,
                bytes: room,
            }),
            next: newest + 1,
        };
        let has_changed = recorder.record(&self.shelf.home, limits(&self.db)?)?;
        let id = newest + i64::from(has_changed || newest == 0);
        let overtaking = self.take_word(OVERTAKEN);
        let is_late = overtaking.is_some() || deadline.is_some_and(|it| Instant::now() >= it);
        let (author, call) = match &overtaking {
            Some(call) => (Author::Agent, call.as_str()),
            None => (author, call),
        };
        // A scan that was overtaken and found nothing changed takes nothing from a sound point.
        self.db.execute(
            "INSERT INTO points VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT
             DO UPDATE SET at_ms = ?2, call = ?3, is_incomplete = min(is_incomplete, ?4), author = ?5",
            (id, at_ms, call, is_late, author),
        )?;
        Ok(id)
    }

    fn word(&self, file: &str) -> Option<String> {
        fs::read_to_string(self.shelf.place_of(&self.root).join(file)).ok()
    }

    fn take_word(&self, file: &str) -> Option<String> {
        let word = self.word(file)?;
        fs::remove_file(self.shelf.place_of(&self.root).join(file))
            .ok()
            .map(|()| word)
    }

    /// Where a point was missed, both a call and the person may have been at work since the newest.
    fn doubt_newest(&self) -> Result<()> {
        let doubt =
            "UPDATE points SET author = ?, call = coalesce(?, call) WHERE id = ? AND author = ?";
        if let Some(call) = self.word(OVERTAKEN) {
            self.db.execute(
                doubt,
                (Author::Background, call, self.newest()?, Author::Person),
            )?;
        }
        if self.word(UNENDED).is_some() {
            self.db.execute(
                doubt,
                (
                    Author::Background,
                    None::<String>,
                    self.newest()?,
                    Author::Agent,
                ),
            )?;
        }
        Ok(())
    }

    fn newest(&self) -> Result<i64> {
        let query = "SELECT coalesce(max(id), 0) FROM points";
        Ok(self.db.query_row(query, [], |row| row.get(0))?)
    }
}

/// It fails where there are no points to mislead.
fn leave_word(shelf: &Shelf, root: &Path, file: &str, text: &str) {
    let _ = root
        .canonicalize()
        .and_then(|root| fs::write(shelf.place_of(&root).join(file), text));
}

fn acquire(
    try_lock: impl Fn() -> Result<(), TryLockError>,
    deadline: Option<Instant>,
) -> Result<()> {
    loop {
        match try_lock() {
            Ok(()) => return Ok(()),
            Err(TryLockError::Error(error)) => return Err(error.into()),
            Err(_) if deadline.is_some_and(|it| Instant::now() >= it) => {
                bail!("an earlier one is still being made")
            }
            Err(_) => sleep(Duration::from_millis(2)),
        }
    }
}

pub fn limits(db: &Connection) -> Result<Limits> {
    let query = "SELECT keep_days, file_mb, total_mb FROM settings";
    let found = db.query_row(query, [], |row| {
        Ok(Limits {
            keep_days: row.get(0)?,
            file_mb: row.get(1)?,
            total_mb: row.get(2)?,
        })
    });
    Ok(found.optional()?.unwrap_or_default())
}
