//! git, for the pack's own use. A repository's settings can name programs, and whoever made the
//! folder wrote them.

use std::path::Path;
use std::process::{Command, Stdio};

/// It runs no hook, no monitor and no program that checks signatures.
pub fn without_hooks(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(folder).stdin(Stdio::null());
    for setting in [
        "core.fsmonitor=false",
        "core.hooksPath=/dev/null",
        "log.showSignature=false",
    ] {
        git.args(["-c", setting]);
    }
    git.env("GIT_NO_LAZY_FETCH", "1");
    git
}

/// The arguments that turn off the filters of a repository's own settings. The person's stay.
pub fn own_filters_off(folder: &Path) -> Vec<String> {
    let mut git = without_hooks(folder);
    git.args([
        "config",
        "--null",
        "--show-scope",
        "--name-only",
        "--get-regexp",
    ]);
    let listing = git.arg(r"^filter\..*\.(clean|smudge|process)$").output();
    let listing = listing.map(|output| output.stdout).unwrap_or_default();
    let listing = String::from_utf8_lossy(&listing);
    let words: Vec<&str> = listing.split_terminator('\0').collect();
    let mut arguments = Vec::new();
    for pair in words.chunks(2) {
        if let ["local" | "worktree", key] = pair
            && let Some((filter, _)) = key.rsplit_once('.')
        {
            // Unlike `-c`, this takes a name that has a `=` in it.
            arguments.push(format!("--config-env={key}={EMPTY}"));
            arguments.push(format!("--config-env={filter}.required={EMPTY}"));
        }
    }
    arguments
}

/// A variable that [`reading`] sets to nothing.
const EMPTY: &str = "LOOP_PACK_EMPTY";

/// It runs nothing that the repository names. `filters_off` is from [`own_filters_off`].
pub fn reading(folder: &Path, filters_off: &[String]) -> Command {
    let mut git = without_hooks(folder);
    git.args(filters_off).env(EMPTY, "");
    git
}
