//! Finds transcripts, and tells which harness wrote each.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use rusqlite::{Connection, OpenFlags};
use sys::text::any_of;
use walkdir::WalkDir;

use crate::Skipped;
use crate::format::{Signature, Source};
use crate::rows::Rows;
use crate::text::printable;

/// How far into a file its harness and first time must show.
const OPENING_ROWS: usize = 100;

pub struct Transcript {
    pub path: PathBuf,
    pub harness: Source,
    began: Option<Timestamp>,
    /// Its id, if the file is a database of many.
    id: Option<String>,
}

/// Oldest first, so that history copied into a fork is credited to the original.
pub fn find(
    paths: &[PathBuf],
    sources: &[Source],
    skipped: &mut Skipped,
) -> Result<Vec<Transcript>> {
    let mut found = Vec::new();
    for path in paths {
        let metadata = path.metadata().with_context(|| cannot_read(path))?;
        if metadata.is_dir() {
            find_under(path, sources, &mut found, skipped)?;
            continue;
        }
        let name = shown(path);
        ensure!(
            metadata.is_file(),
            "{name} is a pipe or a device; save the transcript to a file and name that"
        );
        if let Some(all) = in_database(path, sources) {
            found.extend(all);
            continue;
        }
        match Transcript::recognise(path, sources)? {
            Some(transcript) => found.push(transcript),
            None => bail!(
                "{name} is not a {} transcript; \
                 name an uncompressed UTF-8 .jsonl file or a database as the harness wrote it, or a folder of them",
                any_of(sources.iter().map(|source| source.title))
            ),
        }
    }
    found.sort_by(|a, b| (a.began, &a.path, &a.id).cmp(&(b.began, &b.path, &b.id)));
    found.dedup_by(|a, b| a.path == b.path && a.id == b.id);
    Ok(found)
}

fn find_under(
    folder: &Path,
    sources: &[Source],
    found: &mut Vec<Transcript>,
    skipped: &mut Skipped,
) -> Result<()> {
    for entry in WalkDir::new(folder) {
        let entry = entry.with_context(|| cannot_read(folder))?;
        // Not only the extension, so that a compressed transcript is at least reported as skipped.
        if entry.file_name().to_string_lossy().contains(".jsonl") && entry.path().is_file() {
            match Transcript::recognise(entry.path(), sources)? {
                Some(transcript) => found.push(transcript),
                None => skipped.other_files += 1,
            }
        } else if entry.path().extension().is_some_and(|kind| kind == "db")
            && entry.path().is_file()
        {
            found.extend(in_database(entry.path(), sources).into_iter().flatten());
        }
    }
    Ok(())
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)
}

/// Nothing if it is no harness's database.
fn in_database(path: &Path, sources: &[Source]) -> Option<Vec<Transcript>> {
    let database = connect(path).ok()?;
    sources.iter().find_map(|&harness| {
        let mut select = database.prepare(harness.database?.conversations).ok()?;
        let transcripts = select.query_map([], |row| {
            Ok(Transcript {
                path: path.into(),
                harness,
                began: Timestamp::from_millisecond(row.get(1)?).ok(),
                id: row.get(0)?,
            })
        });
        transcripts.ok()?.collect::<Result<_, _>>().ok()
    })
}

pub fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", shown(path))
}

fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy())
}

impl Transcript {
    /// `None` stands for a row that is too long or not UTF-8.
    pub fn each_row(&self, mut visit: impl FnMut(Option<&str>) -> Result<()>) -> Result<()> {
        if let Some((database, id)) = self.harness.database.zip(self.id.as_ref()) {
            let connection = connect(&self.path)?;
            let mut select = connection.prepare(database.rows)?;
            let mut rows = select.query([id])?;
            while let Some(row) = rows.next()? {
                visit(row.get_ref(0)?.as_str().ok())?;
            }
            return Ok(());
        }
        let mut rows = Rows::open(&self.path)?;
        while let Some(row) = rows.next()? {
            visit(row)?;
        }
        Ok(())
    }

    fn recognise(path: &Path, sources: &[Source]) -> Result<Option<Self>> {
        let unreadable = || cannot_read(path);
        let mut rows = Rows::open(path).with_context(unreadable)?;
        let mut harness = None;
        let mut began = None;
        for _ in 0..OPENING_ROWS {
            let Some(row) = rows.next().with_context(unreadable)? else {
                break;
            };
            if let Some(signature) = row.and_then(Signature::of) {
                let wrote = |source: &Source| (source.wrote)(&signature);
                harness = harness.or(sources.iter().copied().find(wrote));
                began = began.or(signature.timestamp());
            }
            if harness.is_some() && began.is_some() {
                break;
            }
        }
        Ok(harness.map(|harness| Self {
            path: path.to_owned(),
            harness,
            began,
            id: None,
        }))
    }
}
