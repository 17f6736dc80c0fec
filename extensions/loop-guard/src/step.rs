//! One command of a call, with where it runs and where its output goes.

use std::ops::Deref;

use rule_sdk::{Command, Folders, Runs, Word};
use shell::effects::{self, Effect};
use shell::paths::{self, Relation, components};
use shell::situation::{Outlet, Situation};
use shell::words::{is_dynamic, listed};

use crate::subject::Reading;

#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub reading: &'a Reading,
    pub index: usize,
}

#[derive(PartialEq)]
pub enum Machine {
    This,
    /// Over `ssh`. It has the user's files, and no working folder of ours.
    Other,
    Container,
}

impl Reading {
    /// For an absolute path.
    pub fn is_scratch(&self, path: &Word) -> bool {
        is_scratch(path, &self.folders)
    }

    pub fn steps(&self) -> impl DoubleEndedIterator<Item = Step<'_>> {
        (0..self.commands.len()).map(|index| Step {
            reading: self,
            index,
        })
    }
}

impl Deref for Step<'_> {
    type Target = Command;

    fn deref(&self) -> &Command {
        self.command()
    }
}

impl<'a> Step<'a> {
    pub fn command(self) -> &'a Command {
        &self.reading.commands[self.index]
    }

    pub fn situation(self) -> &'a Situation {
        &self.reading.situations[self.index]
    }

    fn at(self, index: usize) -> Self {
        Self { index, ..self }
    }

    /// The commands that may run before it. In a loop, that is all the others.
    pub fn earlier(self) -> impl Iterator<Item = Self> {
        let end = if self.runs_once() {
            self.index
        } else {
            self.reading.commands.len()
        };
        let others = (0..end).filter(move |index| *index != self.index);
        others.map(move |index| self.at(index))
    }

    pub fn runs_once(self) -> bool {
        self.runs == Runs::AtMost(1)
    }

    /// Whether no condition stands before it.
    pub fn always_runs(self) -> bool {
        let situation = self.situation();
        !situation.is_optional && situation.after.is_empty() && self.runs_once()
    }

    /// Whether it runs only if `other` has succeeded.
    pub fn follows(self, other: Self) -> bool {
        let theirs = other.situation();
        self.situation().after.contains(&other.index)
            && matches!(theirs.outlet, Outlet::Shown | Outlet::File)
            && theirs.is_optional == self.situation().is_optional
    }

    pub fn changes_folder(self) -> bool {
        matches!(self.program.as_str(), "cd" | "pushd" | "popd")
    }

    /// Whether it is certain to change nothing.
    pub fn only_looks(self) -> bool {
        effects::of_command(&self.reading.commands, self.index, &[]) <= Effect::AsksRemote
    }

    /// Itself, then the wrappers around it.
    pub fn outwards(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |step| Some(step.at(step.parent? as usize)))
    }

    pub fn machine(self) -> Machine {
        let enters =
            |outer: Self| listed("docker podman docker-compose kubectl oc", &outer.program);
        let first_hop = self.outwards().find(|outer| !outer.remote);
        match first_hop {
            _ if !self.remote => Machine::This,
            Some(hop) if hop.program == "ssh" && !self.outwards().skip(1).any(enters) => {
                Machine::Other
            }
            _ => Machine::Container,
        }
    }

    /// The path that a word names. A `cd` into scratch counts only if its failure would stop this.
    pub fn locate(self, path: &Word) -> Word {
        let place = &self.situation().place;
        let located = paths::within(&place.folder, path);
        match &place.if_cd_failed {
            Some(folder) if is_scratch(&located, &self.reading.folders) => {
                paths::within(folder, path)
            }
            _ => located,
        }
    }

    pub fn is_scratch(self, path: &Word) -> bool {
        is_scratch(&self.locate(path), &self.reading.folders)
    }

    /// Itself and the commands that its output comes to, going on through those that `passes` picks.
    pub fn downstream(self, passes: impl Fn(Self) -> bool) -> Vec<Self> {
        let mut reached = vec![self];
        let mut next = 0;
        while let Some(step) = reached.get(next).copied().filter(|_| next < MAX_DOWNSTREAM) {
            next += 1;
            let readers = match &step.situation().outlet {
                Outlet::Piped(readers) => readers.clone(),
                Outlet::Captured(_) => step.index + 1..self.reading.commands.len(),
                Outlet::Shown | Outlet::File => continue,
            };
            let readers = readers
                .map(|index| self.at(index))
                .filter(|reader| reader.takes(step));
            for reader in readers
                .filter(|reader| passes(*reader))
                .take(MAX_DOWNSTREAM)
            {
                if reached.iter().all(|known| known.index != reader.index) {
                    reached.push(reader);
                }
            }
        }
        reached
    }

    fn takes(self, writer: Self) -> bool {
        let Outlet::Captured(spelling) = &writer.situation().outlet else {
            return true;
        };
        let words = self.argv.iter().map(|word| &word.text);
        words
            .chain(&self.input)
            .any(|text| text.contains(&**spelling))
    }
}

/// No pipeline that people write is longer.
const MAX_DOWNSTREAM: usize = 32;
const TEMPORARY: [&str; 6] = [
    "/tmp",
    "/var/tmp",
    "/private/tmp",
    "/private/var/tmp",
    "/var/folders",
    "/private/var/folders",
];

/// Below a temporary folder, and apart from the working folder and the home.
fn is_scratch(path: &Word, folders: &Folders) -> bool {
    let text = path.text.as_str();
    if is_dynamic(path) && !text.starts_with('/') {
        let is_below = |start: &str| {
            text.strip_prefix(start)
                .is_some_and(|rest| rest.starts_with(char::is_alphanumeric))
        };
        return (text.starts_with("$(mktemp") || is_below("$TMPDIR/") || is_below("${TMPDIR}/"))
            && components(text).all(|part| part != "..");
    }
    let is_in =
        |top: &&str| paths::relation(path, top) == Relation::Inside && text.starts_with(top);
    TEMPORARY.iter().any(is_in)
        && [&folders.work, &folders.user].iter().all(|own| {
            // An agent that works in `/`, or in `/tmp` itself, does not own all that is there.
            components(own).count() < 2 || paths::relation(path, own) == Relation::Apart
        })
}
