//! The state of one shell. A subshell gets a copy, so copies are cheap.

use std::rc::Rc;

use rule_sdk::{Assignment, Word};

use crate::limits::MAX_VARIABLES;
use crate::paths;
use crate::situation::Place;
use crate::variables::{Value, Variables};
use crate::words::{is_dynamic, is_name, literal};

#[derive(Clone, Default)]
pub struct Scope {
    /// Tells shells apart, since each can wait only for its own jobs.
    pub shell: usize,
    /// The positional parameters are the one called `@`.
    pub variables: Variables,
    /// What the present function's local variables hide.
    pub hidden: Variables,
    pub exported: Rc<Vec<Assignment>>,
    pub folder: Option<Rc<str>>,
    pub place: Place,
    /// The place if the `cd` that has just run has worked. What follows it may show that it has.
    pub if_entered: Option<Place>,
    /// `set -e`.
    pub stops_on_failure: bool,
    /// Where `popd` and `cd -` lead.
    pub earlier_folder: Option<Rc<str>>,
    /// The standard input that commands inherit, if the text spells it out.
    pub input: Option<Rc<str>>,
    pub traps: Vec<String>,
    /// The innermost wrapper's index.
    pub parent: Option<usize>,
    pub remote: bool,
    /// The command has been read before, with other values.
    pub is_other_reading: bool,
    /// How many times the loops around this point have been unrolled.
    pub copies: usize,
}

impl Scope {
    pub fn new(folder: Option<String>, home: &str) -> Self {
        let mut scope = Self {
            place: Place::of(folder.as_deref()),
            folder: folder.map(Rc::from),
            copies: 1,
            ..Self::default()
        };
        scope.set("HOME", vec![literal(home)]);
        scope.set_number("SECONDS", Some(0));
        scope
    }

    pub fn fork(&self, shell: usize) -> Self {
        Self {
            shell,
            traps: Vec::new(),
            ..self.clone()
        }
    }

    pub fn get(&self, name: &str) -> Option<Rc<Vec<Word>>> {
        match name {
            "PWD" => Some(Rc::new(vec![literal(self.folder.as_deref()?)])),
            _ => self.variables.all(name)[0].clone(),
        }
    }

    /// What `$name` gives.
    pub fn first(&self, name: &str) -> Option<Word> {
        self.get(name)?.first().cloned()
    }

    pub fn number(&self, name: &str) -> Option<i64> {
        number(&self.variables.all(name)[0])
    }

    /// As the limit of a loop, the value that lets it run longest.
    pub fn largest_number(&self, name: &str) -> Option<i64> {
        self.variables.all(name).iter().filter_map(number).max()
    }

    /// `None` is a value that the text does not show.
    pub fn set(&mut self, name: &str, value: impl Into<Option<Vec<Word>>>) {
        self.variables.put(name, &[value.into().map(Rc::new)]);
    }

    pub fn make_local(&mut self, name: &str) {
        self.hidden.save(name, &self.variables);
    }

    pub fn set_number(&mut self, name: &str, value: Option<i64>) {
        match value {
            Some(value) => self.set(name, vec![literal(value.to_string())]),
            None => self.forget(name),
        }
    }

    pub fn forget(&mut self, name: &str) {
        self.variables.remove(name);
    }

    pub fn export(&mut self, assignment: Assignment) {
        self.set(&assignment.name, vec![assignment.value.clone()]);
        let exported = Rc::make_mut(&mut self.exported);
        exported.retain(|earlier| earlier.name != assignment.name);
        if exported.len() < MAX_VARIABLES && is_name(&assignment.name) {
            exported.push(assignment);
        }
    }

    pub fn change_folder(&mut self, path: &Word) {
        let folder = paths::enter(self.folder.as_deref(), path).map(Rc::from);
        self.earlier_folder = std::mem::replace(&mut self.folder, folder);
        self.place = self.place.entered(path);
    }

    /// Unlike a wrapper's change of folder, this can fail and let the shell go on.
    pub fn cd(&mut self, path: &Word) {
        let at_worst = self.place.at_worst();
        self.change_folder(path);
        self.if_entered = Some(self.place.clone());
        self.place.if_cd_failed = Some(at_worst);
    }

    pub fn go_back(&mut self) {
        self.folder = self.earlier_folder.take();
        self.place = Place::of(self.folder.as_deref());
    }

    /// For a command that runs only if the one before it has worked. Returns the place otherwise.
    pub fn assume_entered(&mut self) -> Option<Place> {
        let entered = self.if_entered.take()?;
        Some(std::mem::replace(&mut self.place, entered))
    }
}

fn number(value: &Value) -> Option<i64> {
    let word = value.as_ref()?.first()?;
    word.text.parse().ok().filter(|_| !is_dynamic(word))
}
