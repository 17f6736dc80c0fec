//! Checks what a component imports and exports against what its build allows.

use anyhow::{Result, bail, ensure};
use wasmtime::Engine;
use wasmtime::component::Component;
use wasmtime::component::types::ComponentItem;

use crate::Home;
use crate::manifest::WIT_VERSION;

/// The hooks that are granted, so that the manifest says which components to load for them.
pub const BEFORE_CHANGE: &str = "before-change";
pub const BEFORE_RUN: &str = "before-run";

pub fn check(component: &Component, grants: &[String]) -> Result<()> {
    let engine = component.engine();
    let shape = component.component_type();
    for (name, _) in shape.exports(engine) {
        pack_interface(name)?;
    }
    for (name, import) in shape.imports(engine) {
        let interface = pack_interface(name)?;
        let granted =
            interface.is_some_and(|interface| grants.iter().any(|grant| grant == interface));
        ensure!(
            granted || is_only_types(engine, &import.ty),
            "it imports `{name}`, which it is not granted"
        );
    }
    Ok(())
}

/// In any version, since a hook that does not fit must not pass for none.
pub fn exports(component: &Component, hook: &str) -> bool {
    let shape = component.component_type();
    let start = format!("loop:pack/{hook}@");
    let mut exported = shape.exports(component.engine());
    exported.any(|(name, _)| name.starts_with(&start))
}

/// What a component asks of a build.
pub struct Needs {
    /// The capabilities that it imports, and those of its hooks that need a grant, sorted by name.
    pub grants: Vec<String>,
    /// It judges tool calls.
    pub is_gate: bool,
}

impl Needs {
    /// Fails if it is not an extension that this host can run.
    pub fn of(home: &Home, wasm: &[u8]) -> Result<Self> {
        let component = super::compile(home, wasm)?;
        let engine = component.engine();
        let shape = component.component_type();
        let exports = |hook| exports(&component, hook);
        ensure!(!exports("judge"), "it is a rule: use `loop-pack rule`");
        let mut grants = Vec::new();
        for (name, import) in shape.imports(engine) {
            let interface = pack_interface(name)?.filter(|_| !is_only_types(engine, &import.ty));
            grants.extend(interface.map(String::from));
        }
        let hooks = [BEFORE_CHANGE, BEFORE_RUN].into_iter();
        grants.extend(hooks.filter(|hook| exports(hook)).map(String::from));
        grants.sort();
        check(&component, &grants)?;
        ensure!(
            exports("setup"),
            "it does not export `setup` of loop:pack, as every extension must"
        );
        Ok(Self {
            grants,
            is_gate: exports("gate"),
        })
    }
}

/// `state` for `loop:pack/state@1.0.0`, and nothing for a name from another package.
fn pack_interface(name: &str) -> Result<Option<&str>> {
    let Some(versioned) = name.strip_prefix("loop:pack/") else {
        return Ok(None);
    };
    let (interface, version) = versioned
        .split_once('@')
        .unwrap_or((versioned, "no version"));
    match (major_minor(version), major_minor(WIT_VERSION)) {
        (Some(theirs), Some(ours)) if theirs.0 == ours.0 && theirs.1 <= ours.1 => {
            Ok(Some(interface))
        }
        _ => bail!(
            "it was built for loop:pack@{version}, but this host runs loop:pack@{WIT_VERSION}; rebuild it against that WIT"
        ),
    }
}

fn major_minor(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version.split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

fn is_only_types(engine: &Engine, item: &ComponentItem) -> bool {
    match item {
        ComponentItem::Type(_) => true,
        ComponentItem::ComponentInstance(instance) => instance
            .exports(engine)
            .all(|(_, export)| is_only_types(engine, &export.ty)),
        _ => false,
    }
}
