//! What git can add to a record. Outside a repository, that is nothing.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};
use sys::git::{Repository, words};

use crate::ledger::Changes;

const IGNORED: &str = "ls-files -z --others --ignored --exclude-standard --directory";

/// How the repository stood when a stretch of the loop began.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Stretch {
    head: Option<String>,
    began_s: u64,
    /// git no longer lists one that has been deleted.
    ignored: BTreeSet<String>,
}

#[derive(Default)]
pub struct Seen {
    /// Oldest first, each as its id and subject.
    pub commits: Vec<String>,
    pub ignored: BTreeSet<String>,
    pub uncommitted: BTreeSet<String>,
    /// Those of them of which the last commit has no version at all.
    pub never_committed: BTreeSet<String>,
}

impl Stretch {
    pub fn begin(folder: &Path) -> Self {
        let git = Git::of(folder);
        Self {
            head: git.lines("rev-parse --verify --quiet HEAD", &[]).pop(),
            began_s: sys::time::now_ms() / 1000,
            ignored: git.paths(IGNORED),
        }
    }

    pub fn ignored_at_start(&self, path: &str) -> bool {
        is_within(&self.ignored, path)
    }

    pub fn remember_ignored(&mut self, paths: BTreeSet<String>) {
        self.ignored.extend(paths);
    }

    pub fn see(&self, folder: &Path, changes: &Changes) -> Seen {
        let git = Git::of(folder);
        let range = self
            .head
            .as_ref()
            .map_or("HEAD".into(), |head| format!("{head}..HEAD"));
        // A merge or a change of branch brings in commits that are older.
        let since = format!("--since=@{}", self.began_s);
        let mut ignored = git.paths(IGNORED);
        ignored.extend(self.ignored.iter().cloned());
        let mut never_committed = git.paths("ls-files -z --others --exclude-standard");
        never_committed.extend(
            git.paths("diff -z --cached --name-only --no-renames --relative --diff-filter=A"),
        );
        let mut uncommitted = git.paths("ls-files -z --modified");
        uncommitted.extend(never_committed.iter().cloned());
        uncommitted.extend(git.paths("diff -z --cached --name-only --no-renames --relative"));
        let among = |listed| {
            changes
                .keys()
                .filter(|path| is_within(listed, path))
                .cloned()
                .collect()
        };
        Seen {
            commits: git.lines("log --reverse", &["--format=%h %s", &since, &range, "--"]),
            ignored: among(&ignored),
            uncommitted: among(&uncommitted),
            never_committed: among(&never_committed),
        }
    }
}

/// Whether the path is listed, or a folder above it.
pub fn is_within(listed: &BTreeSet<String>, path: &str) -> bool {
    let mut ancestors = Path::new(path).ancestors();
    ancestors.any(|it| listed.contains(&*it.to_string_lossy()))
}

/// git in the loop's folder. Where it fails, as before the first commit, it has nothing to say.
struct Git<'a> {
    repository: Option<Repository>,
    folder: &'a Path,
}

impl<'a> Git<'a> {
    fn of(folder: &'a Path) -> Self {
        let repository = Repository::around(folder).ok().flatten();
        Self { repository, folder }
    }

    fn output(&self, fixed: &str, varying: &[&str]) -> String {
        let folder = self.folder.to_string_lossy();
        let arguments = [vec!["-C", &folder], words(fixed, varying)].concat();
        let output = self
            .repository
            .as_ref()
            .and_then(|it| it.git(&arguments).ok());
        output.unwrap_or_default()
    }

    fn lines(&self, fixed: &str, varying: &[&str]) -> Vec<String> {
        self.output(fixed, varying)
            .lines()
            .map(String::from)
            .collect()
    }

    fn paths(&self, fixed: &str) -> BTreeSet<String> {
        let output = self.output(fixed, &[]);
        let paths = output.split_terminator('\0');
        paths
            .map(|path| path.trim_end_matches('/').into())
            .collect()
    }
}
