//! Writes down how a tree differs from its newest point.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rusqlite::Connection;
use rustix::fs::CWD;

use crate::contents;
use crate::coverage::{LeftOut, Limits};
use crate::entry::{Entry, bytes, path};
use crate::scan::{self, Found, Listing, Summary, UNSETTLED};

/// What differs is recorded as of point `next`. Returns whether anything does.
pub fn record(
    db: &Connection,
    root: &Path,
    spared: &Path,
    limits: Limits,
    next: i64,
) -> Result<bool> {
    let mut query = db.prepare("SELECT path, stamp, bytes FROM folders")?;
    let rows = query.query_map([], |row| {
        let summary = Summary {
            stamp: row.get(1)?,
            bytes: row.get::<_, i64>(2)? as u64,
        };
        Ok((PathBuf::from(path(row.get_ref(0)?.as_blob()?)), summary))
    })?;
    let mut known = rows.collect::<Result<HashMap<_, _>, _>>()?;
    let mut recorder = Recorder {
        db,
        root,
        limits,
        next,
        has_changed: false,
    };
    for listing in scan::scan(root, spared, limits, &known)? {
        let (before, now) = (known.remove(&listing.path), listing.summary());
        if now.stamp == UNSETTLED || before.is_none_or(|before| before.stamp != now.stamp) {
            recorder.folder(&listing, now)?;
        }
    }
    for gone in known.keys() {
        db.prepare_cached("DELETE FROM folders WHERE path = ?")?
            .execute([bytes(gone)])?;
        let mut close =
            db.prepare_cached("UPDATE entries SET until = ? WHERE folder = ? AND until IS NULL")?;
        close.execute((next, bytes(gone)))?;
    }
    Ok(recorder.has_changed || !known.is_empty())
}

struct Recorder<'a> {
    db: &'a Connection,
    root: &'a Path,
    limits: Limits,
    next: i64,
    has_changed: bool,
}

impl Recorder<'_> {
    fn folder(&mut self, listing: &Listing, mut summary: Summary) -> Result<()> {
        let (db, folder) = (self.db, bytes(&listing.path));
        let mut query =
            db.prepare_cached("SELECT * FROM entries WHERE folder = ? AND until IS NULL")?;
        let rows = query.query_map([folder], |row| {
            Ok((row.get("name")?, (Entry::from_row(row)?, row.get("stamp")?)))
        })?;
        let mut held = rows.collect::<Result<HashMap<Vec<u8>, (Entry, i64)>, _>>()?;
        let mut close = db.prepare_cached(
            "UPDATE entries SET until = ? WHERE folder = ? AND name = ? AND until IS NULL",
        )?;
        for found in &listing.found {
            let (name, mut stamp) = (bytes(&found.name), found.stamp());
            let before = held.remove(name);
            if stamp != UNSETTLED && before.as_ref().is_some_and(|(_, then)| *then == stamp) {
                continue;
            }
            let now = self.entry(&listing.path, found)?;
            if now
                .as_ref()
                .is_none_or(|now| now.left_out.is_some() && found.left_out.is_none())
            {
                // It could not be read, which no stamp would show to have passed.
                (stamp, summary.stamp) = (UNSETTLED, UNSETTLED);
            }
            if before.map(|(entry, _)| entry) == now {
                let restamp =
                    "UPDATE entries SET stamp = ? WHERE folder = ? AND name = ? AND until IS NULL";
                db.prepare_cached(restamp)?.execute((stamp, folder, name))?;
                continue;
            }
            self.has_changed = true;
            close.execute((self.next, folder, name))?;
            if let Some(now) = now {
                let mut add =
                    db.prepare_cached("INSERT INTO entries VALUES (?, ?, ?, NULL, ?, ?, ?, ?)")?;
                add.execute((
                    folder,
                    name,
                    self.next,
                    now.mode,
                    now.content,
                    now.left_out,
                    stamp,
                ))?;
            }
        }
        for gone in held.keys() {
            self.has_changed = true;
            close.execute((self.next, folder, gone))?;
        }
        db.prepare_cached("REPLACE INTO folders VALUES (?, ?, ?)")?
            .execute((folder, summary.stamp, summary.bytes as i64))?;
        Ok(())
    }

    /// Nothing if it has gone meanwhile.
    fn entry(&self, folder: &Path, found: &Found) -> Result<Option<Entry>> {
        let mut entry = Entry {
            mode: found.mode,
            content: Vec::new(),
            left_out: None,
        };
        let mut left_out = found.left_out;
        if left_out.is_none() && !entry.is_folder() {
            let file = self.root.join(folder).join(&found.name);
            match contents::read(
                CWD,
                &file,
                entry.kind(),
                found.bytes.max(self.limits.file_bytes()),
            ) {
                Ok(content) => entry.content = contents::store(self.db, &content)?,
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
                Err(error) if error.kind() == ErrorKind::FileTooLarge => {
                    left_out = Some(LeftOut::TooLarge)
                }
                Err(_) => left_out = Some(LeftOut::Unreadable),
            }
        }
        entry.left_out = left_out.map(|reason| reason.reason().into());
        Ok(Some(entry))
    }
}
