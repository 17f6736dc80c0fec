//! The right to change a home's builds and wiring.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use host_shim::{Home, create_private_dir};
use jiff::Timestamp;
use sys::{files, progress};

use super::Builds;

/// Held by one command at a time. The kernel releases it if the command is killed.
pub struct Lock {
    _home: File,
    pack_dir: PathBuf,
    scratch: PathBuf,
}

impl Lock {
    /// Waits for its turn, then clears away whatever an interrupted command left.
    pub fn take(home: &Home) -> Result<Self> {
        let context = || format!("cannot open the home {home}");
        // The home itself, since `uninstall` may delete any file of ours while others wait on it.
        let folder = File::open(home.root()).with_context(context)?;
        if folder.try_lock().is_err() {
            progress::step("Waiting for another loop-pack command", || folder.lock())
                .with_context(context)?;
        }
        let pack_dir = home.pack_dir();
        ensure!(
            !pack_dir.join("Cargo.toml").exists(),
            "{} holds source code, so its parent cannot be a home: give --home the harness's own folder",
            pack_dir.display()
        );
        // Private: the store and the logs in it hold commands and their output.
        create_private_dir(&pack_dir)
            .with_context(|| format!("cannot create {}", pack_dir.display()))?;
        // A killed command's children may still be writing to its scratch folder. So that folder
        // is never used again, and if it cannot be removed yet, a later command does it.
        for path in files::list(&pack_dir)? {
            if files::name(&path).starts_with(files::SCRATCH) {
                let _ = files::remove(&path);
            }
        }
        let now = Timestamp::now().as_microsecond();
        let scratch = pack_dir.join(format!("{}{now}", files::SCRATCH));
        for mark in files::list(&Builds::of(home).marks())? {
            if files::name(&mark).starts_with('.') {
                files::remove(&mark)?;
            }
        }
        Ok(Self {
            _home: folder,
            pack_dir,
            scratch,
        })
    }

    /// A place on the same file system as the builds, deleted when the lock is released.
    pub fn scratch(&self) -> &Path {
        &self.scratch
    }

    /// Deletes a folder so that no half of it is ever seen. It needs no free space.
    pub fn discard(&self, folder: &Path) -> Result<()> {
        files::rename(folder, &self.scratch)?;
        files::remove(&self.scratch)
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // What cannot be removed now is removed by the next command.
        let _ = files::remove(&self.scratch);
        // Succeeds only if nothing is installed.
        let _ = fs::remove_dir(&self.pack_dir);
    }
}
