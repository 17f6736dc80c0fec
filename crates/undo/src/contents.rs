//! Files' contents, in pieces, so that a large file that changes a little costs little.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, Cursor, Read, Write};
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::read::ZlibDecoder;
use flate2::write::ZlibEncoder;
use rusqlite::{Connection, TransactionBehavior};
use rustix::fs::{CWD, FileType, Mode, OFlags, openat, readlinkat};
use sha2::{Digest, Sha256};

use crate::entry::Entry;

const FORMAT: i64 = 1;
const PIECE_BYTES: u64 = 256 << 10;
pub const DIGEST_BYTES: usize = 32;
/// Written at once. It bounds the write-ahead file, and the time for which other folders wait.
const BATCH_BYTES: usize = 4 << 20;
const PATIENCE: Duration = Duration::from_secs(60);

/// A file's content or a link's target. The path is never followed to its end.
pub fn open(folder: BorrowedFd, path: &Path, kind: FileType) -> io::Result<Box<dyn Read>> {
    if kind == FileType::Symlink {
        let target = readlinkat(folder, path, Vec::new())?;
        return Ok(Box::new(Cursor::new(target.into_bytes())));
    }
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(openat(folder, path, flags, Mode::empty())?);
    // One that grows as fast as it is read must still have an end.
    let length = file.metadata()?.len();
    Ok(Box::new(file.take(length)))
}

pub fn pieces(mut content: impl Read) -> impl Iterator<Item = io::Result<Vec<u8>>> {
    std::iter::from_fn(move || {
        let mut piece = Vec::new();
        match content.by_ref().take(PIECE_BYTES).read_to_end(&mut piece) {
            Ok(0) => None,
            outcome => Some(outcome.map(|_| piece)),
        }
    })
}

pub fn digest(piece: &[u8]) -> [u8; DIGEST_BYTES] {
    Sha256::digest(piece).into()
}

/// Whether the file has the entry's content.
pub fn matches(folder: BorrowedFd, path: &Path, entry: &Entry) -> io::Result<bool> {
    let mut wanted = entry.content.chunks(DIGEST_BYTES);
    for piece in pieces(open(folder, path, entry.kind())?) {
        if wanted.next() != Some(&digest(&piece?)[..]) {
            return Ok(false);
        }
    }
    Ok(wanted.next().is_none())
}

/// A file that cannot be read is not known to.
pub fn differs(file: &Path, entry: &Entry) -> bool {
    match matches(CWD, file, entry) {
        Ok(is_same) => !is_same,
        Err(error) => error.kind() != io::ErrorKind::PermissionDenied,
    }
}

/// The pieces of all of a home's folders, so that a repository's worktrees share them.
pub struct Contents {
    path: PathBuf,
    /// A point that finds no change does not open it.
    db: OnceCell<Connection>,
    batch: HashMap<[u8; DIGEST_BYTES], Vec<u8>>,
    batch_bytes: usize,
    /// What has been added through this handle.
    pub added_bytes: u64,
}

impl Contents {
    pub fn at(path: PathBuf) -> Self {
        Self {
            path,
            db: OnceCell::new(),
            batch: HashMap::new(),
            batch_bytes: 0,
            added_bytes: 0,
        }
    }

    pub fn db(&self) -> Result<&Connection> {
        if let Some(db) = self.db.get() {
            return Ok(db);
        }
        let db = connect(&self.path).with_context(|| {
            let shelf = self.path.parent().unwrap_or(&self.path).display();
            format!("cannot open the points in {shelf}; deleting that folder starts afresh")
        })?;
        Ok(self.db.get_or_init(|| db))
    }

