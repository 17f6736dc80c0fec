//! A git working tree, through the user's own git.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::Result;

use super::commands;
use crate::child;

/// Long enough for a fetch on a slow link.
pub const LIMIT: Duration = Duration::from_secs(300);

/// One working tree of a git repository, in which git can be run.
pub struct Repository {
    /// The top of this working tree.
    pub top: PathBuf,
    /// The git folder that all of the repository's working trees share.
    pub common_dir: PathBuf,
    filters_off: Vec<String>,
}

impl Repository {
    /// Nothing if the folder is in no repository. One that git cannot read is an error.
    pub fn around(folder: &Path) -> Result<Option<Self>> {
        // A sandbox can leave an empty `.git` in folders such as /tmp while it runs.
        let is_top =
            |folder: &Path| folder.join(".git").is_file() || folder.join(".git/HEAD").exists();
        if !folder.ancestors().any(is_top) {
            return Ok(None);
        }
        let locate = |what| {
            let mut git = commands::without_hooks(folder);
            let path = child::run(
                git.args(["rev-parse", "--path-format=absolute", what]),
                LIMIT,
            )?;
            anyhow::Ok(Path::new(path.trim_end_matches('\n')).canonicalize()?)
        };
        Ok(Some(Self {
            top: locate("--show-toplevel")?,
            common_dir: locate("--git-common-dir")?,
            filters_off: commands::own_filters_off(folder),
        }))
    }

    /// It runs no program that the repository names, so it is not for writing files.
    pub fn git(&self, args: &[&str]) -> Result<String> {
        let mut git = commands::reading(&self.top, &self.filters_off);
        child::run(unprompted(&mut git).args(args), LIMIT)
    }

    /// Runs [`Self::git`], and splits its output into lines.
    pub fn lines(&self, args: &[&str]) -> Result<Vec<String>> {
        Ok(self.git(args)?.lines().map(String::from).collect())
    }

    /// For the commands that answer a question with their exit status.
    pub fn agrees(&self, args: &[&str]) -> bool {
        self.git(args).is_ok()
    }
}

/// With the repository's filters, which writing files or adding them needs, and with no hooks.
pub fn command(folder: &Path, args: &[&str]) -> Command {
    let mut git = commands::without_hooks(folder);
    unprompted(&mut git).args(args);
    git
}

fn unprompted(git: &mut Command) -> &mut Command {
    git.env("GIT_TERMINAL_PROMPT", "0")
        .args(["-c", "core.quotePath=false"])
}

/// A command as it would be typed, and then the words that vary.
pub fn words<'a>(fixed: &'a str, varying: &[&'a str]) -> Vec<&'a str> {
    fixed.split(' ').chain(varying.iter().copied()).collect()
}
