//! A lane's files that are on no branch, such as results that git ignores. They are linked into a
//! folder beside its record, so they outlast its worktree, whoever removes that.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sys::files;
use walkdir::WalkDir;

use crate::{Lane, Lanes, git, paths_of, submodules};

impl Lanes {
    /// The folder that keeps a lane's files that are on no branch. It may not exist.
    pub fn leftovers_folder(&self, lane: &Lane) -> PathBuf {
        self.folder.join(format!("{}.kept", lane.name))
    }

    /// From that folder.
    pub fn leftovers(&self, lane: &Lane) -> Vec<PathBuf> {
        let folder = self.leftovers_folder(lane);
        files_in(&folder, &folder).collect()
    }

    /// Adds these and the ignored files, apart from dependencies and build output.
    pub fn set_aside(&self, lane: &Lane, left_out: &[PathBuf]) -> Result<()> {
        let mut all: Vec<PathBuf> = left_out.iter().map(|path| lane.tree.join(path)).collect();
        for tree in [lane.tree.clone()]
            .into_iter()
            .chain(submodules::checked_out(&lane.tree)?)
        {
            let listing = [
                "ls-files",
                "-z",
                "--others",
                "--ignored",
                "--exclude-standard",
                "--directory",
            ];
            let ignored = paths_of(&mut git(&tree, &listing))?
                .into_iter()
                .map(|path| tree.join(path));
            all.extend(ignored.filter(|path| !undo::is_generated(path, true)));
        }
        let folder = self.leftovers_folder(lane);
        for path in all.iter().flat_map(|path| files_in(path, &lane.tree)) {
            let file = lane.tree.join(&path);
            let kept = folder.join(&path);
            link(&file, &kept).with_context(|| format!("cannot keep {}", file.display()))?;
        }
        Ok(())
    }
}

/// The files and links at or below a path, from `top`.
fn files_in<'a>(path: &Path, top: &'a Path) -> impl Iterator<Item = PathBuf> + use<'a> {
    let walk = WalkDir::new(path)
        .follow_root_links(false)
        .sort_by_file_name();
    let is_work =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !undo::is_generated(entry.path(), false);
    let found = walk.into_iter().filter_entry(is_work).flatten();
    let files = found.filter(|entry| entry.file_type().is_file() || entry.file_type().is_symlink());
    files.filter_map(move |entry| Some(entry.path().strip_prefix(top).ok()?.into()))
}

/// A link costs no room. Across file systems it is a copy.
fn link(file: &Path, kept: &Path) -> Result<()> {
    let identity = |path: &Path| path.symlink_metadata().map(|it| (it.dev(), it.ino())).ok();
    if identity(kept).is_some() && identity(kept) == identity(file) {
        return Ok(());
    }
    host_shim::create_private_dir(kept.parent().unwrap_or(kept))?;
    files::remove(kept)?;
    match fs::read_link(file) {
        Ok(target) => std::os::unix::fs::symlink(target, kept)?,
        Err(_) => fs::hard_link(file, kept).or_else(|_| fs::copy(file, kept).map(drop))?,
    }
    Ok(())
}
