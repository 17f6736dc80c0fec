//! The built-in rules. Each is written against `rule_sdk`, as a user's rule is.

mod background;
mod files;
mod gh_api;
mod lanes;
mod polling;
mod push;
mod spawn;
mod worktree;

use rule_sdk::{Command, Rule, Subject};

pub use background::Background;
pub use files::{ProtectedPath, RecursiveRm, SelfProtection};
pub use gh_api::LaneGhApi;
pub use lanes::{LaneMerge, LanePush, LaneRelease, LaneSecret, LaneWorkflow};
pub use polling::{PollingWait, RootPoll};
pub use push::{ForcePush, Push};
use shell::words::{excerpt, join};
pub use spawn::{SpawnAllowList, SpawnOverride, SpawnUnfenced, SpawnUnguarded};
pub use worktree::{BulkStage, DeleteBranch, DiscardWork};

/// A [`Rule`] that can go in a list.
pub trait BuiltIn {
    fn id(&self) -> &'static str;
    fn objection(&self, subject: &Subject) -> Option<String>;
}

impl<R: Rule> BuiltIn for R {
    fn id(&self) -> &'static str {
        R::NAME
    }

    fn objection(&self, subject: &Subject) -> Option<String> {
        self.judge(subject)
    }
}

/// The commands that run on this machine.
fn local(subject: &Subject) -> impl Iterator<Item = &Command> {
    subject.commands.iter().filter(|command| !command.remote)
}

fn shown(command: &Command) -> String {
    format!("`{}`", excerpt(&join(&command.argv).text))
}
