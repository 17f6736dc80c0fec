//! Files' contents, in pieces, so that a large file that changes a little costs little.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::BorrowedFd;
use std::path::Path;

use anyhow::{Result, ensure};
use flate2::Compression;
use flate2::read::ZlibDecoder;
use flate2::write::ZlibEncoder;
use rusqlite::Connection;
use rustix::fs::{CWD, FileType, Mode, OFlags, openat, readlinkat};
use sha2::{Digest, Sha256};

use crate::entry::Entry;

const PIECE_BYTES: usize = 256 << 10;
pub const DIGEST_BYTES: usize = 32;

/// A file's content or a link's target. The path is never followed to its end.
pub fn read(
    folder: BorrowedFd,
    path: &Path,
    kind: FileType,
    most_bytes: u64,
) -> io::Result<Vec<u8>> {
    if kind == FileType::Symlink {
        return Ok(readlinkat(folder, path, Vec::new())?.into_bytes());
    }
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let mut content = Vec::new();
    File::from(openat(folder, path, flags, Mode::empty())?)
        .take(most_bytes + 1)
        .read_to_end(&mut content)?;
    match content.len() as u64 > most_bytes {
        true => Err(io::ErrorKind::FileTooLarge.into()),
        false => Ok(content),
    }
}

/// A file that cannot be read is not known to.
pub fn differs(file: &Path, entry: &Entry) -> bool {
    let most_bytes = entry.content.len() / DIGEST_BYTES * PIECE_BYTES;
    match read(CWD, file, entry.kind(), most_bytes as u64) {
        Ok(content) => digests(&content) != entry.content,
        Err(error) => error.kind() != io::ErrorKind::PermissionDenied,
    }
}

pub fn digests(content: &[u8]) -> Vec<u8> {
    content
        .chunks(PIECE_BYTES)
        .flat_map(Sha256::digest)
        .collect()
}

/// Returns its digests.
pub fn store(db: &Connection, content: &[u8]) -> Result<Vec<u8>> {
    let digests = digests(content);
    for (piece, digest) in content
        .chunks(PIECE_BYTES)
        .zip(digests.chunks(DIGEST_BYTES))
    {
        if !db
            .prepare_cached("SELECT 1 FROM pieces WHERE digest = ?")?
            .exists([digest])?
        {
            let mut packed = ZlibEncoder::new(Vec::new(), Compression::fast());
            packed.write_all(piece)?;
            db.prepare_cached("INSERT INTO pieces VALUES (?, ?)")?
                .execute((digest, packed.finish()?))?;
        }
    }
    Ok(digests)
}

pub fn load(db: &Connection, wanted: &[u8]) -> Result<Vec<u8>> {
    let mut content = Vec::new();
    for digest in wanted.chunks(DIGEST_BYTES) {
        let mut query = db.prepare_cached("SELECT packed FROM pieces WHERE digest = ?")?;
        let packed: Vec<u8> = query.query_row([digest], |row| row.get(0))?;
        ZlibDecoder::new(&packed[..]).read_to_end(&mut content)?;
    }
    ensure!(digests(&content) == wanted, "its stored copy is damaged");
    Ok(content)
}
