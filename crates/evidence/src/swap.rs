//! Puts other versions of files in place for one run of the check, and takes them away again.
//!
//! The agent's versions are on the disk in the record before any file changes, so whichever process
//! comes next can put them back.

use std::os::unix::fs::MetadataExt;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result};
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
            let account = self.account(check, true)?;
            for path in account.left_uncommitted() {
                swaps.push(removal(&path, self.present(&path)?));
            }
        } else {
            let found = self.alterations(&self.scan()?.changes, check)?;
            if proof == Proof::Originals {
                let new_tests = found.new_tests.into_iter();
                swaps.extend(new_tests.map(|(path, version)| removal(&path, Some(version))));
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
        self.state.swapped.clone_from(&swaps);
        self.save()?;
        self.put_all(swaps.iter().map(|it| (&*it.path, &it.substitute)))
    }

    /// Puts the agent's files back, if others are in their place.
    pub fn unswap(&mut self) -> Result<()> {
        if self.state.swapped.is_empty() {
            return Ok(());
        }
        for swap in &self.state.swapped {
            let present = self.present(&swap.path)?;
            if present != swap.substitute && present != swap.agents {
                self.set_aside(&swap.path, &present)?;
            }
        }
        self.put_all(self.state.swapped.iter().map(|it| (&*it.path, &it.agents)))?;
        self.state.swapped.clear();
        self.save()
    }

    /// Restores the check's files for good, and returns them in words.
    pub(crate) fn put_back(&self, check: &Check) -> Result<Vec<String>> {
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
    fn set_aside(&self, path: &str, version: &Option<Version>) -> Result<()> {
        let Some(version) = version else {
            return Ok(());
        };
        let content = self.copies.read(version).with_context(|| path.to_owned())?;
        files::write(&self.place.join("set-aside").join(path), &content, PRIVATE)
    }

    fn put_all<'a>(
        &self,
        wanted: impl Iterator<Item = (&'a str, &'a Option<Version>)>,
    ) -> Result<()> {
        let folder = &self.state.folder;
        let mut wanted: Vec<_> = wanted.collect();
        // A file may have to go before a folder can take its name.
        wanted.sort_by_key(|(_, version)| version.is_some());
        for (path, version) in wanted {
            if self.present(path)? == *version {
                continue;
            }
            // Python takes a file of the same size and second for the one that it has compiled.
            let now_ms = sys::time::now_ms();
            let found = folder.join(path).symlink_metadata();
            if found.is_ok_and(|it| it.mtime() >= ((now_ms - CLOCK_LAG_MS) / 1000) as i64) {
                sleep(Duration::from_millis(1000 - now_ms % 1000 + CLOCK_LAG_MS));
            }
            self.copies.put(folder, path, version)?;
        }
        Ok(())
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
        self.uncommitted.iter().filter(is_new).cloned().collect()
    }
}
