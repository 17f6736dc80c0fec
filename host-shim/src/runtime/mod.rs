//! Runs components in wasmtime, within limits.

mod capabilities;
mod context;
mod extension;
mod grants;
mod limits;
mod pinned;
mod precompiled;
mod rule;
mod scope;
mod shell;
mod surroundings;

use std::path::PathBuf;

use anyhow::{Result, ensure};
pub use extension::{Extension, Guest, Hooks};
pub use grants::{BEFORE_CHANGE, BEFORE_RUN, Needs};
pub use pinned::Unloaded;
pub use rule::{Rules, rule_name};
use rustix::process::{Resource, getrlimit};
pub use scope::{Effect, Probed, Scope, Shells, Stakes, Suspended};
pub use shell::end_of;
use sys::sha256_hex;
use wasmtime::Engine;
use wasmtime::component::{Component, HasSelf, InstancePre, Linker};

use self::capabilities::Capabilities;
use crate::{ComponentEntry, ComponentKind, Home};

/// Loads the components of one build.
pub struct Loader {
    linker: Linker<Capabilities>,
    cache: PathBuf,
    build_dir: PathBuf,
    digests: std::collections::BTreeMap<String, String>,
}

impl Loader {
    pub fn new(home: &Home, build_dir: PathBuf, manifest: &crate::Manifest) -> Result<Self> {
        let mut linker = Linker::new(&engine()?);
        crate::wit::Shim::add_to_linker::<_, HasSelf<_>>(&mut linker, |host| host)?;
        Ok(Self {
            linker,
            cache: home.cache(),
            build_dir,
            digests: manifest.files.clone(),
        })
    }

    fn load(&self, entry: &ComponentEntry) -> Result<InstancePre<Capabilities>> {
        let path = self.build_dir.join(&entry.file);
        let digest = self.digests.get(&entry.file).map_or("", String::as_str);
        let verify = |found: String| {
            let file = path.display();
            ensure!(
                found == digest,
                "{file} does not match its digest in the manifest"
            );
            Ok(())
        };
        verify(sys::sha256_hex_of_file(&path)?)?;
        // It is read again only to be compiled, and may have changed meanwhile.
        let wasm = || {
            let wasm = sys::files::read(&path)?;
            verify(sha256_hex(&wasm)).map(|()| wasm)
        };
        let component = precompiled::load(self.linker.engine(), &self.cache, digest, wasm)?;
        grants::check(&component, &entry.grants)?;
        ensure!(
            entry.required || !grants::exports(&component, "gate"),
            "it is a gate, so the manifest must mark it required"
        );
        ensure!(
            entry.kind != ComponentKind::Rule || grants::exports(&component, "judge"),
            "it does not export `judge`"
        );
        Ok(self.linker.instantiate_pre(&component)?)
    }
}

/// For a component that is in no build yet. A build that has it will find it compiled.
fn compile(home: &Home, wasm: &[u8]) -> Result<Component> {
    let digest = sha256_hex(wasm);
    precompiled::load(&engine()?, &home.cache(), &digest, || Ok(wasm.into()))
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
