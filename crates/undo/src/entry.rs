//! What a point stores for one path.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::FileType;

use crate::left_out::LeftOut;

pub const GIT: &str = ".git";
/// What a restore writes before it renames. No point has such a name.
pub const UNFINISHED: &str = ".loop-pack-undo";

/// One version of a file, link or folder, as a point records it.
#[derive(Clone, Debug)]
pub struct Entry {
    /// With the bits for its type.
    pub mode: u32,
    /// The digests of its pieces. A link's content is its target.
    pub(crate) content: Vec<u8>,
    /// Why the point has only its name.
    pub left_out: Option<LeftOut>,
    /// Tells whether what is left out has changed. It survives a move. Zero if there is none.
    pub(crate) fingerprint: i64,
}

impl Entry {
    pub(crate) fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.mode as _)
    }

    /// Whether it is a folder itself. A link to one is not.
    pub fn is_folder(&self) -> bool {
        self.kind() == FileType::Directory
    }

    /// Whether both are the same file, even if only one of them is stored.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        let is_same_content = match (self.left_out, other.left_out) {
            (None, None) => self.content == other.content,
            (Some(_), Some(_)) => self.fingerprint == other.fingerprint,
            _ => self.fingerprint == other.fingerprint && !self.is_folder(),
        };
        self.mode == other.mode && is_same_content
    }

    pub(crate) fn from_row(row: &rusqlite::Row) -> rusqlite::Result<Self> {
        Ok(Self {
            mode: row.get("mode")?,
            content: row.get("content")?,
            left_out: row.get("left_out")?,
            fingerprint: row.get("fingerprint")?,
        })
    }
}

/// Nothing stands for a path that does not exist.
pub fn are_same(one: Option<&Entry>, other: Option<&Entry>) -> bool {
    match (one, other) {
        (Some(one), Some(other)) => one.is_same(other),
        _ => one.is_none() && other.is_none(),
    }
}

/// Names need not be text, so the database has their bytes.
pub fn bytes(path: &(impl AsRef<OsStr> + ?Sized)) -> &[u8] {
    path.as_ref().as_bytes()
}

pub fn path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}
