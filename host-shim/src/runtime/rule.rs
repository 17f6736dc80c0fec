//! The user's rules: components with no capabilities, which a gate calls.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::{Result, anyhow};
use wasmtime::component::Linker;
use wasmtime::error::Context;

use super::extension::{Extension, explain, start};
use super::pinned::{Pinned, Unloaded};
use super::scope::Judges;
use super::{Loader, grants};
use crate::Home;
use crate::config::Config;
use crate::wit::pinned_rules::{Failure, Pin};
use crate::wit::subjects::Subject;

/// The name that a rule gives itself. Fails if it is not a rule, or imports any function.
pub fn rule_name(home: &Home, wasm: &[u8]) -> Result<String> {
    let component = super::compile(home, wasm)?;
    grants::check(&component, &[])?;
    let name = || {
        let linked = Linker::new(component.engine()).instantiate_pre(&component)?;
        let (hooks, guest) = start(&linked, "")?;
        hooks
            .judge
            .context("it does not export `judge`")?
            .call_name(guest)
    };
    name().map_err(|error| {
        let cause = explain(&error);
        anyhow!("it does not run as the `rule` world of loop:pack: it {cause}")
    })
}

/// A build's rules under one reading of config.toml.
pub struct Rules {
    config: Rc<Config>,
    rules: RefCell<Vec<Extension>>,
    loader: Rc<Loader>,
    pinned: RefCell<Vec<Pinned>>,
    pub last_fault: RefCell<Option<String>>,
}

impl Rules {
    pub fn new(rules: Vec<Extension>, config: &Rc<Config>, loader: &Rc<Loader>) -> Rc<Self> {
        Rc::new(Self {
            config: config.clone(),
            rules: rules.into(),
            loader: loader.clone(),
            pinned: RefCell::default(),
            last_fault: RefCell::default(),
        })
    }

    pub fn load_all(&self) {
        self.rules.borrow().iter().for_each(Extension::load);
    }

    pub fn load_pinned(&self, pin: Pin) {
        self.pinned
            .borrow_mut()
            .push(Pinned::load(&self.loader, pin));
    }

    /// Has each pinned rule whose file has changed loaded again, when it is next asked.
    pub fn forget_changed(&self) {
        self.pinned.borrow_mut().retain(|rule| !rule.has_changed());
    }

    pub fn verify(&self) -> Result<()> {
        for rule in self.rules.borrow_mut().iter_mut() {
            let verified = rule.verify(&self.config);
            verified.map_err(|fault| anyhow!("rule {fault}"))?;
        }
        Ok(())
    }

    pub fn take_warnings(&self) -> Vec<String> {
        let mut rules = self.rules.borrow_mut();
        rules
            .iter_mut()
            .flat_map(|rule| rule.warnings.drain(..))
            .collect::<Vec<_>>()
    }
}

impl Judges for Rules {
    fn names(&self) -> Vec<String> {
        self.rules
            .borrow()
            .iter()
            .map(|it| it.entry.name.clone())
            .collect::<Vec<_>>()
    }

    fn judge(&self, name: &str, subject: &Subject) -> Result<Option<String>, String> {
        let mut rules = self.rules.borrow_mut();
        let rule = rules.iter_mut().find(|rule| rule.entry.name == name);
        let rule = rule.ok_or("is not in this build")?;
        let input_bytes = subject.call.arguments.len();
        let judged = rule.call(&self.config, None, input_bytes, |hooks, guest| {
            Some(hooks.judge.as_ref()?.call_judge(guest, subject))
        });
        let objection = judged.map(|answer| answer.expect("only a rule with `judge` loads"));
        let outcome = objection.map_err(|error| explain(&error));
        outcome.inspect_err(|fault| _ = self.last_fault.replace(Some(fault.clone())))
    }

    fn ask_pinned(
        &self,
        pin: Pin,
        subject: Option<&Subject>,
    ) -> wasmtime::Result<Result<Option<String>, Failure>> {
        let mut pinned = self.pinned.borrow_mut();
        let Some(rule) = pinned.iter_mut().find(|rule| rule.pin == pin) else {
            return Err(Unloaded(pin).into());
        };
        let outcome = match subject {
            Some(subject) => rule.judge(subject),
            None => rule.prepare().map(|_| None),
        };
        if let Err(failure) = &outcome {
            let cause = match failure {
                Failure::Unreadable => "cannot be read",
                Failure::Mismatch => "does not match the digest that pins it",
                Failure::Fault(cause) => cause,
            };
            let name = pin.file.unwrap_or(pin.sha256);
            self.last_fault
                .replace(Some(format!("the rule {name} {cause}")));
        }
        Ok(outcome)
    }
}
