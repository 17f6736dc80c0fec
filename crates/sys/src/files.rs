//! Changes to files that happen whole or not at all. Only one process may change a path at a time.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Context, Result, ensure};
use rustix::process::{Signal, getpid, kill_process};
use serde::de::DeserializeOwned;

/// The mode of a file that anyone may read and run, and only its owner may write.
pub const PROGRAM: u32 = 0o755;
/// The mode of a file that anyone may read, and only its owner may write.
pub const DATA: u32 = 0o644;
/// Starts the name of each folder in which a command prepares its work.
pub const SCRATCH: &str = ".staging-";

/// A file's bytes. An error names the path.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

/// Passes a file on a piece at a time. Holding a large one whole costs more than hashing it.
pub fn each_piece(path: &Path, mut take: impl FnMut(&[u8])) -> Result<()> {
    let mut read_all = || {
        let mut file = BufReader::with_capacity(64 << 10, File::open(path)?);
        while let piece @ [_, ..] = file.fill_buf()? {
            take(piece);
            let length = piece.len();
            file.consume(length);
        }
        io::Result::Ok(())
    };
    read_all().with_context(|| format!("cannot read {}", path.display()))
}

/// Text without its byte-order mark, or nothing if there is no such file.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    let text = if_present(fs::read_to_string(path));
    let text = text.with_context(|| format!("cannot read {}", path.display()))?;
    Ok(text.map(|text| crate::text::without_bom(&text).to_owned()))
}

/// A JSON file that has a `format`, or nothing if it is missing. `damaged` follows its path in an error.
pub fn read_record<T: DeserializeOwned>(
    path: &Path,
    format: u32,
    damaged: &str,
) -> Result<Option<T>> {
    let Some(text) = read_text(path)? else {
        return Ok(None);
    };
    let shown = path.display();
    let damaged = || format!("{shown} {damaged}");
    let fields: serde_json::Value = text.parse().with_context(damaged)?;
    let record = T::deserialize(&fields).with_context(damaged)?;
    ensure!(
        fields["format"] == format,
        "{shown} was written by a newer loop-pack"
    );
    Ok(Some(record))
}

/// The entries of a folder, in order. A missing folder has none.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let context = || format!("cannot list {}", folder.display());
    let entries = if_present(fs::read_dir(folder)).with_context(context)?;
    let paths = entries.into_iter().flatten().map(|entry| Ok(entry?.path()));
    let mut paths: Vec<_> = paths.collect::<io::Result<_>>().with_context(context)?;
    paths.sort();
    Ok(paths)
}

/// A path that can be recorded: with `..` in it, it would work only while the folder before that
/// exists. Links after the last `..` are kept.
pub fn absolute(path: &Path) -> Result<PathBuf> {
    let resolve = || {
        let mut resolved = PathBuf::new();
        for part in std::path::absolute(path)?.components() {
            resolved.push(part);
            if part == Component::ParentDir {
                resolved = resolved.canonicalize()?;
            }
        }
        io::Result::Ok(resolved)
    };
    resolve().with_context(|| format!("cannot find {}", path.display()))
}

/// The last part of a path.
pub fn name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// Whether the path has this content, and can be run if `mode` says so.
pub fn has_content(path: &Path, content: &[u8], mode: u32) -> bool {
    let runs = |found: fs::Metadata| mode & 0o100 & !found.permissions().mode() == 0;
    fs::metadata(path).is_ok_and(runs) && fs::read(path).is_ok_and(|found| found == content)
}

/// Gives the path this content, unless it has it already.
pub fn write(path: &Path, content: &[u8], mode: u32) -> Result<()> {
    if has_content(path, content, mode) {
        return remove(&draft_of(path));
    }
    replace(path, |draft| create(draft, content, mode))
}

/// Does what [`write()`] does, with the value as indented JSON.
pub fn write_json(path: &Path, value: &impl serde::Serialize, mode: u32) -> Result<()> {
    write(path, &serde_json::to_vec_pretty(value)?, mode)
}

/// Points a symbolic link at `target`, unless it does already.
pub fn link(path: &Path, target: &Path) -> Result<()> {
    if fs::read_link(path).is_ok_and(|found| found == target) {
        return remove(&draft_of(path));
    }
    replace(path, |draft| symlink(target, draft))
}

/// Writes in place, for a folder that nothing reads until it is renamed.
pub fn create(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    fs::create_dir_all(parent(path))?;
    let mut file = File::create(path)?;
    file.write_all(content)?;
    file.set_permissions(Permissions::from_mode(mode))?;
    file.sync_all()
}

/// Every change that others can see goes through here.
pub fn rename(from: &Path, to: &Path) -> Result<()> {
    crash_point(from, to);
    let moved = fs::create_dir_all(parent(to))
        .and_then(|()| fs::rename(from, to))
        .and_then(|()| File::open(parent(to))?.sync_all());
    moved.with_context(|| format!("cannot write {}", to.display()))
}

/// Removes a file, link or folder, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    let is_folder = path.symlink_metadata().is_ok_and(|found| found.is_dir());
    let removed = if is_folder {
        fs::remove_dir_all(path)
    } else {
        fs::remove_file(path)
    };
    if_present(removed).with_context(|| format!("cannot remove {}", path.display()))?;
    Ok(())
}

fn replace(path: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
    let draft = draft_of(path);
    remove(&draft)?;
    let replaced = fs::create_dir_all(parent(path))
        .and_then(|()| make(&draft))
        .with_context(|| format!("cannot write {}", path.display()))
        .and_then(|()| rename(&draft, path));
    remove(&draft)?;
    replaced
}

/// A fixed name, so that the next attempt clears what a crash left. Harnesses skip dotfiles.
fn draft_of(path: &Path) -> PathBuf {
    parent(path).join(format!(".{}.new", name(path)))
}

fn parent(path: &Path) -> &Path {
    path.parent().expect("a path inside a folder")
}

fn if_present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// `LOOP_PACK_CRASH_AT=N` kills this process just before its Nth rename, to test recovery.
/// Renames within a scratch folder, which nobody sees, are not counted.
fn crash_point(from: &Path, to: &Path) {
    static RENAMES: AtomicU32 = AtomicU32::new(1);
    let is_scratch = |part: &OsStr| part.to_string_lossy().starts_with(SCRATCH);
    if from.iter().any(is_scratch) && to.iter().any(is_scratch) {
        return;
    }
    let count = RENAMES.fetch_add(1, Ordering::Relaxed);
    if std::env::var("LOOP_PACK_CRASH_AT").is_ok_and(|at| at == count.to_string()) {
        kill_process(getpid(), Signal::KILL).expect("a process can signal itself");
    }
}
