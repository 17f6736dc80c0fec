//! Finds transcripts, and tells which harness wrote each.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use walkdir::WalkDir;

use crate::Skipped;
use crate::format::{Signature, Source};
use crate::rows::Rows;
use crate::text::{any_of, printable};

/// How far into a file its harness and first time must show.
const OPENING_ROWS: usize = 100;

pub struct Transcript {
    pub path: PathBuf,
    pub harness: Source,
    began: Option<Timestamp>,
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
        match Transcript::recognise(path, sources)? {
            Some(transcript) => found.push(transcript),
            None => bail!(
                "{name} is not a {} transcript; \
                 name an uncompressed UTF-8 .jsonl file as the harness wrote it, or a folder of them",
                any_of(sources.iter().map(|source| source.title))
            ),
        }
    }
    found.sort_by(|a, b| (a.began, &a.path).cmp(&(b.began, &b.path)));
    found.dedup_by(|a, b| a.path == b.path);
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
        }
    }
    Ok(())
}

pub fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", shown(path))
}

fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy())
}

impl Transcript {
    fn recognise(path: &Path, sources: &[Source]) -> Result<Option<Self>> {
        let (harness, began) = opening(path, sources).with_context(|| cannot_read(path))?;
        Ok(harness.map(|harness| Self {
            path: path.to_owned(),
            harness,
            began,
        }))
    }
}

fn opening(path: &Path, sources: &[Source]) -> io::Result<(Option<Source>, Option<Timestamp>)> {
    let mut rows = Rows::open(path)?;
    let (mut harness, mut began) = (None, None);
    for _ in 0..OPENING_ROWS {
        let Some(row) = rows.next()? else { break };
        if let Some(signature) = row.and_then(Signature::of) {
            harness = harness.or(sources
                .iter()
                .copied()
                .find(|source| (source.wrote)(&signature)));
            began = began.or(signature.timestamp());
        }
        if harness.is_some() && began.is_some() {
            break;
        }
    }
    Ok((harness, began))
}
