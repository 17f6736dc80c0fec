//! The rules and extensions that the user has added to a build.

use std::fmt;

use anyhow::{Result, ensure};
use host_shim::{ComponentEntry, ComponentKind, Manifest};

use super::{Build, Draft};

/// A rule or an extension of the user's in one build. It displays as `rule NAME` or the like.
pub struct Added {
    /// What the build's manifest says of it.
    pub entry: ComponentEntry,
    /// The SHA-256 of its file, in hex, which tells one version of it from another.
    pub digest: String,
}

impl Added {
    /// The user's rules and extensions in a manifest, in its order.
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

    /// Only the user's rules in a manifest, or only their extensions.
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

    /// Puts it in a draft, from the build that has it. Fails if its file there is damaged.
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
