//! Puts other versions of files in place for one run of the check, and takes them away again.
//!
//! The agent's versions are on the disk in the record before any file changes, so whichever process
//! comes next can put them back.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use seams::evidence::{Check, Proof};
use sys::files;

use crate::copies::{PRIVATE, Version};
use crate::record::{Account, Record, Swapped};

/// A file's time comes from a clock that can be this far behind.
const CLOCK_LAG_MS: u64 = 20;

impl Record {
    pub(crate) fn swap(&mut self, check: &Check, proof: Proof) -> Result<()> {
        let removal = |path: &String, agents| Swapped {
            path: path.clone(),
            agents,
            substitute: None,
        };
        let mut swaps = Vec::new();
        if proof == Proof::Committed {
            let account = self.account(self.scan()?, check, true)?;
            for path in account.left_uncommitted() {
                swaps.push(removal(&path, self.present(&path)?));
            }
        } else {
            let found = self.alterations(&self.scan()?.changes, check)?;
            for (path, version) in found.new_tests {
                let is_in_the_way = found
                    .altered
                    .iter()
                    .any(|it| Path::new(&it.path).starts_with(&path));
                if proof == Proof::Originals || is_in_the_way {
                    swaps.push(removal(&path, Some(version)));
                }
            }
            swaps.extend(found.altered.into_iter().map(|it| Swapped {
                path: it.path,
                agents: it.present,
                substitute: it.original,
            }));
        }
        for swap in &swaps {
            for version in [&swap.agents, &swap.substitute].into_iter().flatten() {
                self.copies
                    .secure(version)
                    .with_context(|| swap.path.clone())?;
            }
        }
        let parents = swaps
            .iter()
            .flat_map(|it| Path::new(&it.path).ancestors().skip(1));
        let missing = parents.filter(|it| !self.state.folder.join(it).is_dir());
        self.state.swapped_folders = missing.map(|it| it.to_string_lossy().into()).collect();
        ensure!(!swaps.is_empty(), "the files have changed again");
        self.state.swapped.clone_from(&swaps);
        self.save()?;
        self.put_all(swaps.iter().map(|it| (&*it.path, &it.substitute)))
    }

    /// Puts the agent's files back, and returns whether others were in their place.
    pub fn unswap(&mut self) -> Result<bool> {
        let swaps = self.state.swapped.clone();
        if swaps.is_empty() {
            return Ok(false);
        }
        for swap in &swaps {
            let present = self.present(&swap.path)?;
            if present != swap.substitute && present != swap.agents {
                self.set_aside(&swap.path, &present)?;
            }
        }
        self.save()?;
        self.put_all(swaps.iter().map(|it| (&*it.path, &it.agents)))?;
        self.state.swapped.clear();
        self.state.swapped_folders.clear();
        self.save().map(|()| true)
    }

    /// Restores the check's files for good, and returns them in words.
    pub(crate) fn put_back(&mut self, check: &Check) -> Result<Vec<String>> {
        let altered = self.alterations(&self.scan()?.changes, check)?.altered;
        for alteration in &altered {
            self.set_aside(&alteration.path, &alteration.present)?;
        }
        self.put_all(altered.iter().map(|it| (&*it.path, &it.original)))?;
        Ok(altered.iter().map(ToString::to_string).collect())
    }

    pub(crate) fn present(&self, path: &str) -> Result<Option<Version>> {
        self.copies.keep_present(&self.state.folder.join(path))
    }

    /// Keeps a version that is about to be lost, under its own name.
    fn set_aside(&mut self, path: &str, version: &Option<Version>) -> Result<()> {
        let Some(version) = version else {
            return Ok(());
        };
        let content = self.copies.read(version).with_context(|| path.to_owned())?;
        self.state.set_aside.insert(path.into());
        files::write(&self.aside(path), &content, PRIVATE)
    }

    pub(crate) fn aside(&self, path: &str) -> PathBuf {
        self.place.join("set-aside").join(path)
    }

    /// One that fails does not stop the rest.
    fn put_all<'a>(
        &self,
        wanted: impl Iterator<Item = (&'a str, &'a Option<Version>)>,
    ) -> Result<()> {
        // A file may have to go before a folder can take its name, and a folder before a file can.
        let (removals, writes): (Vec<_>, Vec<_>) =
            wanted.partition(|(_, version)| version.is_none());
        let mut outcomes: Vec<_> = removals
            .into_iter()
            .map(|(path, it)| self.put(path, it))
            .collect();
        for made in self.state.swapped_folders.iter().rev() {
            // It may not have been made yet, or the check may have put something in it.
            let _ = undo::remove_empty_folder(&self.state.folder, made.as_ref());
        }
        outcomes.extend(writes.into_iter().map(|(path, it)| self.put(path, it)));
        outcomes.into_iter().collect()
    }

    fn put(&self, path: &str, version: &Option<Version>) -> Result<()> {
        if self.present(path)? == *version {
            return Ok(());
        }
        // Python takes a file of the same size and second for the one that it has compiled.
        let now_ms = sys::time::now_ms();
        let found = self.state.folder.join(path).symlink_metadata();
        let seconds = (now_ms - CLOCK_LAG_MS) / 1000..=now_ms / 1000;
        if version.is_some() && found.is_ok_and(|it| seconds.contains(&(it.mtime() as u64))) {
            sleep(Duration::from_millis(1000 - now_ms % 1000 + CLOCK_LAG_MS));
        }
        self.copies.put(&self.state.folder, path, version)
    }
}

impl Account {
    /// The loop's new files that none of its commits has. None if it has made no commit.
    pub fn left_uncommitted(&self) -> Vec<String> {
        let is_new = |path: &&String| {
            let change = &self.changes[*path];
            !self.commits.is_empty()
                && !change.is_persons
                && change.before.is_none()
                && change.after.is_some()
        };
        self.never_committed
            .iter()
            .filter(is_new)
            .cloned()
            .collect()
    }
}
