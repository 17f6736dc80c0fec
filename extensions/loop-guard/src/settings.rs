//! The `[loop-guard]` table.

use std::collections::BTreeMap;

use rule_sdk::Millis;
use serde::Deserialize;

use crate::blocks::Block;
use crate::decision::{Finding, Mode};
use crate::rules::{self, BuiltIn, Named, databases, kills, removal, secrets, teardown, worktree};
use crate::scripts::{self, Script};
use crate::subject::Reading;

#[derive(Deserialize)]
#[serde(default, remote = "Self")]
pub struct Settings {
    rules: BTreeMap<String, Mode>,
    pub ask_timeout: Millis,
    pub scripts: Vec<Script>,
    #[serde(deserialize_with = "crate::blocks::list")]
    pub block: Vec<Block>,
    #[serde(rename = "force-push")]
    force_push: rules::ForcePush,
    #[serde(rename = "root-poll")]
    root_poll: rules::RootPoll,
    #[serde(rename = "protected-path")]
    protected_path: rules::ProtectedPath,
    #[serde(rename = "spawn-allow-list")]
    spawn_allow_list: rules::SpawnAllowList,
    /// This table in the file of a project that is not trusted.
    untrusted: serde_json::Value,
    #[serde(skip)]
    pub has_unreadable_blocks: bool,
}

/// An untrusted project can protect more paths and block more commands, and do nothing else.
impl<'de> Deserialize<'de> for Settings {
    fn deserialize<D: serde::Deserializer<'de>>(table: D) -> Result<Self, D::Error> {
        let mut settings = Self::deserialize(table)?;
        let paths = rules::ProtectedPath::deserialize(&settings.untrusted["protected-path"]);
        settings.protected_path.extend(paths.unwrap_or_default());
        if let Some(taken) = settings
            .block
            .iter()
            .find(|block| settings.is_built_in(block.id()))
        {
            let problem = format!(
                "`{}` is the id of a built-in rule: give your block rule another",
                taken.id()
            );
            return Err(serde::de::Error::custom(problem));
        }
        for asked in settings.untrusted["block"].as_array().into_iter().flatten() {
            match Block::deserialize(asked) {
                Ok(block) if !settings.is_built_in(block.id()) => {
                    settings.block.push(block.without_reason())
                }
                _ => settings.has_unreadable_blocks = true,
            }
        }
        Ok(settings)
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            rules: BTreeMap::new(),
            ask_timeout: Millis::minutes(2),
            scripts: Vec::new(),
            block: Vec::new(),
            force_push: rules::ForcePush::default(),
            root_poll: rules::RootPoll::default(),
            protected_path: rules::ProtectedPath::default(),
            spawn_allow_list: rules::SpawnAllowList::default(),
            untrusted: serde_json::Value::Null,
            has_unreadable_blocks: false,
        }
    }
}

impl Settings {
    /// Each rule with its default mode, in the order in which they are asked.
    fn built_in(&self) -> [(&dyn BuiltIn, Mode); 31] {
        use Mode::{Ask, Deny};
        [
            (&self.force_push, Deny),
            (&Named("discard-work", worktree::discard_work), Deny),
            (&Named("delete-branch", worktree::delete_branch), Deny),
            (&Named("recursive-rm", removal::recursive_rm), Deny),
            (&Named("empty-variable", removal::empty_variable), Deny),
            (&rules::SelfProtection, Deny),
            (&self.protected_path, Deny),
            (&rules::LanePush, Deny),
            (&rules::LaneSecret, Deny),
            (&rules::LaneRelease, Deny),
            (&rules::LaneMerge, Deny),
            (&rules::LaneWorkflow, Deny),
            (&rules::LaneGhApi, Deny),
            (&Named("lane-tree", rules::lane_tree::lane_tree), Deny),
            (&Named("repo-delete", teardown::repo_delete), Deny),
            (&Named("disk-wipe", teardown::disk_wipe), Deny),
            (&Named("secret-commit", secrets::secret_commit), Deny),
            (&rules::SpawnUnfenced, Deny),
            (&rules::SpawnUnguarded, Deny),
            (&rules::SpawnOverride, Ask),
            (&self.spawn_allow_list, Deny),
            (&rules::PollingWait, Deny),
            (&Named("outside-rm", removal::outside_rm), Ask),
            (&Named("database-wipe", databases::database_wipe), Ask),
            (&Named("volume-wipe", teardown::volume_wipe), Ask),
            (&Named("cloud-teardown", teardown::cloud_teardown), Ask),
            (&Named("broad-kill", kills::broad_kill), Ask),
            (&Named("secret-print", secrets::secret_print), Ask),
            (&rules::Background, Ask),
            (&Named("bulk-stage", worktree::bulk_stage), Ask),
            (&self.root_poll, Ask),
        ]
    }

    /// Those of the built-in rules, then of the block rules.
    pub fn findings(&self, reading: &Reading) -> impl Iterator<Item = Finding> {
        let rules = self.built_in().into_iter();
        let blocks = self.block.iter();
        rules
            .filter_map(|(rule, mode)| self.finding(rule.id(), mode, || rule.objection(reading)))
            .chain(
                blocks.filter_map(|block| {
                    self.finding(block.id(), Mode::Deny, || block.judge(reading))
                }),
            )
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
        let is_block = |id: &str| self.block.iter().any(|block| block.id() == id);
        ids.filter(move |id| !self.is_built_in(id) && !components.contains(id) && !is_block(id))
    }

    pub fn is_built_in(&self, id: &str) -> bool {
        [scripts::ID, "too-large"].contains(&id)
            || self.built_in().iter().any(|(rule, _)| rule.id() == id)
    }
}
