//! Where a home keeps its points: a folder for each working folder, and their contents beside those.

use std::fs::{self, DirBuilder, File};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use crate::contents::Contents;
use crate::entry::bytes;

/// Points leave this much of their disk free.
pub const FLOOR_BYTES: u64 = 512 << 20;
pub const LOW_DISK: &str = "points leave 512 MiB of the disk free, and there is no more than that";
/// A working folder's is touched at every point, so its time says when the folder was last used.
/// The shelf's is shared by all who use points, and is exclusive for whoever deletes contents.
pub const LOCK: &str = "lock";

/// The place where one home keeps the restore points of all its working folders.
#[derive(Clone)]
pub struct Shelf {
    pub(crate) home: PathBuf,
    /// `loop-pack/undo` in the home. It may not exist yet.
    pub folder: PathBuf,
}

impl Shelf {
    /// The shelf of the home at this path. Nothing is read or created.
    pub fn of(home: &Path) -> Self {
        Self {
            home: home.into(),
            folder: home.join("loop-pack/undo"),
        }
    }

    /// When an agent was last at work in a folder, if there are points of it.
    pub fn last_used(&self, root: &Path) -> Option<SystemTime> {
        last_used(&self.place_of(root))
    }

    /// The room that all its points take.
    pub fn bytes(&self) -> u64 {
        let files = WalkDir::new(&self.folder).into_iter().flatten();
        let sizes = files.flat_map(|file| file.metadata());
        sizes.filter(|it| it.is_file()).map(|it| it.len()).sum()
    }

    /// Why no point can be made, if the disk is why.
    pub fn lack_of_room(&self) -> Option<&'static str> {
        self.free_bytes()
            .is_ok_and(|free| free <= FLOOR_BYTES)
            .then_some(LOW_DISK)
    }

    pub(crate) fn place_of(&self, root: &Path) -> PathBuf {
        let digest = Sha256::digest(bytes(root));
        self.folder.join(hex::encode(&digest[..12]))
    }

    pub(crate) fn places(&self) -> Result<Vec<PathBuf>> {
        let entries = fs::read_dir(&self.folder)?.flatten();
        Ok(entries
            .map(|it| it.path())
            .filter(|it| it.is_dir())
            .collect())
    }

    pub(crate) fn contents(&self) -> Contents {
        Contents::at(self.folder.join("contents.db"))
    }

    pub(crate) fn free_bytes(&self) -> Result<u64> {
        let nearest = self.folder.ancestors().find(|it| it.exists());
        let disk = rustix::fs::statvfs(nearest.unwrap_or(&self.home))?;
        Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
    }
}

pub fn last_used(place: &Path) -> Option<SystemTime> {
    place.join(LOCK).metadata().ok()?.modified().ok()
}

/// Makes the folder too, which only the user can enter: points can contain secrets.
pub fn lock_file(folder: &Path) -> Result<File> {
    let open = || {
        match DirBuilder::new().mode(0o700).create(folder) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
            _ => {}
        }
        File::options()
            .create(true)
            .append(true)
            .open(folder.join(LOCK))
    };
    open().with_context(|| format!("cannot write in {}", folder.display()))
}
