//! What a point holds for one path.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::FileType;

pub const GIT: &str = ".git";
/// What a restore writes before it renames. No point holds such a name.
pub const UNFINISHED: &str = ".loop-pack-undo";

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// With the bits for its type.
    pub mode: u32,
    /// The digests of its pieces. A link's content is its target.
    pub(crate) content: Vec<u8>,
    /// Why the point has only its name.
    pub left_out: Option<String>,
}

impl Entry {
    pub(crate) fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.mode as _)
    }

    pub fn is_folder(&self) -> bool {
        self.kind() == FileType::Directory
    }

    pub(crate) fn from_row(row: &rusqlite::Row) -> rusqlite::Result<Self> {
        Ok(Self {
            mode: row.get("mode")?,
            content: row.get("content")?,
            left_out: row.get("left_out")?,
        })
    }
}

/// Names need not be text, so the database has their bytes.
pub fn bytes(path: &(impl AsRef<OsStr> + ?Sized)) -> &[u8] {
    path.as_ref().as_bytes()
}

pub fn path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}
