//! Chooses what of a lane's uncommitted files the pack may commit. The lane sees no sign of it.

use std::collections::HashSet;
use std::fs::{self, File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use host_shim::Home;

use crate::{Lane, Lanes, git, git_in, git_path, paths_of, text_of};

pub const PATHS_AT_ONCE: usize = 200;
/// git writes it at each commit, so its time is the last one's.
pub const LAST_MESSAGE: &str = "COMMIT_EDITMSG";

pub struct Staged {
    /// The lane's own last commit.
    pub head: String,
    pub tree: String,
    pub index: PathBuf,
    /// Files that git does not ignore, and that are not in the tree as they are now.
    pub left_out: Vec<PathBuf>,
}

impl Lanes {
    /// Makes a git tree of the files that the pack may commit, in a copy of the worktree's index.
    pub fn stage(&self, lane: &Lane) -> Result<Staged> {
        let own = git_path(&lane.tree, "index")?;
        let index = own.with_file_name("loop-pack-index");
        fs::copy(&own, &index)?;
        // git tells by this time which files to read again.
        let copy = File::options().write(true).open(&index)?;
        copy.set_modified(own.metadata()?.modified()?)?;
        let aside = |arguments: &[&str]| -> Command {
            let mut command = git(&lane.tree, &["--literal-pathspecs"]);
            command.args(arguments).env("GIT_INDEX_FILE", &index);
            command
        };
        let head = self.own_head(lane)?;

        let untracked = paths_of(&mut aside(&[
            "ls-files",
            "-z",
            "--others",
            "--exclude-standard",
        ]))?;
        let tracked = match untracked.is_empty() {
            true => Vec::new(),
            false => paths_of(&mut aside(&["ls-files", "-z"]))?,
        };
        let tracked: HashSet<&Path> = tracked.iter().flat_map(|path| path.ancestors()).collect();
        let untracked_parts = |path: &Path| -> Vec<PathBuf> {
            let parts = path
                .ancestors()
                .take_while(|it| it.parent().is_some() && !tracked.contains(it));
            parts.map(|part| lane.tree.join(part)).collect()
        };
        let committed = own.with_file_name(LAST_MESSAGE).metadata().ok();
        let committed = committed
            .filter(|_| head != lane.base)
            .map(|it| (it.mtime(), it.mtime_nsec()));
        let kept = self.leftovers_folder(lane);
        let is_scaffolding = |path: &Path| {
            committed
                .is_some_and(|at| was_there_before(&untracked_parts(path), &kept.join(path), at))
        };
        // Dependencies that the project has forgotten to ignore.
        let is_generated = |path: &Path| {
            untracked_parts(path)
                .iter()
                .skip(1)
                .any(|it| undo::is_generated(it, false))
        };
        let (mut left_out, mut new): (Vec<_>, Vec<_>) = untracked
            .into_iter()
            .filter(|path| !is_generated(path))
            .partition(|path| is_scaffolding(path) || !can_be_added(&lane.tree.join(path)));
        let changed = paths_of(&mut aside(&[
            "diff",
            "-z",
            "--name-only",
            "--no-renames",
            &head,
            "--",
        ]))?;
        let paths = [&new[..], &changed].concat();
        let forbidden = (self.screen)(&Home::new(&lane.home), &lane.tree, lane.role(), &paths)?;
        new.retain(|path| !forbidden.contains(path));

        text_of(&mut aside(&["add", "--update"]))?;
        for some in new.chunks(PATHS_AT_ONCE) {
            text_of(aside(&["update-index", "--add", "--remove", "--replace", "--"]).args(some))?;
        }
        for some in forbidden.chunks(PATHS_AT_ONCE) {
            text_of(aside(&["reset", "--quiet", &head, "--"]).args(some))?;
        }
        left_out.extend(forbidden);
        let tree = text_of(&mut aside(&["write-tree"]))?;
        Ok(Staged {
            head,
            tree,
            index,
            left_out,
        })
    }

    /// What its worktree is on, without the pack's snapshot on top.
    pub fn own_head(&self, lane: &Lane) -> Result<String> {
        let head = git_in(&lane.tree, &["rev-parse", "HEAD"])?;
        match self.is_snapshot(lane, &head) {
            true => self.git(&["rev-parse", &format!("{head}^")]),
            false => Ok(head),
        }
    }
}

/// An untracked file that was already there when the agent last committed was left out on purpose.
/// `parts` are the file and its untracked folders. A move keeps a file's `mtime` and changes its
/// `ctime`, but so does linking it to `kept`.
fn was_there_before(parts: &[PathBuf], kept: &Path, committed: (i64, i64)) -> bool {
    let parts: Vec<Metadata> = parts.iter().flat_map(|it| it.symlink_metadata()).collect();
    let Some(file) = parts.first() else {
        return false;
    };
    let is_kept = kept
        .symlink_metadata()
        .is_ok_and(|it| (it.dev(), it.ino()) == (file.dev(), file.ino()));
    let has_stayed = parts
        .iter()
        .all(|it| (it.ctime(), it.ctime_nsec()) < committed);
    (file.mtime(), file.mtime_nsec()) < committed && (is_kept || has_stayed)
}

/// A folder here is a repository of its own.
pub fn can_be_added(file: &Path) -> bool {
    file.is_symlink() || file.is_file() && File::open(file).is_ok()
}
