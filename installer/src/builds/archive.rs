//! Release tarballs: a build folder, gzipped.

use std::collections::BTreeMap;
use std::env::consts::{ARCH, OS};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use host_shim::manifest::is_plain_path;
use sys::files;

use super::Draft;
use super::build::{CHECKSUM, MANIFEST, mode_of};
use super::draft::checksum_line;

const MAX_UNPACKED_BYTES: u64 = 512 << 20;
pub(super) const LICENSE: &[u8] = include_bytes!("../../../LICENSE");

/// Writes the tarball and its checksum file. The same build always gives the same bytes.
pub fn pack(draft: &Draft, folder: &Path) -> Result<PathBuf> {
    let top = format!("loop-pack-{}-{ARCH}-{OS}", draft.manifest.version);
    let mut listed = vec![("LICENSE".to_owned(), LICENSE.to_vec())];
    draft.each_file(|file, content| {
        listed.push((file.into(), content.into()));
        Ok(())
    })?;
    let entries = listed
        .iter()
        .map(|(file, content)| (&**file, mode_of(file), &**content));
    let content = gzipped(&top, entries)?;
    let tarball = folder.join(format!("{top}.tar.gz"));
    let checksum = checksum_line(&content, &files::name(&tarball));
    files::write(&tarball, &content, files::DATA)?;
    let checksum_file = tarball.with_added_extension("sha256");
    files::write(&checksum_file, checksum.as_bytes(), files::DATA)?;
    Ok(tarball)
}

/// Takes each file's path below `top`, its mode and its content.
pub(super) fn gzipped<'a>(
    top: &str,
    listed: impl Iterator<Item = (&'a str, u32, &'a [u8])>,
) -> Result<Vec<u8>> {
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    for (file, mode, content) in listed {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(mode);
        header.set_mtime(tar::DETERMINISTIC_TIMESTAMP);
        tar.append_data(&mut header, format!("{top}/{file}"), content)?;
    }
    Ok(tar.into_inner()?.finish()?)
}

/// Reads a tarball into memory. Nothing is extracted, so no entry can choose where it is written.
pub fn unpack(tarball: &Path) -> Result<Draft> {
    let content = files::read(tarball)?;
    let checksum_file = tarball.with_added_extension("sha256");
    if let Some(checksum) = files::read_text(&checksum_file)? {
        let matches = checksum
            .to_lowercase()
            .starts_with(&sys::sha256_hex(&content));
        let shown = checksum_file.display();
        ensure!(matches, "it does not match {shown}: download both again");
    }

    let mut entries = read_entries(&content).context("it is not a release tarball")?;
    let manifests = entries.keys().filter(|path| path.ends_with(MANIFEST));
    let manifest = manifests.min_by_key(|path| path.components().count());
    let top = manifest
        .with_context(|| format!("it has no {MANIFEST}"))?
        .with_file_name("");
    Draft::load(entries.contains_key(&top.join(CHECKSUM)), |file| {
        entries
            .remove(&top.join(file))
            .with_context(|| format!("it has no {file}"))
    })
}

fn read_entries(tarball: &[u8]) -> Result<BTreeMap<PathBuf, Vec<u8>>> {
    let mut entries = BTreeMap::new();
    let mut size = 0_u64;
    // The limit on the stream covers what the check on sizes cannot see: long names, endless entries.
    let mut archive = tar::Archive::new(GzDecoder::new(tarball).take(MAX_UNPACKED_BYTES));
    for entry in archive.entries()? {
        let mut entry = entry?;
        let kind = entry.header().entry_type();
        let path = entry.path()?;
        let path = path.strip_prefix(".").unwrap_or(&path).to_owned();
        if kind.is_dir() {
            continue;
        }
        let shown = path.display();
        ensure!(is_plain_path(&path), "{shown} points outside the build");
        ensure!(kind.is_file(), "{shown} is not a regular file");
        size = size.saturating_add(entry.size());
        ensure!(
            size < MAX_UNPACKED_BYTES,
            "it unpacks to more than {} MiB",
            MAX_UNPACKED_BYTES >> 20
        );
        let mut content = Vec::new();
        entry.read_to_end(&mut content)?;
        entries.insert(path, content);
    }
    Ok(entries)
}
