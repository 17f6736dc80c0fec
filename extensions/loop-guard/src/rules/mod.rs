//! The built-in rules. Each says why a call must not run and what to do instead, or nothing.

pub mod background;
pub mod databases;
mod discarding;
pub mod files;
pub mod gh_api;
pub mod kills;
pub mod lane_tree;
pub mod lanes;
pub mod losses;
mod mounts;
mod named_settings;
pub mod outside_files;
pub mod polling;
pub mod publish;
pub mod push;
pub mod removal;
mod risk;
pub mod secrets;
pub mod spawn;
mod staging;
pub mod system;
pub mod teardown;
pub mod tools;
pub mod typed_input;
pub mod worktree;

use rule_sdk::{Command, Subject};
use shell::words::{excerpt, join};

/// The commands that run on this machine.
fn local(subject: &Subject) -> impl Iterator<Item = &Command> {
    subject.commands.iter().filter(|command| !command.remote)
}

pub fn shown(command: &Command) -> String {
    format!("`{}`", excerpt(&join(&command.argv).text))
}
