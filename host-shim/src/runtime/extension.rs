//! One extension or rule: loaded on first use, and instantiated again after any failure.

use std::cell::OnceCell;
use std::rc::Rc;

use wasmtime::component::InstancePre;
use wasmtime::{Trap, format_err};

use super::capabilities::Capabilities;
use super::limits::{LARGE_INPUT_BYTES, refuel};
use super::{Loader, Scope, grants};
use crate::config::Config;
use crate::{ComponentEntry, ComponentKind, wit};

pub type Guest = wasmtime::Store<Capabilities>;

macro_rules! hooks {
    ($($hook:ident)+) => {
        /// The interfaces that an instance exports. All but `setup` are optional.
        pub struct Hooks {
            pub setup: wit::setup::Guest,
            $(pub $hook: Option<wit::$hook::Guest>,)+
        }

        /// An instance that has no settings yet.
        pub fn start(linked: &InstancePre<Capabilities>, name: &str) -> wasmtime::Result<(Hooks, Guest)> {
            let mut guest = Guest::new(linked.engine(), Capabilities::new(name.into()));
            guest.limiter(|capabilities| &mut capabilities.limits);
            refuel(&mut guest, 0)?;
            let instance = linked.instantiate(&mut guest)?;
            let hooks = Hooks {
                setup: wit::setup::GuestIndices::new(linked)?.load(&mut guest, &instance)?,
                $($hook: grants::exports(linked.component(), &stringify!($hook).replace('_', "-"))
                    .then(|| wit::$hook::GuestIndices::new(linked)?.load(&mut guest, &instance))
                    .transpose()?,)+
            };
            Ok((hooks, guest))
        }
    };
}

hooks! {
    tools commands gate turns throttle observer alarms status
    shell_observer before_change before_run tally judge
}

pub struct Extension {
    pub entry: ComponentEntry,
    loader: Rc<Loader>,
    linked: OnceCell<Result<InstancePre<Capabilities>, String>>,
    live: Option<(Hooks, Guest)>,
    /// What it said about its settings, not yet shown to anyone.
    pub warnings: Vec<String>,
}

impl Extension {
    pub fn new(mut entry: ComponentEntry, loader: Rc<Loader>) -> Self {
        // Whatever a manifest says, a rule is granted nothing and cannot be done without.
        if entry.kind == ComponentKind::Rule {
            entry.grants.clear();
            entry.required = true;
        }
        Self {
            entry,
            loader,
            linked: OnceCell::new(),
            live: None,
            warnings: Vec::new(),
        }
    }

    /// A failure is kept, and met by each call.
    pub fn load(&self) {
        let load = || self.loader.load(&self.entry);
        self.linked
            .get_or_init(|| load().map_err(|error| format!("{error:#}")));
    }

    pub fn is_loaded(&self) -> bool {
        self.linked.get().is_some()
    }

    /// Drops the instance, so that the next call configures a new one.
    pub fn reset(&mut self) {
        self.live = None;
    }

    /// Instantiates it with exactly the user's settings.
    pub fn verify(&mut self, config: &Config) -> Result<(), String> {
        let started = self.instantiate(config, false);
        self.live = Some(started.map_err(|error| self.fault(&error))?);
        Ok(())
    }

    /// A sentence that names it and the cause.
    pub fn fault(&self, error: &wasmtime::Error) -> String {
        format!("{} {}", self.entry.name, explain(error))
    }

    /// Makes sure that there is an instance. Settings that it rejects stop a required component;
    /// any other goes on with its defaults.
    pub fn prepare(&mut self, config: &Config) -> wasmtime::Result<()> {
        if self.live.is_none() {
            self.live = Some(self.instantiate(config, !self.entry.required)?);
        }
        Ok(())
    }

    /// Calls the hook that `hook` picks, or returns nothing if it is not exported. Without a
    /// scope, the component has no capabilities.
    pub fn call<T>(
        &mut self,
        config: &Config,
        scope: Option<&Rc<Scope>>,
        input_bytes: usize,
        hook: impl FnOnce(&Hooks, &mut Guest) -> Option<wasmtime::Result<T>>,
    ) -> wasmtime::Result<Option<T>> {
        self.prepare(config)?;
        let (hooks, guest) = self.live.as_mut().expect("it was just prepared");
        refuel(guest, input_bytes)?;
        guest.data_mut().enter(scope.cloned());
        let outcome = hook(hooks, guest).transpose();
        guest.data_mut().enter(None);
        if outcome.is_err() || input_bytes > LARGE_INPUT_BYTES {
            self.reset();
        }
        outcome
    }

    fn instantiate(
        &mut self,
        config: &Config,
        may_use_defaults: bool,
    ) -> wasmtime::Result<(Hooks, Guest)> {
        self.load();
        let linked = self.linked.get().expect("it was just loaded").as_ref();
        let name = &self.entry.name;
        let (hooks, mut guest) = start(linked.map_err(|problem| format_err!("{problem}"))?, name)?;
        let about = |message: String| config.about(name, &message);
        let mut configure = |json| hooks.setup.call_configure(&mut guest, &json);
        let configured = match config.settings(&self.entry) {
            Ok(json) => configure(json)?.map_err(about),
            Err(unreadable) => Err(unreadable),
        };
        match configured {
            Ok(warnings) => self.warnings.extend(warnings.into_iter().map(about)),
            Err(rejection) if may_use_defaults => {
                configure("{}".into())?.map_err(|problem| BadSettings(about(problem)))?;
                let warning = format!("{rejection}\n{name} uses its defaults until that is fixed.");
                self.warnings.push(warning);
            }
            Err(rejection) => return Err(BadSettings(rejection).into()),
        }
        Ok((hooks, guest))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct BadSettings(String);

/// Says why a call failed, in words that follow a component's name.
pub fn explain(error: &wasmtime::Error) -> String {
    match error.downcast_ref::<Trap>() {
        Some(Trap::OutOfFuel) => "ran past its CPU limit".into(),
        Some(Trap::UnreachableCodeReached) => "trapped (it panicked)".into(),
        Some(trap) => format!("trapped ({trap})"),
        None if error.is::<BadSettings>() => format!("cannot use its settings: {error}"),
        None => format!("failed: {error:#}"),
    }
}
