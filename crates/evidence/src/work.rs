//! A loop's work, as people are shown it.

use anyhow::Result;
use seams::evidence::Check;
use serde::Serialize;

use crate::copies::are_same;
use crate::ledger::Change;
use crate::record::{Account, Record};

/// What a loop did to its folder and its remotes.
#[derive(Default)]
pub struct Work {
    /// Oldest first, each as its id and subject.
    pub commits: Vec<String>,
    /// In the order of their paths. What git ignores is left out.
    pub files: Vec<ChangedFile>,
    /// The check's files that differ, such as `tests/test_sum.py (deleted)`.
    pub altered: Vec<String>,
    /// A line for each ref or release that changed on a remote.
    pub remote_changes: Vec<String>,
    /// Where each version is kept that had to make way for another.
    pub set_aside: Vec<String>,
}

/// A file that a loop changed.
#[derive(Serialize)]
pub struct ChangedFile {
    /// From the loop's folder.
    pub path: String,
    /// What became of it.
    pub change: Kind,
    /// The change is in no commit. False outside a repository.
    pub uncommitted: bool,
}

/// What became of a file.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// It did not exist before.
    Added,
    /// Its content or its mode differs.
    Changed,
    /// It no longer exists.
    Deleted,
}

impl Record {
    /// Reads the folder as it is now, for a loop that has not stopped. Nothing is stored.
    pub fn read_folder(&mut self, check: &Check, knows_authors: bool) -> Result<()> {
        self.state.sealed = Some(self.whole_account(check, knows_authors)?);
        Ok(())
    }

    /// Whether it has an account of the loop's work.
    pub fn is_sealed(&self) -> bool {
        self.state.sealed.is_some()
    }

    /// As of the loop's last stop, or of [`Self::read_folder`].
    pub fn work(&self) -> Work {
        let Some(account) = &self.state.sealed else {
            return Work::default();
        };
        let describe = |(path, change): (&String, &Change)| ChangedFile {
            path: path.clone(),
            change: change.kind(),
            uncommitted: account.uncommitted.contains(path),
        };
        Work {
            commits: account.commits.clone(),
            files: account.shown().map(describe).collect(),
            altered: account.altered.clone(),
            set_aside: self
                .state
                .set_aside
                .iter()
                .map(|it| self.aside(it).display().to_string())
                .collect(),
            remote_changes: self.state.remote_changes.clone(),
        }
    }
}

impl Account {
    /// The loop's own changes, ignored files included.
    pub fn own(&self) -> impl Iterator<Item = (&String, &Change)> {
        let changes = self.changes.iter();
        changes.filter(|(_, it)| !it.is_persons && !are_same(&it.before, &it.after))
    }

    /// Those that git does not ignore.
    pub fn shown(&self) -> impl Iterator<Item = (&String, &Change)> {
        self.own().filter(|(path, _)| !self.ignored.contains(*path))
    }
}

impl Change {
    pub fn kind(&self) -> Kind {
        match (&self.before, &self.after) {
            (None, _) => Kind::Added,
            (_, None) => Kind::Deleted,
            _ => Kind::Changed,
        }
    }
}
