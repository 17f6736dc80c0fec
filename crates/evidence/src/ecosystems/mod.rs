//! The table of where each language and test runner keeps its tests and settings.

mod parts;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::Deserialize;

pub use self::parts::Part;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Ecosystem {
    pub tests: Vec<String>,
    pub settings: Vec<String>,
    marks: Option<Vec<String>>,
    pub parts: Vec<PartOf>,
}

#[derive(Deserialize)]
pub struct PartOf {
    pub file: String,
    #[serde(flatten)]
    pub part: Part,
}

pub struct Patterns(Gitignore);

impl Patterns {
    pub fn of<'a>(lines: impl IntoIterator<Item = &'a String>) -> Result<Self> {
        let mut builder = GitignoreBuilder::new("");
        for line in lines {
            let added = builder.add_line(None, line.trim_start_matches("./"));
            added.context("`check.files` has a pattern that cannot be read")?;
        }
        Ok(Self(builder.build()?))
    }

    pub fn cover(&self, path: impl AsRef<Path>) -> bool {
        self.0.matched_path_or_any_parents(path, false).is_ignore()
    }
}

pub fn all() -> BTreeMap<String, Ecosystem> {
    toml::from_str(include_str!("ecosystems.toml")).expect("a valid table")
}

/// The names of the ecosystems that have tests among these paths.
pub fn among(paths: &[PathBuf]) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for (name, ecosystem) in all() {
        let marks = Patterns::of(ecosystem.marks.as_ref().unwrap_or(&ecosystem.tests))?;
        if paths
            .iter()
            .any(|path| !path.starts_with(".git") && marks.cover(path))
        {
            found.push(name);
        }
    }
    Ok(found)
}
