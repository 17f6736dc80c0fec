//! A project's `.loop-pack.toml`, and whether the user trusts it as it stands.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::home::{Home, create_private_dir};
use crate::manifest::sha256_hex;

const FILE_NAME: &str = ".loop-pack.toml";
const LARGEST_BYTES: u64 = 256 << 10;

pub struct Project {
    pub path: PathBuf,
    pub text: String,
    pub table: toml::Table,
}

impl Project {
    /// The nearest file in or above a folder.
    pub fn find(folder: &Path) -> Option<PathBuf> {
        folder
            .ancestors()
            .map(|folder| folder.join(FILE_NAME))
            .find(|path| path.is_file())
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
            Ok(Self {
                path: path.into(),
                table: text.parse()?,
                text,
            })
        };
        read().with_context(|| format!("cannot read {} as TOML in UTF-8", path.display()))
    }

    pub fn is_trusted(&self, home: &Home) -> bool {
        fs::read_to_string(record_of(home, &self.path))
            .is_ok_and(|digest| digest == sha256_hex(self.text.as_bytes()))
    }

    pub fn trust(&self, home: &Home) -> Result<()> {
        create_private_dir(&home.pack_dir().join("trusted"))?;
        Ok(fs::write(
            record_of(home, &self.path),
            sha256_hex(self.text.as_bytes()),
        )?)
    }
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
