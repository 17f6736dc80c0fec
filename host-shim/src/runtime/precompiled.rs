//! Native code for components, compiled once on this machine.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use wasmtime::Engine;
use wasmtime::component::Component;

use crate::home::create_private_dir;

pub fn load(engine: &Engine, cache: &Path, wasm: &[u8], digest: &str) -> Result<Component> {
    let engine_key =
        BuildHasherDefault::<DefaultHasher>::new().hash_one(engine.precompile_compatibility_hash());
    let path = cache.join(format!("{digest}-{engine_key:016x}.cwasm"));
    if let Some(component) = read(engine, &path) {
        return Ok(component);
    }
    let component = Component::new(engine, wasm)
        .map_err(anyhow::Error::from)
        .context("it is not a valid component")?;
    // A cache that cannot be written costs time, and must not cost a verdict.
    let _ = write(&component, cache, &path);
    Ok(component)
}

/// The file is wasmtime's artifact followed by its CRC-32.
fn read(engine: &Engine, path: &Path) -> Option<Component> {
    let bytes = std::fs::read(path).ok()?;
    let (code, checksum) = bytes.split_last_chunk()?;
    if crc32fast::hash(code) != u32::from_le_bytes(*checksum) {
        return None;
    }
    // SAFETY: `write` made these bytes from `serialize`, in a folder private to this user, and the
    // checksum shows that they are undamaged. wasmtime refuses another engine's code.
    unsafe { Component::deserialize(engine, code) }.ok()
}

fn write(component: &Component, cache: &Path, path: &Path) -> Result<()> {
    let code = component.serialize()?;
    create_private_dir(cache)?;
    let mut file = tempfile::NamedTempFile::new_in(cache)?;
    file.write_all(&code)?;
    file.write_all(&crc32fast::hash(&code).to_le_bytes())?;
    file.persist(path)?;
    Ok(())
}
