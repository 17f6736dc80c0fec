//! Writes down how a tree differs from its newest point.

use std::collections::{HashMap, HashSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use rusqlite::Connection;
use rustix::fs::CWD;
use seams::undo::Limits;

use crate::contents::{self, Contents};
use crate::databases;
use crate::entry::{Entry, bytes, path};
use crate::history::Author;
use crate::left_out::LeftOut;
use crate::scan::{self, Found, Listing, Summary, UNSETTLED};
use crate::shelf::LOW_DISK;

/// Where the disk is tight, files above this size give way to the rest.
const LARGE_BYTES: u64 = 1 << 20;
/// Of one large folder's files, after each call. `undo` itself searches them all.
const MOST_SEARCHED: usize = 100_000;

/// Where the contents go, and how many bytes may.
pub struct Room<'a> {
    pub contents: &'a mut Contents,
    pub bytes: u64,
}

pub struct Recorder<'a> {
    pub db: &'a Connection,
    pub root: &'a Path,
    /// With none, files are only compared.
    pub room: Option<Room<'a>>,
    /// The point as of which differences are recorded.
    pub next: i64,
}

/// A file whose stamp has changed.
struct Reading<'a> {
    found: &'a Found,
    before: Option<Entry>,
    /// Nothing if it has gone meanwhile.
    now: Option<Entry>,
}

