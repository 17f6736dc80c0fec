//! Makes a new worktree ready to work in: the ignored files that `.worktreeinclude` names, and then its setup.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use sys::child;
use sys::git::words;

use crate::{Lane, git, paths_of};

const INCLUDED: &str = ".worktreeinclude";

impl Lane {
    /// Copies from another working tree each file that its `.worktreeinclude` matches and git ignores there.
    pub fn copy_included(&self, source: &Path) -> Result<()> {
        if !source.join(INCLUDED).is_file() {
            return Ok(());
        }
        let list = |flags| {
            paths_of(&mut git(
                source,
                &words("ls-files -z --others --ignored", flags),
            ))
        };
        let ignored: HashSet<PathBuf> = list(&["--exclude-standard", "--directory"])?
            .into_iter()
            .collect();
        for path in list(&["--exclude-from", INCLUDED])? {
            let from = source.join(&path);
            let to = self.tree.join(&path);
            let is_ignored = path.ancestors().any(|it| ignored.contains(it));
            // A folder here is a repository or a worktree of its own.
            let is_a_file = from.is_symlink() || from.is_file();
            if !is_ignored || !is_a_file || to.symlink_metadata().is_ok() {
                continue;
            }
            let copy = || {
                fs::create_dir_all(to.parent().unwrap_or(&to))?;
                match from.read_link() {
                    Ok(target) => symlink(target, &to),
                    Err(_) => fs::copy(&from, &to).map(drop),
                }
            };
            copy().with_context(|| {
                format!("cannot copy {}, which {INCLUDED} names", from.display())
            })?;
        }
        Ok(())
    }

    /// Runs a command at the top of the worktree. `shell` is the words that come before it.
    pub fn set_up(&self, shell: &[String], setup: &str, limit: Duration) -> Result<()> {
        let mut command = Command::new(&shell[0]);
        command.args(&shell[1..]).arg(setup).current_dir(&self.tree);
        child::run(&mut command, limit).with_context(|| format!("its setup `{setup}` failed"))?;
        Ok(())
    }
}
