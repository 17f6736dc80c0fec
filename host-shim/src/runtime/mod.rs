//! Runs components in wasmtime, within limits.

mod capabilities;
mod extension;
mod grants;
mod precompiled;
mod rule;
mod scope;
mod shell;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use rustix::process::{Resource, getrlimit};
use wasmtime::component::Component;
use wasmtime::{Engine, StoreLimits, StoreLimitsBuilder, Trap};

pub use extension::{Extension, Guest, Hooks};
pub use grants::{BEFORE_CHANGE, BEFORE_RUN, Needs};
pub use precompiled::discard_damaged_code;
pub use rule::{Rules, rule_name};
pub use scope::{Effect, Probed, Scope, Shells, Suspended};
pub use shell::end_of;

use crate::config::Config;
use crate::manifest::sha256_hex;
use crate::wit::setup;
use crate::{ComponentEntry, Home};

const MEMORY_BYTES: usize = 256 << 20;
/// Fuel is about one unit an instruction, so this is about a second. Unlike a deadline, it does
/// not run out sooner on a busy machine.
const FUEL_PER_CALL: u64 = 2_000_000_000;
const FUEL_PER_INPUT_BYTE: u64 = 1_000;
/// A component's memory never shrinks, so an instance is not kept after more input than this.
const LARGE_INPUT_BYTES: usize = 256 << 10;

/// Loads the components of one build.
pub struct Loader {
    engine: Engine,
    cache: PathBuf,
    build_dir: PathBuf,
    digests: std::collections::BTreeMap<String, String>,
}

impl Loader {
    pub fn new(home: &Home, build_dir: PathBuf, manifest: &crate::Manifest) -> Result<Self> {
        Ok(Self {
            engine: engine()?,
            cache: home.cache(),
            build_dir,
            digests: manifest.files.clone(),
        })
    }

    fn load(&self, entry: &ComponentEntry) -> Result<Component> {
        let path = self.build_dir.join(&entry.file);
        let unreadable = || format!("cannot read {}", path.display());
        let digest = self.digests.get(&entry.file).map_or("", String::as_str);
        // SHA-256 is too slow for every hook. Damage changes the checksum, so it misses the cache,
        // and only what has the manifest's digest is ever compiled.
        let checksum = precompiled::checksum(&path).with_context(unreadable)?;
        let wasm = || {
            let wasm = std::fs::read(&path).with_context(unreadable)?;
            ensure!(
                sha256_hex(&wasm) == digest,
                "{} does not match its digest in the manifest",
                path.display()
            );
            Ok(wasm)
        };
        let name = format!("{digest}-{checksum:08x}");
        let component = precompiled::load(&self.engine, &self.cache, &name, wasm)?;
        grants::check(&component, &entry.grants)?;
        Ok(component)
    }
}

/// For a component that is in no build yet. A build that has it will find it compiled.
fn compile(home: &Home, wasm: &[u8]) -> Result<Component> {
    let name = format!("{}-{:08x}", sha256_hex(wasm), crc32fast::hash(wasm));
    precompiled::load(&engine()?, &home.cache(), &name, || Ok(wasm.into()))
}

fn engine() -> Result<Engine> {
    let mut config = wasmtime::Config::new();
    config
        .consume_fuel(true)
        .native_unwind_info(false)
        .generate_address_map(false);
    config.wasm_backtrace_max_frames(None);
    // Each memory otherwise reserves over 4 GiB of addresses, which `ulimit -v` refuses.
    if getrlimit(Resource::As).current.is_some() {
        config
            .memory_reservation(0)
            .memory_reservation_for_growth(16 << 20)
            .memory_guard_size(64 << 10);
    }
    Ok(Engine::new(&config)?)
}

fn limits() -> StoreLimits {
    StoreLimitsBuilder::new()
        .memory_size(MEMORY_BYTES)
        .memories(1)
        .tables(8)
        .table_elements(100_000)
        .instances(64)
        .trap_on_grow_failure(true)
        .build()
}

fn refuel<T>(store: &mut wasmtime::Store<T>, input_bytes: usize) -> wasmtime::Result<()> {
    store.set_fuel(FUEL_PER_CALL + FUEL_PER_INPUT_BYTE * input_bytes as u64)
}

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

/// Hands a new instance its settings. Returns its warnings; the inner error is a rejection.
fn configure<T>(
    setup: &setup::Guest,
    store: &mut wasmtime::Store<T>,
    config: &Config,
    name: &str,
    settings: Result<String, String>,
) -> wasmtime::Result<wasmtime::Result<Vec<String>>> {
    let about = |message: String| config.about(name, &message);
    let configured = match settings {
        Ok(settings) => setup.call_configure(store, &settings)?.map_err(about),
        Err(unreadable) => Err(unreadable),
    };
    Ok(configured
        .map(|warnings| warnings.into_iter().map(about).collect())
        .map_err(|problem| BadSettings(problem).into()))
}

#[derive(Debug)]
pub struct BadSettings(String);

impl std::fmt::Display for BadSettings {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for BadSettings {}
