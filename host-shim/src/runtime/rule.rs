//! The user's rules: components with no capabilities.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use anyhow::Result;
use wasmtime::component::{Component, Linker};
use wasmtime::{Store, StoreLimits, format_err};

use super::{LARGE_INPUT_BYTES, Loader, explain, grants, limits, refuel};
use crate::config::Config;
use crate::wit::{judge, setup, subjects::Subject};
use crate::{ComponentEntry, Home};

/// The name that a rule gives itself. Fails if it is not a rule, or imports any function.
pub fn rule_name(home: &Home, wasm: &[u8]) -> Result<String> {
    let component = super::compile(home, wasm)?;
    grants::check(&component, &[])?;
    let name = Instance::new(&component)
        .and_then(|mut instance| instance.judge.call_name(&mut instance.store));
    name.map_err(|error| {
        anyhow::anyhow!(
            "it does not run as the `rule` world of loop:pack: it {}",
            explain(&error)
        )
    })
}

struct Instance {
    store: Store<StoreLimits>,
    setup: setup::Guest,
    judge: judge::Guest,
}

impl Instance {
    fn new(component: &Component) -> wasmtime::Result<Self> {
        let mut store = Store::new(component.engine(), limits());
        store.limiter(|limits| limits);
        refuel(&mut store, 0)?;
        let linked = Linker::new(component.engine()).instantiate_pre(component)?;
        let instance = linked.instantiate(&mut store)?;
        Ok(Self {
            setup: setup::GuestIndices::new(&linked)?.load(&mut store, &instance)?,
            judge: judge::GuestIndices::new(&linked)?.load(&mut store, &instance)?,
            store,
        })
    }
}

struct Rule {
    entry: ComponentEntry,
    component: OnceCell<Result<Component, String>>,
    live: RefCell<Option<Instance>>,
}

/// A build's rules under one reading of config.toml.
pub struct Rules {
    loader: Rc<Loader>,
    config: Rc<Config>,
    rules: Vec<Rule>,
    pub warnings: RefCell<Vec<String>>,
    pub last_fault: RefCell<Option<String>>,
}

impl Rules {
    pub fn new(
        entries: impl Iterator<Item = ComponentEntry>,
        loader: Rc<Loader>,
        config: Rc<Config>,
    ) -> Self {
        let rules = entries.map(|entry| Rule {
            entry,
            component: OnceCell::new(),
            live: RefCell::new(None),
        });
        Self {
            loader,
            config,
            rules: rules.collect(),
            warnings: RefCell::default(),
            last_fault: RefCell::default(),
        }
    }

    pub fn names(&self) -> Vec<String> {
        self.rules
            .iter()
            .map(|rule| rule.entry.name.clone())
            .collect()
    }

    pub fn verify(&self) -> Result<()> {
        for rule in &self.rules {
            let instance = self.instantiate(rule);
            instance
                .map_err(|error| anyhow::anyhow!("rule {} {}", rule.entry.name, explain(&error)))?;
        }
        Ok(())
    }

    pub fn judge(&self, name: &str, subject: &Subject) -> Result<Option<String>, String> {
        let rule = self
            .rules
            .iter()
            .find(|rule| rule.entry.name == name)
            .ok_or("is not in this build")?;
        let input_bytes = subject.call.arguments.len();
        let judge = || {
            let mut instance = rule
                .live
                .take()
                .map_or_else(|| self.instantiate(rule), Ok)?;
            refuel(&mut instance.store, input_bytes)?;
            let objection = instance.judge.call_judge(&mut instance.store, subject)?;
            rule.live
                .replace((input_bytes <= LARGE_INPUT_BYTES).then_some(instance));
            Ok(objection)
        };
        let outcome = judge().map_err(|error| explain(&error));
        outcome.inspect_err(|fault| _ = self.last_fault.replace(Some(fault.clone())))
    }

    /// A failure is kept, and met by each verdict.
    pub fn load_all(&self) {
        self.rules.iter().for_each(|rule| _ = self.load(rule));
    }

    fn load<'a>(&self, rule: &'a Rule) -> &'a Result<Component, String> {
        rule.component.get_or_init(|| {
            // Whatever a manifest says, a rule is granted nothing.
            let entry = ComponentEntry {
                grants: Vec::new(),
                ..rule.entry.clone()
            };
            self.loader
                .load(&entry)
                .map_err(|error| format!("{error:#}"))
        })
    }

    fn instantiate(&self, rule: &Rule) -> wasmtime::Result<Instance> {
        let (entry, component) = (&rule.entry, self.load(rule).as_ref());
        let mut instance = Instance::new(component.map_err(|problem| format_err!("{problem}"))?)?;
        let settings = self.config.rule_settings(&entry.name);
        let warnings = super::configure(
            &instance.setup,
            &mut instance.store,
            &self.config,
            &entry.name,
            settings,
        )??;
        self.warnings.borrow_mut().extend(warnings);
        Ok(instance)
    }
}
