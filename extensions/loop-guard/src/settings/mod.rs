//! The `[loop-guard]` table.

mod projects;

use std::collections::BTreeMap;

use rule_sdk::Millis;
use serde::Deserialize;

use crate::blocks::Block;
use crate::decision::{Finding, Mode};
use crate::rules::files::{self, ProtectedPath};
use crate::rules::polling::{self, POLLING_WAIT, ROOT_POLL, RootPoll};
use crate::rules::publish::{self, PUBLISH};
use crate::rules::push::ForcePush;
use crate::rules::spawn::{self, SPAWN_OVERRIDE, SpawnAllowList};
use crate::rules::{
    background, databases, gh_api, kills, lane_tree, lanes, losses, outside_files, removal,
    secrets, system, teardown, tools, typed_input, worktree,
};
use crate::scripts::{self, Script};
use crate::shared::Shared;
use crate::subject::Reading;
use crate::world::Basis;

enum Judge {
    Plain(fn(&Reading) -> Option<String>),
    /// The rule has a table of its own.
    Tuned(fn(&Settings, &Reading) -> Option<String>),
    /// It looks at the state, unless it has been given a mode.
    Looking(fn(&Settings, &Reading, Basis) -> Option<String>),
}

/// Each rule with its default mode, in the order in which they are asked.
const BUILT_IN: &[(&str, Mode, Judge)] = {
    use Judge::{Looking, Plain, Tuned};
    use Mode::{Ask, Deny};
    &[
        (
            "force-push",
            Deny,
            Looking(|s, r, b| s.force_push.judge(r, b)),
        ),
        (
            "force-push",
            Ask,
            Looking(|s, r, b| s.force_push.judge_lease(r, b)),
        ),
        (
            "discard-work",
            Deny,
            Looking(|_, r, b| worktree::discard_work(r, b)),
        ),
        (
            "delete-branch",
            Deny,
            Looking(|_, r, b| worktree::delete_branch(r, b)),
        ),
        ("recursive-rm", Deny, Plain(removal::recursive_rm)),
        ("empty-variable", Deny, Plain(removal::empty_variable)),
        ("self-protection", Deny, Plain(files::self_protection)),
        (
            "protected-path",
            Deny,
            Tuned(|s, r| s.protected_path.judge(r)),
        ),
        ("lane-push", Deny, Plain(lanes::lane_push)),
        ("lane-secret", Deny, Plain(lanes::lane_secret)),
        ("lane-release", Deny, Plain(lanes::lane_release)),
        ("lane-merge", Deny, Plain(lanes::lane_merge)),
        ("lane-workflow", Deny, Plain(lanes::lane_workflow)),
        ("lane-gh-api", Deny, Plain(gh_api::lane_gh_api)),
        ("lane-tree", Deny, Plain(lane_tree::lane_tree)),
        ("repo-delete", Deny, Plain(teardown::repo_delete)),
        ("disk-wipe", Deny, Plain(teardown::disk_wipe)),
        ("secret-commit", Deny, Plain(secrets::secret_commit)),
        ("spawn-unfenced", Deny, Plain(spawn::unfenced)),
        ("spawn-unguarded", Deny, Plain(spawn::unguarded)),
        (SPAWN_OVERRIDE, Ask, Plain(spawn::overridden)),
        (
            "spawn-allow-list",
            Deny,
            Tuned(|s, r| {
                let mut lists = [&s.spawn_allow_list].into_iter().chain(&s.more_allow_lists);
                lists.find_map(|list| list.judge(r))
            }),
        ),
        (POLLING_WAIT, Deny, Plain(polling::polling_wait)),
        ("typed-input", Deny, Plain(typed_input::typed_input)),
        (
            "outside-rm",
            Ask,
            Looking(|_, r, b| removal::outside_rm(r, b)),
        ),
        ("database-wipe", Ask, Plain(databases::database_wipe)),
        ("volume-wipe", Ask, Plain(teardown::volume_wipe)),
        ("cloud-teardown", Ask, Plain(teardown::cloud_teardown)),
        ("broad-kill", Ask, Plain(kills::broad_kill)),
        (
            "secret-print",
            Ask,
            Looking(|_, r, b| secrets::secret_print(r, b)),
        ),
        (
            "outside-file",
            Ask,
            Looking(|_, r, b| outside_files::outside_file(r, b)),
        ),
        ("device-wipe", Ask, Plain(system::device_wipe)),
        ("crontab-wipe", Ask, Plain(system::crontab_wipe)),
        ("broad-chmod", Ask, Plain(system::broad_chmod)),
        (
            "destructive-tool",
            Ask,
            Looking(|_, r, b| tools::destructive_tool(r, b)),
        ),
        ("no-undo", Ask, Plain(losses::no_undo)),
        ("background", Ask, Plain(background::background)),
        (
            "bulk-stage",
            Ask,
            Looking(|_, r, b| worktree::bulk_stage(r, b)),
        ),
        (ROOT_POLL, Ask, Tuned(|s, r| s.root_poll.judge(r))),
        (PUBLISH, Deny, Plain(publish::publish)),
    ]
};

pub fn is_built_in(id: &str) -> bool {
    [scripts::ID, "too-large"].contains(&id) || BUILT_IN.iter().any(|(name, ..)| *name == id)
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Settings {
    rules: BTreeMap<String, Mode>,
    ask_timeout: Option<Millis>,
    pub scripts: Vec<Script>,
    #[serde(deserialize_with = "crate::blocks::list")]
    pub block: Vec<Block>,
    /// Only a project's file can have these.
    #[serde(rename = "component")]
    pub shared: Vec<Shared>,
    #[serde(rename = "force-push")]
    force_push: ForcePush,
    #[serde(rename = "root-poll")]
    root_poll: RootPoll,
    #[serde(rename = "protected-path")]
    protected_path: ProtectedPath,
    #[serde(rename = "spawn-allow-list")]
    spawn_allow_list: SpawnAllowList,
    /// Those of projects. A spawn must be on each.
    #[serde(skip)]
    more_allow_lists: Vec<SpawnAllowList>,
}

impl Settings {
    pub fn ask_timeout(&self) -> Millis {
        self.ask_timeout.unwrap_or(Millis::minutes(2))
    }

    /// Those of the built-in rules, then of the block rules.
    pub fn findings(&self, reading: &Reading) -> impl Iterator<Item = Finding> {
        let of_rules = BUILT_IN.iter().filter_map(move |(id, mode, judge)| {
            self.finding(id, *mode, || match judge {
                Judge::Plain(judge) => judge(reading),
                Judge::Tuned(judge) => judge(self, reading),
                Judge::Looking(judge) if self.has_mode(id) => judge(self, reading, Basis::Text),
                Judge::Looking(judge) => judge(self, reading, Basis::State),
            })
        });
        let of_block =
            move |block: &Block| self.finding(block.id(), Mode::Deny, || block.judge(reading));
        of_rules.chain(self.block.iter().filter_map(of_block))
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
        ids.filter(move |id| !is_built_in(id) && !components.contains(id) && !self.defines(id))
    }

    /// The ids of its block rules and shared rules.
    fn own_ids(&self) -> impl Iterator<Item = &str> {
        self.block
            .iter()
            .map(Block::id)
            .chain(self.shared.iter().map(Shared::name))
    }

    fn defines(&self, id: &str) -> bool {
        self.own_ids().any(|own| own == id)
    }
}
