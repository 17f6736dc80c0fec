//! Codex's own rules for commands, as far as they bear on the pack.

use std::fs;
use std::path::Path;

/// Codex runs a command outside its sandbox if rules allow every part of it. No rule names this
/// part, and the rules that forbid a command still see the others.
pub const KEEPS_IN_SANDBOX: &str = ": fenced; ";

/// Whether the home or the project has a rule that asks about a command.
pub fn may_prompt(home: &Path, folder: &Path) -> bool {
    texts(home, folder).any(|rules| rules.contains("prompt"))
}

/// Whether either has one that may allow a command, which is a rule's default.
pub fn may_allow(home: &Path, folder: &Path) -> bool {
    texts(home, folder).any(|rules| rules.contains("prefix_rule"))
}

fn texts(home: &Path, folder: &Path) -> impl Iterator<Item = String> {
    let of_projects = folder.ancestors().map(|folder| folder.join(".codex"));
    [home.to_owned(), "/etc/codex".into()]
        .into_iter()
        .chain(of_projects)
        .flat_map(|folder| fs::read_dir(folder.join("rules")))
        .flatten()
        .flatten()
        .flat_map(|file| fs::read_to_string(file.path()))
}
