//! What the text shows of a command beyond the record that rules get.

use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;

use rable::Node;
use rule_sdk::Word;

use super::Flattener;
use crate::paths;
use crate::words::{dynamic, listed, literal, variables};

/// The surroundings in which one command runs.
pub struct Situation {
    /// The folder that it runs in.
    pub place: Place,
    /// Where its standard output goes.
    pub outlet: Outlet,
    /// The variables from the environment that its words fall back from, as in `${name:-none}`.
    pub defaulted: Vec<String>,
    /// The commands that `&&` puts before it.
    pub after: Range<usize>,
    /// It may be skipped for another reason, as in a branch or after `||`.
    pub is_optional: bool,
}

/// A working folder. One that is known only at run time keeps its spelling.
#[derive(Clone)]
pub struct Place {
    /// Where the shell is if every `cd` worked.
    pub folder: Rc<Word>,
    /// Where the shell still is if a `cd` failed and nothing stopped it.
    pub if_cd_failed: Option<Rc<Word>>,
}

/// Where a command's standard output goes.
#[derive(Clone, PartialEq)]
pub enum Outlet {
    /// To whoever ran the text.
    Shown,
    /// To a file, by a redirection. `/dev/null` counts as one.
    File,
    /// To these commands, the next stage of its pipeline.
    Piped(Range<usize>),
    /// Into the words that hold this spelling, such as `$(date)`.
    Captured(Rc<str>),
}

/// The variables that are unknown, though the text does not leave them to the environment.
#[derive(Default)]
pub struct Assured {
    /// By `read`, a loop or the like.
    pub set: BTreeSet<String>,
    /// By `${name:?}` or a test.
    pub checked: BTreeSet<String>,
    /// The spellings of the folders that `cd` is given in quotes.
    pub entered: BTreeSet<String>,
}

impl Assured {
    pub(super) fn note_test(&mut self, operator: &str, operand: &str) {
        if listed("-n -z -d -e", operator) {
            let names = variables(operand).map(|variable| variable.name.into());
            self.checked.extend(names);
        }
    }
}

impl Default for Place {
    fn default() -> Self {
        Self::at(dynamic("{folder}"))
    }
}

impl Place {
    /// In this folder, with no `cd` that may have failed.
    pub fn at(folder: Word) -> Self {
        Self {
            folder: folder.into(),
            if_cd_failed: None,
        }
    }

    /// In the folder with exactly this path, or in an unknown one for `None`.
    pub fn of(folder: Option<&str>) -> Self {
        folder.map(literal).map(Self::at).unwrap_or_default()
    }

    /// After a change of folder that is known to have worked.
    pub fn entered(&self, path: &Word) -> Self {
        let enter = |from: &Rc<Word>| Rc::new(paths::within(from, path));
        let place = Self {
            folder: enter(&self.folder),
            if_cd_failed: self.if_cd_failed.as_ref().map(enter),
        };
        match place.folder.text.len() > paths::MAX_BYTES {
            true => Self::default(),
            false => place,
        }
    }

    /// The folder that it is in if everything fails.
    pub fn at_worst(&self) -> Rc<Word> {
        self.if_cd_failed.as_ref().unwrap_or(&self.folder).clone()
    }
}

impl Flattener {
    /// Takes the output of these commands, unless something nearer has it.
    pub(super) fn divert(&mut self, commands: Range<usize>, outlet: Outlet) {
        for situation in &mut self.situations[commands] {
            if situation.outlet == Outlet::Shown {
                situation.outlet = outlet.clone();
            }
        }
    }

    /// Notes that the commands from `first` on may be skipped.
    pub(super) fn make_optional(&mut self, first: usize) {
        for situation in &mut self.situations[first..] {
            situation.is_optional = true;
        }
    }

    /// Notes that the commands that come after these run only if these succeed.
    pub(super) fn make_follow(&mut self, earlier: Range<usize>) {
        for situation in &mut self.situations[earlier.end..] {
            match situation.after.is_empty() {
                true => situation.after = earlier.clone(),
                false => situation.is_optional = true,
            }
        }
    }

    /// Whether the commands from `first` on, which follow `||`, give up.
    pub(super) fn gives_up(&self, node: &Node, first: usize) -> bool {
        let leaves = |program: &str| listed("exit return continue break die fail", program);
        !matches!(node.kind, rable::NodeKind::Subshell { .. })
            && self.commands[first..].iter().any(|c| leaves(&c.program))
    }
}
