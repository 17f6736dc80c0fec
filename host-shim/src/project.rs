//! A project's `.loop-pack.toml`, and whether the user trusts it as it stands.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::home::{Home, write_private};
use crate::manifest::sha256_hex;

const FILE_NAME: &str = ".loop-pack.toml";
const LARGEST_BYTES: u64 = 256 << 10;
/// A component could not read much deeper JSON, and would lose the user's settings with it.
const DEEPEST: usize = 16;

pub struct Project {
    pub path: PathBuf,
    pub text: String,
    pub table: toml::Table,
}

impl Project {
    /// The files in and above a folder, nearest first.
    pub fn find(folder: &Path) -> Vec<PathBuf> {
        folder
            .ancestors()
            .map(|folder| folder.join(FILE_NAME))
            .filter(|path| path.is_file())
            .collect()
    }

    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            let mut text = String::new();
            fs::File::open(path)?
                .take(LARGEST_BYTES + 1)
                .read_to_string(&mut text)?;
            ensure!(
                text.len() as u64 <= LARGEST_BYTES,
                "it is larger than {} KiB",
                LARGEST_BYTES >> 10
            );
            let table: toml::Table = text.parse()?;
            ensure!(
                table.values().all(|value| depth(value) < DEEPEST),
                "it nests more than {DEEPEST} deep"
            );
            Ok(Self {
                path: path.into(),
                table,
                text,
            })
        };
        read().with_context(|| format!("cannot read {} as TOML in UTF-8", path.display()))
    }

    pub fn is_trusted(&self, home: &Home) -> bool {
        let is_recorded = |path: &Path| {
            fs::read_to_string(record_of(home, path))
                .is_ok_and(|digest| digest == sha256_hex(self.text.as_bytes()))
        };
        is_recorded(&self.path)
            || self
                .in_main_checkout()
                .is_some_and(|path| is_recorded(&path))
    }

    /// Where this file is, if it tops a git worktree. The repository must vouch for the worktree.
    fn in_main_checkout(&self) -> Option<PathBuf> {
        let link = self.path.with_file_name(".git").canonicalize().ok()?;
        let text = fs::read_to_string(&link).ok()?;
        let own = link
            .with_file_name("")
            .join(text.strip_prefix("gitdir:")?.trim())
            .canonicalize()
            .ok()?;
        let back = own.join(fs::read_to_string(own.join("gitdir")).ok()?.trim());
        let common = own
            .parent()?
            .parent()
            .filter(|common| common.ends_with(".git"))?;
        (back.canonicalize().ok()? == link).then(|| common.with_file_name(FILE_NAME))
    }

    pub fn trust(&self, home: &Home) -> Result<()> {
        let digest = sha256_hex(self.text.as_bytes());
        Ok(write_private(&record_of(home, &self.path), &digest)?)
    }
}

fn depth(value: &toml::Value) -> usize {
    let deepest = match value {
        toml::Value::Table(table) => table.values().map(depth).max(),
        toml::Value::Array(array) => array.iter().map(depth).max(),
        _ => None,
    };
    deepest.map_or(0, |below| below + 1)
}

/// Holds the digest of the content that was trusted at this path.
pub fn record_of(home: &Home, path: &Path) -> PathBuf {
    let folder = path
        .parent()
        .and_then(|folder| folder.canonicalize().ok())
        .unwrap_or_default();
    home.pack_dir()
        .join("trusted")
        .join(sha256_hex(folder.as_os_str().as_encoded_bytes()) + ".v1")
}
