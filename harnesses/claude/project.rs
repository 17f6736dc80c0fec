//! The folder that a conversation is about. An event's `cwd` moves with every `cd` in Bash.

use std::path::{Path, PathBuf};
use std::{env, fs};

/// The one that Claude Code was started in, or the worktree that the agent has entered.
pub fn around(cwd: &Path) -> PathBuf {
    let Some(project) = env::var_os("CLAUDE_PROJECT_DIR")
        .map(PathBuf::from)
        .filter(|path| path.is_absolute())
    else {
        return cwd.into();
    };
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
