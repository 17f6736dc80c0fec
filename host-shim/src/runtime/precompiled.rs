//! Native code for components, compiled once on this machine, and mapped instead of read.

use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;

use anyhow::{Context, Result};
use wasmtime::Engine;
use wasmtime::component::Component;

use super::seal;
use crate::home::write_private;

/// The CRC-32 of any bytes that are followed by their own CRC-32.
const CRC_RESIDUE: u32 = 0x2144_df1c;

/// `wasm` gives the component that has this digest, and is called only if it has to be compiled.
pub fn load(
    engine: &Engine,
    cache: &Path,
    digest: &str,
    wasm: impl FnOnce() -> Result<Vec<u8>>,
) -> Result<Component> {
    let engine_key =
        BuildHasherDefault::<DefaultHasher>::new().hash_one(engine.precompile_compatibility_hash());
    let path = cache.join(format!("{digest}-{engine_key:016x}.cwasm"));
    let is_sound = || seal::check_once(&path, digest, is_whole).unwrap_or(false);
    // SAFETY: `write` made this file from `serialize`, in a folder private to this user, and its seal
    // or its checksum shows that it is unchanged. It is only ever replaced whole, by a rename. wasmtime
    // refuses another engine's code.
    if is_sound()
        && let Ok(component) = unsafe { Component::deserialize_file(engine, &path) }
    {
        return Ok(component);
    }
    let component = Component::new(engine, wasm()?)
        .map_err(anyhow::Error::from)
        .context("it is not a valid component")?;
    // Checking it now seals it. A cache that cannot be written costs time, and must not cost a verdict.
    let _ = write(&component, &path).map(|()| is_sound());
    Ok(component)
}

/// Finds damage that left no trace in a file's time, so that its component is compiled again.
pub fn discard_damaged_code(cache: &Path) {
    for entry in fs::read_dir(cache).into_iter().flatten().flatten() {
        let path = entry.path();
        let is_code = path.extension().is_some_and(|it| it == "cwasm");
        if is_code && !fs::read(&path).is_ok_and(|code| is_whole(&code)) {
            let _ = fs::remove_file(path);
        }
    }
}

fn is_whole(code: &[u8]) -> bool {
    crc32fast::hash(code) == CRC_RESIDUE
}

/// The file is wasmtime's artifact followed by its CRC-32.
fn write(component: &Component, path: &Path) -> Result<()> {
    let mut code = component.serialize()?;
    code.extend(crc32fast::hash(&code).to_le_bytes());
    Ok(write_private(path, code)?)
}