    /// It is on the disk after the next [`Self::flush`].
    pub fn add(&mut self, digest: [u8; DIGEST_BYTES], piece: &[u8]) -> Result<()> {
        if self.batch.contains_key(&digest) || self.has(&digest)? {
            return Ok(());
        }
        let mut packed = ZlibEncoder::new(Vec::new(), Compression::fast());
        packed.write_all(piece)?;
        let packed = packed.finish()?;
        self.added_bytes += packed.len() as u64;
        self.batch_bytes += packed.len();
        self.batch.insert(digest, packed);
        if self.batch_bytes > BATCH_BYTES {
            self.flush()?;
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        let batch = std::mem::take(&mut self.batch);
        self.batch_bytes = 0;
        if batch.is_empty() {
            return Ok(());
        }
        let writing =
            rusqlite::Transaction::new_unchecked(self.db()?, TransactionBehavior::Immediate)?;
        for (digest, packed) in batch {
            let mut insert =
                writing.prepare_cached("INSERT OR IGNORE INTO pieces VALUES (?, ?)")?;
            insert.execute((&digest[..], packed))?;
        }
        Ok(writing.commit()?)
    }

    fn has(&self, digest: &[u8]) -> Result<bool> {
        let query = "SELECT 1 FROM pieces WHERE digest = ?";
        Ok(self.db()?.prepare_cached(query)?.exists([digest])?)
    }

    /// Whether every piece of an entry's content is stored.
    pub fn has_all_of(&self, entry: &Entry) -> Result<bool> {
        let mut digests = entry.content.chunks(DIGEST_BYTES);
        digests.try_fold(true, |all, digest| Ok(all && self.has(digest)?))
    }

    pub fn write_out(&self, entry: &Entry, output: &mut dyn Write) -> Result<()> {
        let query = "SELECT packed FROM pieces WHERE digest = ?";
        for wanted in entry.content.chunks(DIGEST_BYTES) {
            let mut query = self.db()?.prepare_cached(query)?;
            let packed = query.query_row([wanted], |row| row.get::<_, Vec<u8>>(0));
            let mut piece = Vec::new();
            ZlibDecoder::new(&packed.context("its stored copy is missing")?[..])
                .read_to_end(&mut piece)?;
            ensure!(digest(&piece) == wanted, "its stored copy is damaged");
            output.write_all(&piece)?;
        }
        Ok(())
    }

    /// Nobody else may be using the home's points.
    pub fn keep_only(&self, needed: &HashSet<Vec<u8>>) -> Result<()> {
        if !self.path.exists() {
            return Ok(());
        }
        let db = self.db()?;
        // What expires must not stay readable in a free page.
        db.pragma_update(None, "secure_delete", "ON")?;
        let mut query = db.prepare("SELECT digest FROM pieces")?;
        let all = query.query_map([], |row| row.get::<_, Vec<u8>>(0))?;
        let mut unneeded = all.collect::<Result<Vec<_>, _>>()?;
        unneeded.retain(|digest| !needed.contains(digest));
        // A few at a time, since deleting takes room too, and the disk may be nearly full.
        for some in unneeded.chunks(64) {
            let deleting = db.unchecked_transaction()?;
            for digest in some {
                deleting.execute("DELETE FROM pieces WHERE digest = ?", [digest])?;
            }
            deleting.commit()?;
        }
        shrink(db)
    }
}

/// Gives a database's free pages and its write-ahead file back to the disk.
pub fn shrink(db: &Connection) -> Result<()> {
    // It frees a page for each row that is asked for.
    db.pragma_query(None, "incremental_vacuum", |_| Ok(()))?;
    Ok(db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))?)
}

fn connect(path: &Path) -> Result<Connection> {
    // SQLite does not wait for another process that is making the same file.
    let folder = File::open(path.parent().unwrap_or(path))?;
    folder.lock()?;
    let db = Connection::open(path)?;
    db.busy_timeout(PATIENCE)?;
    db.pragma_update(None, "synchronous", "NORMAL")?;
    let format: i64 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if format == 0 {
        db.execute_batch(&format!(
            "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; BEGIN;
             CREATE TABLE pieces (digest BLOB PRIMARY KEY, packed BLOB NOT NULL);
             PRAGMA user_version = {FORMAT}; COMMIT"
        ))?;
    }
    ensure!(
        format <= FORMAT,
        "they have format {format}, which needs a newer loop-pack"
    );
    Ok(db)
}
