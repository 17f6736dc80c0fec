//! The folder that a conversation is about. An event's `cwd` moves with every `cd` in Bash.

use std::path::{Path, PathBuf};
use std::{env, fs};

/// The key of any settings that turns the pack off.
pub const HOOKS_OFF: &str = "disableAllHooks";

/// The one that Claude Code was started in.
pub fn first() -> PathBuf {
    env::var_os("CLAUDE_PROJECT_DIR").unwrap_or_default().into()
}

pub fn settings_files(project: &Path) -> [PathBuf; 2] {
    ["settings.json", "settings.local.json"].map(|name| project.join(".claude").join(name))
}

/// The settings through which a call with this input could turn hooks off. Claude Code reloads
/// them while it runs. Any other change to a project's settings is ordinary work.
pub fn switches(input: &str) -> Vec<PathBuf> {
    let names_key = input.contains(HOOKS_OFF);
    let contains_key =
        |file: &PathBuf| fs::read_to_string(file).is_ok_and(|it| it.contains(HOOKS_OFF));
    let files = settings_files(&first()).into_iter();
    files
        .filter(|file| names_key || contains_key(file))
        .collect()
}

/// The one that Claude Code was started in, or the worktree that the agent has entered.
pub fn around(cwd: &Path) -> PathBuf {
    let project = first();
    if !project.is_absolute() {
        return cwd.into();
    }
    let is_worktree = |folder: &&Path| {
        fs::read_to_string(folder.join(".git")).is_ok_and(|link| {
            Path::new(link.trim_end())
                .parent()
                .is_some_and(|all| all.ends_with("worktrees"))
        })
    };
    let worktree = cwd
        .ancestors()
        .take_while(|folder| !project.starts_with(folder))
        .find(is_worktree);
    worktree.map_or_else(|| project.clone(), Into::into)
}
