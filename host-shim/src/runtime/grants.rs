//! Checks what a component imports and exports against what its build allows.

use anyhow::{Result, bail, ensure};
use wasmtime::Engine;
use wasmtime::component::Component;
use wasmtime::component::types::ComponentItem;

use crate::manifest::WIT_VERSION;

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
