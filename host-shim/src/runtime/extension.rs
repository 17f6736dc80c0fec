//! One extension: loaded on first use, and instantiated again after any failure.

use std::cell::OnceCell;
use std::rc::Rc;

use wasmtime::component::{HasSelf, InstancePre, Linker};
use wasmtime::format_err;

use super::capabilities::Capabilities;
use super::{LARGE_INPUT_BYTES, Loader, Scope, refuel};
use crate::ComponentEntry;
use crate::config::Config;
use crate::wit::{
    self, alarms, before_change, before_run, commands, gate, observer, setup, shell_observer,
    status, throttle, tools, turns,
};

pub type Guest = wasmtime::Store<Capabilities>;

macro_rules! hooks {
    ($($hook:ident),+) => {
        /// The optional interfaces that an instance exports.
        pub struct Hooks {
            $(pub $hook: Option<$hook::Guest>,)+
        }

        impl Hooks {
            fn of(linked: &InstancePre<Capabilities>, instance: &wasmtime::component::Instance, guest: &mut Guest) -> wasmtime::Result<Self> {
                Ok(Self {
                    $($hook: match $hook::GuestIndices::new(linked) {
                        Ok(indices) => Some(indices.load(&mut *guest, instance)?),
                        Err(error) if exports(linked, stringify!($hook)) => return Err(error),
                        Err(_) => None,
                    },)+
                })
            }
        }
    };
}

hooks!(
    tools,
    commands,
    gate,
    turns,
    throttle,
    observer,
    alarms,
    status,
    shell_observer,
    before_change,
    before_run
);

/// In any version, since one that does not fit must not pass for none.
fn exports(linked: &InstancePre<Capabilities>, hook: &str) -> bool {
    let start = format!("loop:pack/{}@", hook.replace('_', "-"));
    let shape = linked.component().component_type();
    let mut exported = shape.exports(linked.engine());
    exported.any(|(name, _)| name.starts_with(&start))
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
    pub fn new(entry: ComponentEntry, loader: Rc<Loader>) -> Self {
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
        self.linked
            .get_or_init(|| link(&self.loader, &self.entry).map_err(|error| format!("{error:#}")));
    }

    pub fn is_granted(&self, hook: &str) -> bool {
        self.entry.grants.iter().any(|grant| grant == hook)
    }

    pub fn is_loaded(&self) -> bool {
        self.linked.get().is_some()
    }

    /// Drops the instance, so that the next call configures a new one.
    pub fn reset(&mut self) {
        self.live = None;
    }

    /// Instantiates it with exactly the user's settings.
    pub fn verify(&mut self, config: &Config) -> wasmtime::Result<()> {
        self.live = Some(self.instantiate(config, false)?);
        Ok(())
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
        let linked = linked.map_err(|problem| format_err!("{problem}"))?;
        let name = &self.entry.name;
        let mut guest = Guest::new(&self.loader.engine, Capabilities::new(name.clone()));
        guest.limiter(|capabilities| &mut capabilities.limits);
        refuel(&mut guest, 0)?;
        let instance = linked.instantiate(&mut guest)?;
        let hooks = Hooks::of(linked, &instance, &mut guest)?;
        let setup = setup::GuestIndices::new(linked)?.load(&mut guest, &instance)?;
        let mut configure = |settings| super::configure(&setup, &mut guest, config, name, settings);
        let warnings = match configure(config.settings(name))? {
            Err(rejection) if may_use_defaults => {
                configure(Ok("{}".into()))??;
                vec![format!(
                    "{rejection}\n{name} uses its defaults until that is fixed."
                )]
            }
            configured => configured?,
        };
        self.warnings.extend(warnings);
        Ok((hooks, guest))
    }
}

fn link(loader: &Loader, entry: &ComponentEntry) -> anyhow::Result<InstancePre<Capabilities>> {
    let component = loader.load(entry)?;
    let mut linker = Linker::new(&loader.engine);
    wit::Shim::add_to_linker::<_, HasSelf<_>>(&mut linker, |capabilities| capabilities)?;
    let linked = linker.instantiate_pre(&component)?;
    anyhow::ensure!(
        entry.required || !exports(&linked, "gate"),
        "it is a gate, so the manifest must mark it required"
    );
    Ok(linked)
}
