//! Which files a loop has changed. It runs in stretches, and what changes between them is the person's.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use undo::{Points, Shelf};

use crate::copies::{Copies, Version, are_same};
use crate::ecosystems;

/// By path from the loop's folder.
pub type Changes = BTreeMap<String, Change>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Change {
    /// As it was when the loop first changed it.
    pub before: Option<Version>,
    /// As the loop left it.
    pub after: Option<Version>,
    /// What it is compared with for the check: `before`, unless the person has replaced it since.
    pub original: Option<Version>,
    /// No agent was at work when it changed, so it is the person's or the check's own output.
    pub is_persons: bool,
    /// The person has changed it too, between two stretches.
    pub is_shared: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    /// The restore point at which the present stretch began.
    base: i64,
    /// What earlier stretches changed.
    earlier: Changes,
    /// Originals that a step was allowed to replace in this stretch.
    adopted: BTreeMap<String, Option<Version>>,
    /// The ecosystems that the folder had tests of at the start.
    pub ecosystems: Vec<String>,
}

/// What has changed, as of now.
pub struct Scan {
    pub changes: Changes,
    /// The paths that have nothing at the stretch's start and are folders now.
    pub new_folders: BTreeSet<String>,
}

impl Ledger {
    pub fn begin(shelf: &Shelf, root: &Path) -> Result<Self> {
        let mut points = Points::open(shelf, root)?;
        Ok(Self {
            base: points.mark()?,
            ecosystems: ecosystems::among(&points.paths()?)?,
            ..Self::default()
        })
    }

    pub fn scan(&self, shelf: &Shelf, root: &Path, copies: &Copies) -> Result<Scan> {
        let mut points = Points::open(shelf, root)?;
        let history = points.history()?.filter(|it| it.point(self.base).is_some());
        let history = history.context(
            "the restore point of its start is gone: raise `max_total_mb` under [loop-undo]",
        )?;
        let mut changes = self.earlier.clone();
        let mut new_folders = BTreeSet::new();
        for found in history.work_since(self.base) {
            let path = found.path.to_string_lossy().into_owned();
            let file = root.join(&found.path);
            if found.before.is_none() && file.is_dir() && !file.is_symlink() {
                new_folders.insert(path);
                continue;
            }
            let before = match found.before.filter(|it| !it.is_folder()) {
                Some(entry) if entry.left_out.is_some() => Some(Version {
                    mode: entry.mode,
                    digest: None,
                }),
                Some(entry) => Some(copies.keep(entry.mode, &points.content_of(&entry)?)?),
                None => None,
            };
            let after = copies.keep_present(&file)?;
            if are_same(&before, &after) {
                continue;
            }
            let change = changes.entry(path).or_insert(Change {
                original: before.clone(),
                before,
                after: None,
                is_persons: true,
                is_shared: false,
            });
            change.after = after;
            change.is_persons &= found.is_persons;
        }
        for (path, original) in &self.adopted {
            if let Some(change) = changes.get_mut(path) {
                change.original.clone_from(original);
            }
        }
        Ok(Scan {
            changes,
            new_folders,
        })
    }

    /// Begins another stretch. `so_far` is what had changed when the last one ended.
    pub fn resume(
        &mut self,
        so_far: Changes,
        shelf: &Shelf,
        root: &Path,
        copies: &Copies,
    ) -> Result<()> {
        self.base = Points::open(shelf, root)?.mark()?;
        self.earlier = so_far;
        self.adopted.clear();
        for (path, change) in &mut self.earlier {
            let present = copies.keep_present(&root.join(path))?;
            if present != change.after {
                change.is_shared = present != change.before;
                change.original = present;
            }
        }
        Ok(())
    }

    pub fn versions(&self) -> impl Iterator<Item = &Version> {
        let earlier = self.earlier.values().flat_map(Change::versions);
        earlier.chain(self.adopted.values().flatten())
    }

    /// Takes the files as these changes left them for the originals.
    pub fn adopt(&mut self, changes: Changes) {
        self.adopted.extend(
            changes
                .into_iter()
                .map(|(path, change)| (path, change.after)),
        );
    }
}

impl Change {
    pub fn versions(&self) -> impl Iterator<Item = &Version> {
        [&self.before, &self.after, &self.original]
            .into_iter()
            .flatten()
    }
}
