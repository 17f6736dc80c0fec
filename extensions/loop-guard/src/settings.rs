//! The `[loop-guard]` table.

use std::collections::BTreeMap;

use rule_sdk::{Millis, Subject};
use serde::Deserialize;

use crate::decision::{Finding, Mode};
use crate::rules::{self, BuiltIn};
use crate::scripts::{self, Script};

#[derive(Deserialize)]
#[serde(default, remote = "Self")]
pub struct Settings {
    rules: BTreeMap<String, Mode>,
    pub ask_timeout: Millis,
    pub scripts: Vec<Script>,
    #[serde(rename = "root-poll")]
    root_poll: rules::RootPoll,
    #[serde(rename = "protected-path")]
    protected_path: rules::ProtectedPath,
    #[serde(rename = "spawn-allow-list")]
    spawn_allow_list: rules::SpawnAllowList,
    /// This table in the file of a project that is not trusted.
    untrusted: serde_json::Value,
}

/// An untrusted project can protect more paths, and do nothing else.
impl<'de> Deserialize<'de> for Settings {
    fn deserialize<D: serde::Deserializer<'de>>(table: D) -> Result<Self, D::Error> {
        let mut settings = Self::deserialize(table)?;
        let paths = rules::ProtectedPath::deserialize(&settings.untrusted["protected-path"]);
        settings.protected_path.extend(paths.unwrap_or_default());
        Ok(settings)
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            rules: BTreeMap::new(),
            ask_timeout: Millis::minutes(2),
            scripts: Vec::new(),
            root_poll: rules::RootPoll::default(),
            protected_path: rules::ProtectedPath::default(),
            spawn_allow_list: rules::SpawnAllowList::default(),
            untrusted: serde_json::Value::Null,
        }
    }
}

impl Settings {
    /// Each rule with its default mode, in the order in which they are asked.
    fn built_in(&self) -> [(&dyn BuiltIn, Mode); 20] {
        use Mode::{Ask, Deny};
        [
            (&rules::ForcePush, Deny),
            (&rules::DiscardWork, Deny),
            (&rules::DeleteBranch, Deny),
            (&rules::RecursiveRm, Deny),
            (&rules::SelfProtection, Deny),
            (&self.protected_path, Deny),
            (&rules::LanePush, Deny),
            (&rules::LaneSecret, Deny),
            (&rules::LaneRelease, Deny),
            (&rules::LaneMerge, Deny),
            (&rules::LaneWorkflow, Deny),
            (&rules::LaneGhApi, Deny),
            (&rules::SpawnUnfenced, Deny),
            (&rules::SpawnUnguarded, Deny),
            (&rules::SpawnOverride, Deny),
            (&self.spawn_allow_list, Deny),
            (&rules::PollingWait, Deny),
            (&rules::Background, Ask),
            (&rules::BulkStage, Ask),
            (&self.root_poll, Ask),
        ]
    }

    pub fn built_in_findings(&self, subject: &Subject) -> impl Iterator<Item = Finding> {
        let rules = self.built_in().into_iter();
        rules.filter_map(|(rule, mode)| self.finding(rule.id(), mode, || rule.objection(subject)))
    }

    /// Asks a rule, unless it is off.
    pub fn finding(
        &self,
        id: &str,
        default: Mode,
        judge: impl FnOnce() -> Option<String>,
    ) -> Option<Finding> {
        let mode = self.rules.get(id).copied().unwrap_or(default);
        let reason = (mode != Mode::Off).then(judge)??;
        Some(Finding {
            rule: id.into(),
            mode,
            reason,
        })
    }

    pub fn has_mode(&self, id: &str) -> bool {
        self.rules.contains_key(id)
    }

    pub fn unknown_rules(&self, components: &[String]) -> impl Iterator<Item = &String> {
        let ids = self.rules.keys();
        ids.filter(|id| !self.is_built_in(id) && !components.contains(id))
    }

    pub fn is_built_in(&self, id: &str) -> bool {
        [scripts::ID, "too-large"].contains(&id)
            || self.built_in().iter().any(|(rule, _)| rule.id() == id)
    }
}
