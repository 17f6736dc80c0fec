//! Native code for components, compiled once on this machine.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;

use anyhow::{Context, Result};
use wasmtime::Engine;
use wasmtime::component::Component;

use crate::home::write_private;

/// The CRC-32 of any bytes that are followed by their own CRC-32.
const CRC_RESIDUE: u32 = 0x2144_df1c;

/// `wasm` gives the component that has this digest. It is called only if the code is missing or damaged.
pub fn load(
    engine: &Engine,
    cache: &Path,
    digest: &str,
    wasm: impl FnOnce() -> Result<Vec<u8>>,
) -> Result<Component> {
    let engine_key =
        BuildHasherDefault::<DefaultHasher>::new().hash_one(engine.precompile_compatibility_hash());
    let path = cache.join(format!("{digest}-{engine_key:016x}.cwasm"));
    let mut checksum = crc32fast::Hasher::new();
    let is_whole = sys::files::each_piece(&path, |piece| checksum.update(piece)).is_ok()
        && checksum.finalize() == CRC_RESIDUE;
    // SAFETY: `write` made this file from `serialize`, in a folder private to this user, and its
    // checksum shows that it is unchanged. It is only ever replaced whole, by a rename. wasmtime
    // refuses another engine's code.
    if is_whole && let Ok(component) = unsafe { Component::deserialize_file(engine, &path) } {
        return Ok(component);
    }
    let component = Component::new(engine, wasm()?)
        .map_err(anyhow::Error::from)
        .context("it is not a valid component")?;
    // A cache that cannot be written costs time, and must not cost a verdict.
    let _ = write(&component, &path);
    Ok(component)
}

/// The file is wasmtime's artifact followed by its CRC-32.
fn write(component: &Component, path: &Path) -> Result<()> {
    let mut code = component.serialize()?;
    code.extend(crc32fast::hash(&code).to_le_bytes());
    Ok(write_private(path, code)?)
}
