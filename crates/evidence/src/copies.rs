//! A record's own copies of files, each under its digest. They outlast the restore points.

use std::fs;
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use sys::files;

/// As large as a restore point's files are by default.
const LARGEST_BYTES: u64 = 64 << 20;
pub const PRIVATE: u32 = 0o600;

/// One state of a file or a link.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Version {
    /// With the bits for its type.
    pub mode: u32,
    /// Missing if it is too large, or could not be read.
    pub digest: Option<String>,
}

/// Whether both are known to be the same. Nothing stands for a path with no file.
pub fn are_same(one: &Option<Version>, other: &Option<Version>) -> bool {
    one == other && one.as_ref().is_none_or(|it| it.digest.is_some())
}

pub struct Copies {
    pub folder: PathBuf,
}

impl Copies {
    pub fn keep(&self, mode: u32, content: &[u8]) -> Result<Version> {
        let digest = sys::sha256_hex(content);
        let file = self.folder.join(&digest);
        if !files::has_content(&file, content, PRIVATE) {
            fs::write(&file, content)
                .with_context(|| format!("cannot write {}", file.display()))?;
        }
        Ok(Version {
            mode,
            digest: Some(digest),
        })
    }

    /// Copies what is at a path now. A folder counts as nothing.
    pub fn keep_present(&self, file: &Path) -> Result<Option<Version>> {
        let found = match file.symlink_metadata() {
            Err(error) if matches!(error.kind(), NotFound | NotADirectory) => return Ok(None),
            found => found.with_context(|| format!("cannot read {}", file.display()))?,
        };
        let content = if found.is_dir() {
            return Ok(None);
        } else if found.is_symlink() {
            fs::read_link(file)
                .ok()
                .map(|target| target.into_os_string().into_vec())
        } else if found.is_file() && found.len() <= LARGEST_BYTES {
            fs::read(file).ok()
        } else {
            None
        };
        let mode = found.mode();
        match content {
            Some(content) => self.keep(mode, &content).map(Some),
            None => Ok(Some(Version { mode, digest: None })),
        }
    }

    pub fn read(&self, version: &Version) -> Result<Vec<u8>> {
        let digest = version
            .digest
            .as_ref()
            .context("it is too large to have been kept, or unreadable")?;
        let content = files::read(&self.folder.join(digest))?;
        ensure!(sys::sha256_hex(&content) == *digest, "its copy is damaged");
        Ok(content)
    }

    /// Empty for nothing, and for what has no copy.
    pub fn text(&self, version: &Option<Version>) -> String {
        let content = version.as_ref().and_then(|it| self.read(it).ok());
        String::from_utf8_lossy(&content.unwrap_or_default()).into()
    }

    /// Makes sure that a copy would outlast a power cut, before it becomes the only one.
    pub fn secure(&self, version: &Version) -> Result<()> {
        let digest = version
            .digest
            .as_ref()
            .context("it is too large to be set aside, or unreadable")?;
        fs::File::open(self.folder.join(digest))?.sync_all()?;
        Ok(fs::File::open(&self.folder)?.sync_all()?)
    }

    /// Gives a path below `root` this version, or removes it. No link on the way is followed.
    pub fn put(&self, root: &Path, path: &str, version: &Option<Version>) -> Result<()> {
        let put = || match version {
            Some(version) => undo::replace_file(
                root,
                path.as_ref(),
                Some((version.mode, &self.read(version)?)),
            ),
            None => undo::replace_file(root, path.as_ref(), None),
        };
        put().with_context(|| format!("cannot write {path}"))
    }
}
