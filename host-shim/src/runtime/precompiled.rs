//! Native code for components, compiled once on this machine.
//!
//! A hook is a process for each tool call, and fresh memory is its largest cost. So files are
//! checked through one small buffer, and code is mapped instead of read. Code that nothing has
//! written to since it reached the disk is trusted, as the binary itself is.

use std::fs::{self, File, Metadata};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, Read, Write};
use std::path::Path;
use std::time::{Duration, SystemTime};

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

/// Finds damage that left no trace in a file's time, so that its component is compiled again.
pub fn discard_damaged_code(cache: &Path) {
    for entry in fs::read_dir(cache).into_iter().flatten().flatten() {
        let path = entry.path();
        if path.extension().is_some_and(|it| it == "cwasm") && !is_whole(&path) {
            let _ = fs::remove_file(path);
        }
    }
}

/// The file is wasmtime's artifact followed by its CRC-32.
fn is_whole(path: &Path) -> bool {
    checksum(path).is_ok_and(|checksum| checksum == CRC_RESIDUE)
}

/// The time of change that marks a file as whole and on the disk. Any write would move it.
fn sealed_time(file: &Metadata) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(file.len())
}

fn seal(file: &File) -> io::Result<()> {
    file.sync_all()?;
    file.set_modified(sealed_time(&file.metadata()?))
}

fn map(engine: &Engine, path: &Path) -> Option<Component> {
    let file = path.metadata().ok()?;
    if file.modified().ok()? != sealed_time(&file) {
        if !is_whole(path) {
            return None;
        }
        // If this fails, the next load checks it again.
        let _ = File::open(path).and_then(|file| seal(&file));
    }
    // SAFETY: `write` made this file from `serialize`, in a folder private to this user, and its seal
    // or its checksum shows that it is unchanged. It is only ever replaced whole, by a rename. wasmtime
    // refuses another engine's code.
    unsafe { Component::deserialize_file(engine, path) }.ok()
}

fn write(component: &Component, cache: &Path, path: &Path) -> Result<()> {
    let code = component.serialize()?;
    create_private_dir(cache)?;
    let mut file = tempfile::NamedTempFile::new_in(cache)?;
    file.write_all(&code)?;
    file.write_all(&crc32fast::hash(&code).to_le_bytes())?;
    seal(file.as_file())?;
    file.persist(path)?;
    Ok(())
}
