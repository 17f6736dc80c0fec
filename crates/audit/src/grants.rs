//! `[[audit.grants]]` in config.toml: the changes that the user expects from others.

use anyhow::{Context, Result};
use host_shim::Home;
use serde::Deserialize;
use sys::files;

#[derive(Deserialize, Default)]
#[serde(default)]
struct Config {
    audit: Grants,
}

/// The `[audit]` table of config.toml: the changes that the user expects from others.
#[derive(Deserialize, Default)]
#[serde(default)]
pub struct Grants {
    grants: Vec<Grant>,
    /// The table's keys other than `grants`. They are ignored, and `doctor` names them.
    #[serde(flatten)]
    pub unknown: toml::Table,
}

/// A misspelt key is an error here, because ignoring it would widen the grant.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Grant {
    refs: Vec<Pattern>,
    authors: Option<Vec<Pattern>>,
    paths: Option<Vec<Pattern>>,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Pattern(glob::Pattern);

impl TryFrom<String> for Pattern {
    type Error = glob::PatternError;

    /// Only `*` and `?` are special: `dependabot[bot]` is a name.
    fn try_from(text: String) -> Result<Self, Self::Error> {
        glob::Pattern::new(&text.replace('[', "[[]")).map(Self)
    }
}

fn matches(patterns: &[Pattern], text: &str) -> bool {
    patterns.iter().any(|pattern| pattern.0.matches(text))
}

impl Grants {
    /// Reads a home's config.toml. With no such file or table, nothing is granted.
    pub fn read(home: &Home) -> Result<Self> {
        let file = home.config_file();
        let config: Config = toml::from_str(&files::read_text(&file)?.unwrap_or_default())
            .with_context(|| format!("cannot use {}", file.display()))?;
        Ok(config.audit)
    }

    /// Whether anything at all may happen to this ref.
    pub fn cover_ref(&self, name: &str) -> bool {
        self.on(name)
            .any(|grant| grant.authors.is_none() && grant.paths.is_none())
    }

    /// `files` lists what the commit changed, and is called only if a grant asks.
    pub fn cover_commit(
        &self,
        name: &str,
        author: &str,
        files: impl Fn() -> Result<Vec<String>>,
    ) -> Result<bool> {
        let is_author = |authors: &[Pattern]| matches(authors, author);
        let is_theirs = |grant: &&Grant| grant.authors.as_deref().is_none_or(is_author);
        for grant in self.on(name).filter(is_theirs) {
            let Some(paths) = &grant.paths else {
                return Ok(true);
            };
            let files = files()?;
            if !files.is_empty() && files.iter().all(|file| matches(paths, file)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn on(&self, name: &str) -> impl Iterator<Item = &Grant> {
        self.grants
            .iter()
            .filter(move |grant| matches(&grant.refs, name))
    }
}
