//! The built-in rules. Those that need no more than a user's rule sees are written against `rule_sdk`.

mod background;
pub mod databases;
mod files;
mod gh_api;
pub mod kills;
pub mod lane_tree;
mod lanes;
mod polling;
mod push;
pub mod removal;
pub mod secrets;
mod spawn;
pub mod teardown;
pub mod worktree;

use rule_sdk::{Command, Rule, Subject};

pub use background::Background;
pub use files::{ProtectedPath, SelfProtection};
pub use gh_api::LaneGhApi;
pub use lanes::{LaneMerge, LanePush, LaneRelease, LaneSecret, LaneWorkflow};
pub use polling::{PollingWait, RootPoll};
pub use push::{ForcePush, Push};
use shell::words::{excerpt, join};
pub use spawn::{SpawnAllowList, SpawnOverride, SpawnUnfenced, SpawnUnguarded};

use crate::subject::Reading;

/// A rule that can go in a list.
pub trait BuiltIn {
    fn id(&self) -> &'static str;
    fn objection(&self, reading: &Reading) -> Option<String>;
}

impl<R: Rule> BuiltIn for R {
    fn id(&self) -> &'static str {
        R::NAME
    }

    fn objection(&self, reading: &Reading) -> Option<String> {
        self.judge(reading)
    }
}

/// A rule with no settings.
pub struct Named(pub &'static str, pub fn(&Reading) -> Option<String>);

impl BuiltIn for Named {
    fn id(&self) -> &'static str {
        self.0
    }

    fn objection(&self, reading: &Reading) -> Option<String> {
        self.1(reading)
    }
}

/// The commands that run on this machine.
fn local(subject: &Subject) -> impl Iterator<Item = &Command> {
    subject.commands.iter().filter(|command| !command.remote)
}

pub fn shown(command: &Command) -> String {
    format!("`{}`", excerpt(&join(&command.argv).text))
}