impl Recorder<'_> {
    /// Returns whether anything differs. `spared` is never entered.
    pub fn record(mut self, spared: &Path, limits: Limits) -> Result<bool> {
        let db = self.db;
        let mut query = db.prepare("SELECT path, stamp, bytes FROM folders")?;
        let rows = query.query_map([], |row| {
            let summary = Summary {
                stamp: row.get(1)?,
                bytes: row.get::<_, i64>(2)? as u64,
            };
            Ok((PathBuf::from(path(row.get_ref(0)?.as_blob()?)), summary))
        })?;
        let mut known = rows.collect::<Result<HashMap<_, _>, _>>()?;
        let mut has_changed = false;
        let mut listings = scan::scan(self.root, spared, limits, &known)?;
        crate::fitting::fit(&mut listings, limits);
        for listing in listings {
            let before = known.remove(&listing.path);
            let now = listing.summary();
            if now.stamp == UNSETTLED || before.is_none_or(|before| before.stamp != now.stamp) {
                has_changed |= self.folder(&listing, now)?;
            }
        }
        for gone in known.keys() {
            db.prepare_cached("DELETE FROM folders WHERE path = ?")?
                .execute([bytes(gone)])?;
            let close = "UPDATE entries SET until = ? WHERE folder = ? AND until IS NULL";
            db.prepare_cached(close)?
                .execute((self.next, bytes(gone)))?;
        }
        has_changed |= self.search_large_folders()?;
        // The pieces are stored before the point that needs them is.
        if let Some(room) = &mut self.room {
            room.contents.flush()?;
        }
        Ok(has_changed || !known.is_empty())
    }

    /// A scan does not enter them, so after a call they are searched for any change since it began.
    fn search_large_folders(&self) -> Result<bool> {
        let mut query = self.db.prepare(
            "SELECT folder, name, at_ms FROM entries, points
             WHERE left_out IS NOT NULL AND until IS NULL AND left_out = ?1 AND since < ?2 AND id = ?2 - 1 AND author = ?3",
        )?;
        let rows = query.query_map(
            (LeftOut::TooLargeIgnored, self.next, Author::Agent),
            |row| row.try_into(),
        )?;
        let mut changed = rows.collect::<Result<Vec<(Vec<u8>, Vec<u8>, i64)>, _>>()?;
        changed.retain(|(folder, name, at_ms)| {
            let whole = self.root.join(path(folder)).join(path(name));
            whole.is_dir() && scan::has_changed_since(&whole, *at_ms, MOST_SEARCHED)
        });
        for (folder, name, _) in &changed {
            self.close(folder, name)?;
            // Any other fingerprint makes it another version.
            self.db.execute(
                "INSERT INTO entries SELECT folder, name, until, NULL, mode, content, left_out, stamp, until
                 FROM entries WHERE folder = ? AND name = ? AND until = ?",
                (folder, name, self.next),
            )?;
        }
        Ok(!changed.is_empty())
    }

    fn folder(&mut self, listing: &Listing, mut summary: Summary) -> Result<bool> {
        let db = self.db;
        let folder = bytes(&listing.path);
        let mut query =
            db.prepare_cached("SELECT * FROM entries WHERE folder = ? AND until IS NULL")?;
        let rows = query.query_map([folder], |row| {
            Ok((row.get("name")?, (Entry::from_row(row)?, row.get("stamp")?)))
        })?;
        let mut recorded = rows.collect::<Result<HashMap<Vec<u8>, (Entry, i64)>, _>>()?;

        let mut readings = Vec::new();
        let mut databases = HashSet::new();
        for found in &listing.found {
            let (before, stamp) = recorded.remove(bytes(&found.name)).unzip();
            if stamp != Some(found.stamp()) || stamp == Some(UNSETTLED) {
                let now = self.entry(&listing.path, found, &mut databases)?;
                readings.push(Reading { found, before, now });
            }
        }
        databases.retain(|main| self.has_moved_on(listing, main));

        let mut has_changed = !recorded.is_empty();
        for name in recorded.keys() {
            self.close(folder, name)?;
        }
        for mut reading in readings {
            let is_torn = databases.contains(databases::main_file(reading.found.name.as_ref()));
            if let Some(now) = reading.now.as_mut().filter(|_| is_torn) {
                now.content.clear();
                now.left_out.get_or_insert(LeftOut::BeingWritten);
            }
            // No stamp would show that what kept it from being read has passed.
            let was_read =
                reading.now.as_ref().map(|now| now.left_out) == Some(reading.found.left_out);
            let stamp = if was_read {
                reading.found.stamp()
            } else {
                UNSETTLED
            };
            if !was_read {
                summary.stamp = UNSETTLED;
            }
            has_changed |= self.write(folder, reading, stamp)?;
        }
        db.prepare_cached("REPLACE INTO folders VALUES (?, ?, ?)")?
            .execute((folder, summary.stamp, summary.bytes as i64))?;
        Ok(has_changed)
    }

    /// Returns whether it is a new version.
    fn write(&self, folder: &[u8], reading: Reading, stamp: i64) -> Result<bool> {
        let name = bytes(&reading.found.name);
        if let (Some(before), Some(now)) = (&reading.before, &reading.now)
            && before.is_same(now)
            && before.left_out == now.left_out
        {
            let restamp = "UPDATE entries SET stamp = ?, fingerprint = ? WHERE folder = ? AND name = ? AND until IS NULL";
            let mut restamp = self.db.prepare_cached(restamp)?;
            restamp.execute((stamp, now.fingerprint, folder, name))?;
            return Ok(false);
        }
        self.close(folder, name)?;
        let Some(now) = reading.now else {
            return Ok(reading.before.is_some());
        };
        let add = "INSERT INTO entries VALUES (?, ?, ?, NULL, ?, ?, ?, ?, ?)";
        self.db.prepare_cached(add)?.execute((
            folder,
            name,
            self.next,
            now.mode,
            now.content,
            now.left_out,
            stamp,
            now.fingerprint,
        ))?;
        Ok(true)
    }

    fn close(&self, folder: &[u8], name: &[u8]) -> Result<()> {
        let close = "UPDATE entries SET until = ? WHERE folder = ? AND name = ? AND until IS NULL";
        self.db
            .prepare_cached(close)?
            .execute((self.next, folder, name))?;
        Ok(())
    }

    /// Whether any file of a database has changed since the folder was listed.
    fn has_moved_on(&self, listing: &Listing, main: &Path) -> bool {
        let is_member = |found: &&Found| {
            let name = Path::new(&found.name);
            databases::main_file(name) == main && !databases::is_an_index(name)
        };
        listing.found.iter().filter(is_member).any(|found| {
            let file = self.root.join(&listing.path).join(&found.name);
            let now = file.symlink_metadata().map(|now| scan::fingerprint(&now));
            found.fingerprint() != 0 && now.ok() != Some(found.fingerprint())
        })
    }

    /// Nothing if it has gone meanwhile. Adds its database's name to `databases`, if it has one.
    fn entry(
        &mut self,
        folder: &Path,
        found: &Found,
        databases: &mut HashSet<PathBuf>,
    ) -> Result<Option<Entry>> {
        let mut entry = Entry {
            mode: found.mode,
            content: Vec::new(),
            left_out: found.left_out.or(self.lack_of_room(found)),
            fingerprint: found.fingerprint(),
        };
        if entry.left_out.is_some() || entry.is_folder() {
            return Ok(Some(entry));
        }
        let main = databases::main_file(found.name.as_ref());
        let mut is_of_a_database = main != found.name;
        let file = self.root.join(folder).join(&found.name);
        let read = self.read(&file, &mut entry, &mut is_of_a_database)?;
        if is_of_a_database {
            databases.insert(main.into());
        }
        match read {
            Ok(()) => {}
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Err(_) => {
                entry.content.clear();
                entry.left_out = Some(LeftOut::Unreadable);
            }
        }
        Ok(Some(entry))
    }

    fn lack_of_room(&self, found: &Found) -> Option<LeftOut> {
        let room = self.room.as_ref().filter(|_| found.bytes > LARGE_BYTES)?;
        (room.contents.added_bytes + found.bytes > room.bytes / 2).then_some(LeftOut::NoDisk)
    }

    /// The inner error is the file's, and the outer one the store's.
    fn read(
        &mut self,
        file: &Path,
        entry: &mut Entry,
        is_a_database: &mut bool,
    ) -> Result<io::Result<()>> {
        let content = match contents::open(CWD, file, entry.kind()) {
            Ok(content) => content,
            Err(error) => return Ok(Err(error)),
        };
        for piece in contents::pieces(content) {
            let piece = match piece {
                Ok(piece) => piece,
                Err(error) => return Ok(Err(error)),
            };
            *is_a_database |= entry.content.is_empty() && databases::begins_one(&piece);
            let digest = contents::digest(&piece);
            entry.content.extend(digest);
            if let Some(room) = &mut self.room {
                room.contents.add(digest, &piece)?;
                ensure!(room.contents.added_bytes <= room.bytes, LOW_DISK);
            }
        }
        Ok(Ok(()))
    }
}
