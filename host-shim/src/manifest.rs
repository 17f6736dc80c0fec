//! What a build holds.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use anyhow::{Context, Result, ensure};
use semver::Version;
use serde::{Deserialize, Serialize};

pub const FILE_NAME: &str = "manifest.json";
pub const FORMAT: u32 = 1;
pub const WIT_VERSION: &str = "1.2.0";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    /// The version of loop-pack.
    pub version: String,
    pub wit: String,
    pub harness: String,
    /// What the harness recorded when the build was installed, under its own name.
    #[serde(flatten)]
    pub records: serde_json::Map<String, serde_json::Value>,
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
    /// Orders builds by age: by their interface, and then their version. What is no version is oldest.
    pub fn release(&self) -> impl Ord + use<> {
        [&self.wit, &self.version].map(|text| Version::parse(text).ok())
    }

    /// Whether its components were built for this version of the interface, or a later one.
    pub fn has_interface(&self, version: &str) -> bool {
        Version::parse(&self.wit).ok() >= Version::parse(version).ok()
    }

    /// Whether it is of an earlier version than this program.
    pub fn has_older_version(&self) -> bool {
        Version::parse(&self.version).ok() < Version::parse(env!("CARGO_PKG_VERSION")).ok()
    }

    pub fn read(build_dir: &Path) -> Result<Self> {
        let path = build_dir.join(FILE_NAME);
        let unreadable = || format!("cannot read {}", path.display());
        Self::parse(&std::fs::read(&path).with_context(unreadable)?).with_context(unreadable)
    }

    pub fn parse(text: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let Versioned { format } = serde_json::from_slice(text)?;
        ensure!(
            format <= FORMAT,
            "it has format {format}, which needs a newer loop-pack"
        );

        let manifest: Self = serde_json::from_slice(text)?;
        for file in manifest.files.keys() {
            ensure!(
                is_plain_path(Path::new(file)),
                "{file} points outside the build"
            );
        }
        for ComponentEntry { file, .. } in &manifest.components {
            ensure!(
                manifest.files.contains_key(file),
                "it has no digest for {file}"
            );
        }
        Ok(manifest)
    }

    pub fn component(&self, name: &str) -> Option<&ComponentEntry> {
        self.components.iter().find(|entry| entry.name == name)
    }

    /// The same manifest always gives the same bytes, and a build's id is their digest.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok((serde_json::to_string_pretty(self)? + "\n").into_bytes())
    }
}

/// Whether joining the path to a folder stays inside it.
pub fn is_plain_path(path: &Path) -> bool {
    path.components()
        .all(|part| matches!(part, Component::Normal(_)))
}
