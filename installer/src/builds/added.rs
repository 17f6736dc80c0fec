//! The rules and extensions that the user has added to a build.

use std::fmt;

use anyhow::{Result, ensure};
use host_shim::{ComponentEntry, ComponentKind, Manifest};

use super::{Build, Draft};

pub struct Added {
    pub entry: ComponentEntry,
    pub digest: String,
}

impl Added {
    pub fn all_in(manifest: &Manifest) -> Vec<Self> {
        let added = |entry: &ComponentEntry| Self {
            entry: entry.clone(),
            digest: manifest.files[&entry.file].clone(),
        };
        let entries = manifest.components.iter();
        entries
            .filter(|it| Draft::is_users(it))
            .map(added)
            .collect::<Vec<_>>()
    }

    pub fn of_kind(kind: ComponentKind, manifest: &Manifest) -> Vec<Self> {
        let mut all = Self::all_in(manifest);
        all.retain(|added| added.entry.kind == kind);
        all
    }

    /// A build whose manifest is lost has none, unless their files show otherwise.
    pub fn all_of(build: &Build) -> Result<Vec<Self>> {
        let has = |folder| build.dir.join(folder).exists();
        match build.manifest() {
            Err(_) if !has("rules") && !has("extensions") => Ok(Vec::new()),
            manifest => Ok(Self::all_in(&manifest?)),
        }
    }

    /// The digest of its namesake there, if it has one.
    pub fn digest_in<'a>(&self, manifest: &'a Manifest) -> Option<&'a String> {
        let namesake = manifest.component(&self.entry.name)?;
        manifest.files.get(&namesake.file)
    }

    pub fn copy(&self, from: &Build, to: &mut Draft) -> Result<()> {
        let file = &self.entry.file;
        let component = from.read(file)?;
        let is_whole = sys::sha256_hex(&component) == self.digest;
        ensure!(is_whole, "{file} is damaged");
        to.set(self.entry.clone(), component)
    }
}

/// Also the command that adds one.
pub fn noun(kind: ComponentKind) -> &'static str {
    match kind {
        ComponentKind::Rule => "rule",
        ComponentKind::Extension => "extension",
    }
}

impl fmt::Display for Added {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", noun(self.entry.kind), self.entry.name)
    }
}
