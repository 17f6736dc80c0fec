//! Reads what a harness has added to its transcript, for the facts that its events leave out.
//!
//! The formats are not public, so a row that cannot be read is skipped and never an error.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};

use anyhow::Result;
use host_shim::Session;
use serde_json::Value;

use super::exclusively;
use super::notes::{Json, Text};
use super::payload::Payload;

const OFFSET: Json<u64> = Json::new("transcript offset");
/// A wait reads on by itself, from a place of its own, and has no event to name the file.
const FOLLOWED: Text = Text("followed transcript");
const FOLLOWED_OFFSET: Json<u64> = Json::new("followed offset");
/// What lies further back was written while the pack was not looking.
const LONGEST_CATCH_UP: u64 = 16 << 20;

/// What the transcript holds now is history, from before a resume or a fork.
pub fn skip(session: &mut Session, payload: &Payload) -> Result<()> {
    let length = length(payload.text("transcript_path"));
    FOLLOWED_OFFSET.write(session, Some(&length))?;
    OFFSET.write(session, Some(&length))
}

pub fn follow(session: &mut Session, payload: &Payload) -> Result<()> {
    FOLLOWED.write(session, Some(payload.text("transcript_path")))
}

/// The rows added since the last call, to the transcript that was given to [`follow`].
pub fn take_followed(session: &mut Session) -> Result<Vec<Value>> {
    let _alone = exclusively(&session.pack().home)?;
    handle_followed(session, |_, rows| Ok(rows))
}

/// The same, but the rows come again unless `handle` succeeds. Two processes may both get them.
pub fn handle_followed<T>(
    session: &mut Session,
    handle: impl FnOnce(&mut Session, Vec<Value>) -> Result<T>,
) -> Result<T> {
    let path = FOLLOWED.read(session)?.unwrap_or_default();
    handle_new(session, FOLLOWED_OFFSET, &path, handle)
}

/// The rows added since the last call.
pub fn take_new(session: &mut Session, path: &str) -> Result<Vec<Value>> {
    handle_new(session, OFFSET, path, |_, rows| Ok(rows))
}

fn handle_new<T>(
    session: &mut Session,
    place: Json<u64>,
    path: &str,
    handle: impl FnOnce(&mut Session, Vec<Value>) -> Result<T>,
) -> Result<T> {
    let offset = place.read(session)?.unwrap_or(0);
    let length = length(path);
    let from = offset.clamp(length.saturating_sub(LONGEST_CATCH_UP), length);
    let (rows, end) = read_from(path, from).unwrap_or((Vec::new(), from));
    let handled = handle(session, rows)?;
    if length > 0 {
        place.write(session, Some(&end))?;
    }
    Ok(handled)
}

/// The rows in the last `bytes` of a transcript.
pub fn tail(path: &str, bytes: u64) -> Vec<Value> {
    let read = read_from(path, length(path).saturating_sub(bytes));
    read.map(|(rows, _)| rows).unwrap_or_default()
}

pub fn first_row(path: &str) -> Option<Value> {
    let line = BufReader::new(File::open(path).ok()?).lines().next()?;
    serde_json::from_str(&line.ok()?).ok()
}

/// Also returns where the last whole line ends.
fn read_from(path: &str, mut offset: u64) -> io::Result<(Vec<Value>, u64)> {
    let mut file = BufReader::new(File::open(path)?);
    file.seek(SeekFrom::Start(offset))?;
    let mut rows = Vec::new();
    let mut line = Vec::new();
    while file.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
        offset += line.len() as u64;
        rows.extend(serde_json::from_slice::<Value>(&line));
        line.clear();
    }
    Ok((rows, offset))
}

fn length(path: &str) -> u64 {
    fs::metadata(path).map_or(0, |file| file.len())
}
