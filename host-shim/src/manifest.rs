//! What a build holds.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use anyhow::{Context, Result, ensure};
use semver::Version;
use serde::{Deserialize, Serialize};

/// The manifest's name in a build's folder.
pub const FILE_NAME: &str = "manifest.json";
/// The manifest format that this program writes, and the latest that it reads.
pub const FORMAT: u32 = 1;
/// The latest version of the WIT package `loop:pack` that this host runs.
pub const WIT_VERSION: &str = "1.2.0";

/// A build's list of its components and files. Its digest gives the build's id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// The version of this file's layout: see [`FORMAT`].
    pub format: u32,
    /// The version of loop-pack.
    pub version: String,
    /// The version of the WIT package that the build's host runs.
    pub wit: String,
    /// The name of the harness that it was installed for. Empty in a build that is for none yet.
    pub harness: String,
    /// What the harness recorded when the build was installed, under its own name.
    #[serde(flatten)]
    pub records: serde_json::Map<String, serde_json::Value>,
    /// In the order in which they are called.
    pub components: Vec<ComponentEntry>,
    /// The SHA-256 of every other file, by its path in the build.
    pub files: BTreeMap<String, String>,
}

/// One component of a build, and what it is allowed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ComponentEntry {
    /// Unique in the build. It also names the component's table in config.toml.
    pub name: String,
    /// The path of its WebAssembly file, relative to the build's folder.
    pub file: String,
    /// Whether it is an extension or a rule.
    pub kind: ComponentKind,
    /// The WIT interfaces it may import, such as `state`.
    pub grants: Vec<String>,
    /// Tool calls are blocked while it cannot run. Every gate is required.
    pub required: bool,
}

/// Which WIT world a component implements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ComponentKind {
    /// It has hooks, and may be granted capabilities.
    Extension,
    /// It only judges tool calls, and imports nothing.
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

    /// Reads the manifest in a build's folder, and checks it as [`Self::parse`] does.
    pub fn read(build_dir: &Path) -> Result<Self> {
        let path = build_dir.join(FILE_NAME);
        let unreadable = || format!("cannot read {}", path.display());
        Self::parse(&std::fs::read(&path).with_context(unreadable)?).with_context(unreadable)
    }

    /// Refuses a later format, a path that leaves the build, and a component with no digest.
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

    /// The extension or rule of this name, if the build has one.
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
