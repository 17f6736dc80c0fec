//! What the pack has put in a home outside its own folder, so that `uninstall` takes only that.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use host_shim::Home;
use serde::{Deserialize, Serialize};
use sys::files;

const FORMAT: u32 = 1;

/// Paths are relative to the home. Each is recorded before it is made, so a crash orphans nothing.
pub struct Receipt<'a> {
    home: &'a Home,
    entries: Entries,
}

#[derive(Serialize, Deserialize, Default)]
struct Entries {
    format: u32,
    /// The digests of every version that the pack wrote. Any other content is the user's.
    files: BTreeMap<PathBuf, BTreeSet<String>>,
    folders: BTreeSet<PathBuf>,
}

impl<'a> Receipt<'a> {
    /// Reads the home's receipt, or starts an empty one if it has none.
    pub fn of(home: &'a Home) -> Result<Self> {
        let read = files::read_record(&Self::file(home), FORMAT, "is damaged: delete it")?;
        let mut entries: Entries = read.unwrap_or_default();
        entries.format = FORMAT;
        Ok(Self { home, entries })
    }

    /// Writes each file, unless the user has one of their own there or has edited ours.
    pub fn offer(&mut self, mut offered: Vec<(PathBuf, Vec<u8>)>) -> Result<()> {
        let root = self.home.root();
        offered
            .retain(|(file, _)| root.join(file).symlink_metadata().is_err() || self.is_ours(file));
        for (file, content) in &offered {
            let digests = self.entries.files.entry(file.clone()).or_default();
            digests.insert(sys::sha256_hex(content));
            self.note_folders_of(file);
        }
        self.save()?;
        offered
            .iter()
            .try_for_each(|(file, content)| files::write(&root.join(file), content, files::DATA))
    }

    /// Records the folders that a new file at this path will bring into being.
    pub fn make_room(&mut self, file: impl AsRef<Path>) -> Result<()> {
        self.note_folders_of(file.as_ref());
        self.save()
    }

    /// Removes the files that the user has not edited, and the folders that are then empty.
    pub fn take_back(self) -> Result<()> {
        for file in self.entries.files.keys().filter(|file| self.is_ours(file)) {
            files::remove(&self.home.root().join(file))?;
        }
        for folder in self.entries.folders.iter().rev() {
            // Fails, as it should, if the user has put something there.
            let _ = fs::remove_dir(self.home.root().join(folder));
        }
        files::remove(&Self::file(self.home))
    }

    fn note_folders_of(&mut self, file: &Path) {
        let missing = file
            .ancestors()
            .skip(1)
            .filter(|folder| !self.home.root().join(folder).exists());
        self.entries.folders.extend(missing.map(PathBuf::from));
    }

    fn is_ours(&self, file: &Path) -> bool {
        let content = fs::read(self.home.root().join(file));
        let written = self.entries.files.get(file);
        written.is_some_and(|digests| {
            content.is_ok_and(|content| digests.contains(&sys::sha256_hex(&content)))
        })
    }

    fn save(&self) -> Result<()> {
        files::write_json(&Self::file(self.home), &self.entries, files::DATA)
    }

    fn file(home: &Home) -> PathBuf {
        home.pack_dir().join("receipt.json")
    }
}
