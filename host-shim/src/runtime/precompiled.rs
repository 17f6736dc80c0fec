//! Native code for components, compiled once on this machine.
//!
//! A hook is a process for each tool call, and fresh memory is its largest cost. So files are
//! checked through one small buffer, and code is mapped instead of read.

use std::fs::File;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context, Result};
use wasmtime::Engine;
use wasmtime::component::Component;

use crate::home::create_private_dir;

/// The CRC-32 of any bytes that are followed by their own CRC-32.
const CRC_RESIDUE: u32 = 0x2144_df1c;

/// `wasm` is called only if the component has to be compiled.
pub fn load(
    engine: &Engine,
    cache: &Path,
    name: &str,
    wasm: impl FnOnce() -> Result<Vec<u8>>,
) -> Result<Component> {
    let engine_key =
        BuildHasherDefault::<DefaultHasher>::new().hash_one(engine.precompile_compatibility_hash());
    let path = cache.join(format!("{name}-{engine_key:016x}.cwasm"));
    if let Some(component) = map(engine, &path) {
        return Ok(component);
    }
    let component = Component::new(engine, wasm()?)
        .map_err(anyhow::Error::from)
        .context("it is not a valid component")?;
    // A cache that cannot be written costs time, and must not cost a verdict.
    let _ = write(&component, cache, &path);
    Ok(component)
}

pub fn checksum(path: &Path) -> io::Result<u32> {
    let mut checksum = crc32fast::Hasher::new();
    let (mut file, mut buffer) = (File::open(path)?, [0; 32 << 10]);
    while let length @ 1.. = file.read(&mut buffer)? {
        checksum.update(&buffer[..length]);
    }
    Ok(checksum.finalize())
}

/// The file is wasmtime's artifact followed by its CRC-32.
fn map(engine: &Engine, path: &Path) -> Option<Component> {
    if checksum(path).ok()? != CRC_RESIDUE {
        return None;
    }
    // SAFETY: `write` made this file from `serialize`, in a folder private to this user, and the
    // checksum shows that it is undamaged. It is only ever replaced whole, by a rename. wasmtime
    // refuses another engine's code.
    unsafe { Component::deserialize_file(engine, path) }.ok()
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
