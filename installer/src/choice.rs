//! Which of the pack's own components a home goes without.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;
use host_shim::Manifest;

use crate::builds::Draft;

/// In the manifest, so that a rollback undoes the choice too.
const RECORD: &str = "without";

// Which of the pack's own components to install.
#[allow(
    missing_docs,
    reason = "clap would show it in place of the command's own summary"
)]
#[derive(clap::Args)]
pub struct Choice {
    /// Leave this component out. Upgrades remember
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = PossibleValuesParser::new(Draft::shipped()))]
    without: Vec<String>,
    /// Put it back
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = PossibleValuesParser::new(Draft::shipped()))]
    with: Vec<String>,
}

impl Choice {
    /// The names of the pack's own components that the user chose to leave out of this build.
    pub fn left_out_of(manifest: &Manifest) -> Vec<String> {
        let record = manifest.records.get(RECORD).cloned();
        record
            .and_then(|names| serde_json::from_value(names).ok())
            .unwrap_or_default()
    }

    /// `lacking` is what the draft's source went without, and `last` is of the build that the home has.
    pub(crate) fn apply(
        &self,
        draft: &mut Draft,
        lacking: Vec<String>,
        last: Option<&Manifest>,
    ) -> Result<()> {
        let remembered = last.map(Self::left_out_of).unwrap_or_default();
        let mut without: BTreeSet<_> = remembered
            .iter()
            .chain(&self.without)
            .chain(&lacking)
            .collect();
        for name in &self.with {
            ensure!(
                !self.without.contains(name),
                "{name} is named by both --with and --without: keep one"
            );
            ensure!(
                draft.manifest.component(name).is_some(),
                "that build has no {name}: install from a release"
            );
            without.remove(name);
        }
        draft.retain(|entry| Draft::is_users(entry) || !without.contains(&entry.name));
        if !without.is_empty() {
            let names = serde_json::to_value(without)?;
            draft.manifest.records.insert(RECORD.into(), names);
        }
        Ok(())
    }
}
