//! The state of one shell. A subshell gets a copy, so copies are cheap.

use std::collections::BTreeMap;
use std::rc::Rc;

use rule_sdk::{Assignment, Word};

use crate::paths;
use crate::words::{is_dynamic, is_name, literal};

/// Past this many, further variables are treated as unknown.
const MAX_VARIABLES: usize = 256;

type Variables = BTreeMap<Rc<str>, Rc<Vec<Word>>>;

#[derive(Clone, Default)]
pub struct Scope {
    /// Tells shells apart, since each can wait only for its own jobs.
    pub shell: usize,
    /// Every variable is an array. The positional parameters are the one called `@`.
    variables: Rc<Variables>,
    /// Options that a variable still holds if the branch that overwrote them was not taken.
    displaced: Rc<Variables>,
    pub exported: Rc<Vec<Assignment>>,
    pub folder: Option<Rc<str>>,
    /// Where `popd` and `cd -` lead.
    pub earlier_folder: Option<Rc<str>>,
    /// The standard input that commands inherit, if the text spells it out.
    pub input: Option<Rc<str>>,
    pub traps: Vec<String>,
    /// The innermost wrapper's index.
    pub parent: Option<usize>,
    pub remote: bool,
    /// What runs here depends on a test.
    pub in_branch: bool,
    /// How many times the loops around this point have been unrolled.
    pub copies: usize,
}

impl Scope {
    pub fn new(folder: Option<String>, home: &str) -> Self {
        let mut scope = Self {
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
            _ => self.variables.get(name).cloned(),
        }
    }

    pub fn number(&self, name: &str) -> Option<i64> {
        let value = self.variables.get(name)?.first()?;
        value.text.parse().ok().filter(|_| !is_dynamic(value))
    }

    pub fn set(&mut self, name: &str, value: impl Into<Rc<Vec<Word>>>) {
        if self.variables.len() < MAX_VARIABLES || self.variables.contains_key(name) {
            Rc::make_mut(&mut self.variables).insert(name.into(), value.into());
        }
    }

    /// Sets a variable as `name=value` does.
    pub fn assign(&mut self, name: &str, value: Vec<Word>) {
        let are_options =
            |words: &&Rc<Vec<Word>>| words.first().is_some_and(|word| word.text.starts_with('-'));
        if !self.in_branch && self.displaced.contains_key(name) {
            Rc::make_mut(&mut self.displaced).remove(name);
        } else if self.in_branch
            && let Some(options) = self.variables.get(name).filter(are_options)
        {
            Rc::make_mut(&mut self.displaced).insert(name.into(), options.clone());
        }
        self.set(name, value);
    }

    pub fn displaced(&self, name: &str) -> Option<&[Word]> {
        Some(
            self.displaced
                .get(name)
                .filter(|_| self.variables.contains_key(name))?,
        )
    }

    pub fn set_number(&mut self, name: &str, value: Option<i64>) {
        match value {
            Some(value) => self.set(name, vec![literal(value.to_string())]),
            None => self.forget(name),
        }
    }

    /// Sets the positional parameters, or makes them unknown.
    pub fn set_arguments(&mut self, arguments: Option<Rc<Vec<Word>>>) {
        match arguments {
            Some(arguments) => self.set("@", arguments),
            None => self.forget("@"),
        }
    }

    pub fn forget(&mut self, name: &str) {
        self.take(name);
    }

    pub fn take(&mut self, name: &str) -> Option<Rc<Vec<Word>>> {
        Rc::make_mut(&mut self.variables).remove(name)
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
    }
}
