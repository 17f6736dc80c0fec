//! What a build holds.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::Harness;

pub const FILE_NAME: &str = "manifest.json";
pub const FORMAT: u32 = 1;
pub const WIT_VERSION: &str = "1.0.0";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    /// The version of loop-pack.
    pub version: String,
    pub wit: String,
    pub harness: Harness,
    /// In the order in which they are called.
    pub components: Vec<ComponentEntry>,
    /// The SHA-256 of every other file, by its path in the build.
    pub files: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ComponentEntry {
    pub name: String,
    pub file: String,
    pub kind: ComponentKind,
    /// The WIT interfaces it may import, such as `state`.
    pub grants: Vec<String>,
    /// Tool calls are blocked while it cannot run. Every gate is required.
    pub required: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ComponentKind {
    Extension,
    Rule,
}

impl Manifest {
    pub fn read(build_dir: &Path) -> Result<Self> {
        let path = build_dir.join(FILE_NAME);
        let unreadable = || format!("cannot read {}", path.display());
        let text = std::fs::read(&path).with_context(unreadable)?;
        let manifest: Self = serde_json::from_slice(&text).with_context(unreadable)?;
        ensure!(
            manifest.format <= FORMAT,
            "{} has format {}, which needs a newer loop-pack",
            path.display(),
            manifest.format
        );
        Ok(manifest)
    }
}

pub fn sha256_hex(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}
