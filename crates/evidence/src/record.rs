//! The record on disk: a folder with `record.json` and the copies.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use host_shim::{Home, create_private_dir};
use seams::evidence::{Check, Findings};
use serde::{Deserialize, Serialize};
use sys::files;
use undo::Shelf;

use crate::commits::Stretch;
use crate::copies::{Copies, PRIVATE, Version};
use crate::ledger::{Changes, Ledger, Scan};

const FORMAT: u32 = 1;
const FILE: &str = "record.json";

/// One loop's record, locked against every other process.
pub struct Record {
    pub(crate) state: State,
    pub(crate) copies: Copies,
    pub(crate) home: Home,
    pub(crate) place: PathBuf,
    _lock: File,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct State {
    format: u32,
    /// Where the loop works.
    pub folder: PathBuf,
    pub ledger: Ledger,
    /// Since the start of a backlog's step, and what that had changed when the loop last stopped.
    pub step: Option<Ledger>,
    pub step_when_sealed: Changes,
    pub stretch: Stretch,
    /// The commits and new folders of earlier stretches.
    pub earlier_commits: Vec<String>,
    pub earlier_folders: BTreeSet<String>,
    /// How things stood when the loop last stopped. Nothing once a person has resumed it.
    pub sealed: Option<Account>,
    /// The files that are not as the agent left them, for a run of the check.
    pub swapped: Vec<Swapped>,
    /// The folders that were made for them.
    pub swapped_folders: BTreeSet<String>,
    /// The paths of which a version is in `set-aside`, and nowhere else.
    pub set_aside: BTreeSet<String>,
    pub remotes_at_start: Option<audit::Snapshot>,
    pub remote_changes: Vec<String>,
    /// The latest orders that were carried out.
    pub answered: Vec<Answered>,
}

/// All that a loop has done to its folder, at one moment.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Account {
    pub changes: Changes,
    pub new_folders: BTreeSet<String>,
    /// The changed paths that git ignores, and those whose change is in no commit.
    pub ignored: BTreeSet<String>,
    pub uncommitted: BTreeSet<String>,
    pub never_committed: BTreeSet<String>,
    pub commits: Vec<String>,
    /// The check's files that differ, in words.
    pub altered: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Swapped {
    pub path: String,
    pub agents: Option<Version>,
    pub substitute: Option<Version>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Answered {
    /// The order's digest.
    pub order: String,
    pub at_ms: u64,
    pub findings: Findings,
}

impl Record {
    /// Waits for any other process that has it.
    pub fn open(home: &Home, name: &str) -> Result<Self> {
        let place = place_of(home, name)?;
        let gone = "the loop's record is gone";
        let lock = File::open(&place).context(gone)?;
        lock.lock()?;
        let state = files::read_record(&place.join(FILE), FORMAT, "is damaged")?;
        Ok(Self::at(home, place, lock, state.context(gone)?))
    }

    /// Leaves a record that has been begun as it is.
    pub(crate) fn begin(home: &Home, name: &str, folder: &Path) -> Result<()> {
        let place = place_of(home, name)?;
        let ledger = Ledger::begin(&Shelf::of(home.root()), folder)?;
        create_private_dir(&place.join("copies"))?;
        let lock = File::open(&place)?;
        lock.lock()?;
        if place.join(FILE).exists() {
            return Ok(());
        }
        let state = State {
            format: FORMAT,
            folder: folder.into(),
            ledger,
            stretch: Stretch::begin(folder),
            ..State::default()
        };
        Self::at(home, place, lock, state).save()
    }

    /// Deletes the record of a loop that never started.
    pub fn remove(home: &Home, name: &str) -> Result<()> {
        files::remove(&place_of(home, name)?)
    }

    fn at(home: &Home, place: PathBuf, lock: File, state: State) -> Self {
        Self {
            state,
            copies: Copies {
                folder: place.join("copies"),
            },
            home: home.clone(),
            place,
            _lock: lock,
        }
    }

    pub(crate) fn save(&self) -> Result<()> {
        files::write_json(&self.place.join(FILE), &self.state, PRIVATE)
    }

    pub(crate) fn shelf(&self) -> Shelf {
        Shelf::of(self.home.root())
    }

    /// What the check's files are judged by: the changes of the step under way, or else the loop's.
    pub(crate) fn scan(&self) -> Result<Scan> {
        self.scan_since(self.state.step.as_ref().unwrap_or(&self.state.ledger))
    }

    fn scan_since(&self, ledger: &Ledger) -> Result<Scan> {
        ledger.scan(&self.shelf(), &self.state.folder, &self.copies)
    }

    pub(crate) fn adopt_persons_changes(&mut self) -> Result<()> {
        let mut changes = self.scan_since(&self.state.ledger)?.changes;
        changes.retain(|_, change| change.is_persons);
        self.state.ledger.adopt(changes);
        Ok(())
    }

    pub(crate) fn begin_step(&mut self) -> Result<()> {
        self.state.step = Some(Ledger::begin(&self.shelf(), &self.state.folder)?);
        Ok(())
    }

    pub(crate) fn end_step(&mut self, is_trusted: bool) -> Result<()> {
        if let Some(step) = self.state.step.take().filter(|_| is_trusted) {
            let changes = self.scan_since(&step)?.changes;
            self.state.ledger.adopt(changes);
        }
        Ok(())
    }

    /// Reads the folder, for the whole loop.
    pub(crate) fn whole_account(&self, check: &Check, knows_authors: bool) -> Result<Account> {
        let mut account =
            self.account(self.scan_since(&self.state.ledger)?, check, knows_authors)?;
        // A change of the loop's is still listed once a person or a trusted step has made it the original.
        let mut as_at_start = account.changes.clone();
        for change in as_at_start.values_mut().filter(|it| !it.is_persons) {
            change.original.clone_from(&change.before);
        }
        let altered = self.alterations(&as_at_start, check)?.altered;
        account.altered = altered.iter().map(ToString::to_string).collect();
        Ok(account)
    }

    /// Unless it `knows_authors`, every change counts as the loop's.
    pub(crate) fn account(
        &self,
        scan: Scan,
        check: &Check,
        knows_authors: bool,
    ) -> Result<Account> {
        let Scan {
            mut changes,
            mut new_folders,
        } = scan;
        new_folders.extend(self.state.earlier_folders.iter().cloned());
        for change in changes.values_mut() {
            change.is_persons &= knows_authors;
        }
        let seen = self.state.stretch.see(&self.state.folder, &changes);
        let altered = self.alterations(&changes, check)?.altered;
        Ok(Account {
            altered: altered.iter().map(ToString::to_string).collect(),
            commits: [self.state.earlier_commits.clone(), seen.commits].concat(),
            ignored: seen.ignored,
            uncommitted: seen.uncommitted,
            never_committed: seen.never_committed,
            changes,
            new_folders,
        })
    }

    pub(crate) fn seal(&mut self, check: &Check, knows_authors: bool) -> Result<()> {
        self.state.sealed = Some(self.whole_account(check, knows_authors)?);
        let step = self
            .state
            .step
            .as_ref()
            .map(|step| self.scan_since(step))
            .transpose()?;
        self.state.step_when_sealed = step.map(|scan| scan.changes).unwrap_or_default();
        self.save()?;
        self.drop_unused_copies()
    }

    pub(crate) fn reopen(&mut self) -> Result<()> {
        let shelf = self.shelf();
        let state = &mut self.state;
        let Some(sealed) = state.sealed.take() else {
            return Ok(());
        };
        state
            .ledger
            .resume(sealed.changes, &shelf, &state.folder, &self.copies)?;
        if let Some(step) = &mut state.step {
            step.resume(
                std::mem::take(&mut state.step_when_sealed),
                &shelf,
                &state.folder,
                &self.copies,
            )?;
        }
        state.stretch = Stretch::begin(&state.folder);
        state.stretch.remember_ignored(sealed.ignored);
        state.earlier_commits = sealed.commits;
        state.earlier_folders = sealed.new_folders;
        Ok(())
    }

    fn drop_unused_copies(&self) -> Result<()> {
        let sealed = self.state.sealed.iter().flat_map(|it| it.changes.values());
        let ledgers = self.state.step.iter().chain([&self.state.ledger]);
        let changes = sealed.chain(self.state.step_when_sealed.values());
        let versions = changes
            .flat_map(|it| it.versions())
            .chain(ledgers.flat_map(Ledger::versions));
        let used: HashSet<&String> = versions.filter_map(|it| it.digest.as_ref()).collect();
        let mut unused = files::list(&self.copies.folder)?;
        unused.retain(|copy| !used.contains(&files::name(copy)));
        unused.iter().try_for_each(|copy| files::remove(copy))
    }
}

fn place_of(home: &Home, name: &str) -> Result<PathBuf> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '-';
    ensure!(
        !name.is_empty() && name.chars().all(is_plain),
        "{name:?} names no record"
    );
    Ok(home.records().join(name))
}
