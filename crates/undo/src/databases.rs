//! A database and its side files are one unit: a part of one state beside a part of another is corrupt.

use std::fs::File;
use std::path::{Path, PathBuf};

use rustix::process::{Flock, FlockType, fcntl_getlk};

use crate::entry::{self, bytes};

/// SQLite's, and DuckDB's.
const SIDES: [&str; 4] = ["-wal", "-journal", ".wal", "-shm"];

/// The database that this would be a side file of, or else itself.
pub fn main_file(path: &Path) -> &Path {
    let stripped = SIDES
        .iter()
        .find_map(|side| bytes(path).strip_suffix(side.as_bytes()));
    let named = stripped.filter(|rest| !rest.is_empty() && !rest.ends_with(b"/"));
    named.map_or(path, entry::path)
}

/// The database first, and then the side files that it could have.
pub fn members(main: &Path) -> impl Iterator<Item = PathBuf> {
    let with = move |side: &str| entry::path(&[bytes(main), side.as_bytes()].concat()).into();
    [""].into_iter().chain(SIDES).map(with)
}

/// Readers write this one too, and SQLite makes it anew.
pub fn is_an_index(path: &Path) -> bool {
    bytes(path).ends_with(b"-shm")
}

pub fn begins_one(first_piece: &[u8]) -> bool {
    first_piece.starts_with(b"SQLite format 3\0")
}

/// This sees a process in a container too, whose open files have other paths.
pub fn is_locked(file: &Path) -> bool {
    let any_lock = Flock::from(FlockType::WriteLock);
    let lock_on = |file: File| fcntl_getlk(file, &any_lock).ok().flatten();
    file.is_file() && File::open(file).ok().and_then(lock_on).is_some()
}
