//! Puts files back. Every step is a rename or a removal, of something that a point stores, and is
//! made through folders that were opened one by one without following a link.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Write;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::process::Stdio;

use anyhow::{Result, anyhow, bail, ensure};
use rustix::fs::{self as at, AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;

use crate::contents::{self, Contents};
use crate::databases;
use crate::entry::{Entry, UNFINISHED};
use crate::history::Change;
use crate::left_out::LeftOut;
use crate::way_back::{Kept, Plan};

/// Carries out a plan. A path that fails does not stop the rest, and is returned with the cause.
pub fn apply(contents: &Contents, root: &Path, plan: &Plan) -> Result<Vec<Kept>> {
    let mut restorer = Restorer {
        contents,
        root: File::open(root)?.into(),
        kept: Vec::new(),
    };
    for (from, to) in &plan.moves {
        let outcome = in_parent(&restorer.root, from, |old_folder, old_name| {
            in_parent(&restorer.root, to, |folder, name| {
                ensure_unchanged(contents, folder, name, None)?;
                Ok(at::renameat(old_folder, old_name, folder, name)?)
            })
        });
        restorer.keep_if_failed(to, outcome);
    }
    let (git_changes, file_changes): (Vec<_>, Vec<_>) = plan
        .changes
        .iter()
        .cloned()
        .partition(|change| change.repository().is_some());
    restorer.apply_changes(&file_changes);
    for git in git_changes
        .iter()
        .filter(|change| change.repository() == Some(&change.path))
    {
        let outcome = restorer.rebuild_repository(root, &git.path, &git_changes);
        restorer.keep_if_failed(&git.path, outcome);
    }
    Ok(restorer.kept)
}

/// Makes a path below `root` a file or link with this mode and content, or with `None` removes it.
/// Missing folders are made, and no link is followed. The caller has kept what is there.
pub fn replace_file(root: &Path, path: &Path, new: Option<(u32, &[u8])>) -> Result<()> {
    let root: OwnedFd = File::open(root)?.into();
    let Some((mode, content)) = new else {
        return in_parent(&root, path, |folder, name| {
            Ok(at::unlinkat(folder, name, AtFlags::empty())?)
        });
    };
    let parents: Vec<&Path> = path.ancestors().skip(1).collect();
    for parent in parents.iter().rev().skip(1) {
        in_parent(&root, parent, |folder, name| {
            match at::mkdirat(folder, name, Mode::from_raw_mode(0o777)) {
                Err(Errno::EXIST) => Ok(()),
                made => Ok(made?),
            }
        })?;
    }
    in_parent(&root, path, |folder, name| {
        write_unfinished(folder, mode, |output| Ok(output.write_all(content)?))?;
        Ok(at::renameat(folder, UNFINISHED, folder, name)
            .inspect_err(|_| clear_unfinished(folder))?)
    })
}

/// Removes a folder below `root` if nothing is in it, and follows no link.
pub fn remove_empty_folder(root: &Path, path: &Path) -> Result<()> {
    in_parent(&File::open(root)?.into(), path, |folder, name| {
        Ok(at::unlinkat(folder, name, AtFlags::REMOVEDIR)?)
    })
}

/// Writes a file or a link under the name that is renamed into place.
fn write_unfinished(
    folder: BorrowedFd,
    mode: u32,
    fill: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    clear_unfinished(folder);
    if FileType::from_raw_mode(mode as _) == FileType::Symlink {
        let mut target = Vec::new();
        fill(&mut target)?;
        return Ok(at::symlinkat(target, folder, UNFINISHED)?);
    }
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let mut file = File::from(at::openat(
        folder,
        UNFINISHED,
        flags,
        Mode::RUSR | Mode::WUSR,
    )?);
    fill(&mut file)?;
    Ok(at::fchmod(file, Mode::from_raw_mode(mode as _))?)
}

/// Gives each unreadable path its old mode back, so that a point can store it. Returns whether any was.
pub fn unlock(root: &Path, changes: &[Change]) -> Result<bool> {
    let root: OwnedFd = File::open(root)?.into();
    let mut has_unlocked = false;
    for change in changes {
        let (Some(now), Some(then)) = (&change.before, &change.after) else {
            continue;
        };
        if now.left_out != Some(LeftOut::Unreadable) || now.mode == then.mode {
            continue;
        }
        let chmod = |folder: BorrowedFd, name: &Path| {
            let found = at::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)?;
            ensure!(
                FileType::from_raw_mode(found.st_mode) == then.kind()
                    && (then.is_folder() || found.st_nlink == 1)
            );
            Ok(at::chmodat(
                folder,
                name,
                permissions(then),
                AtFlags::empty(),
            )?)
        };
        if in_parent(&root, &change.path, chmod).is_ok() {
            has_unlocked = true;
        }
    }
    Ok(has_unlocked)
}

/// Writes into one folder, and gathers in `kept` the paths that could not be restored.
struct Restorer<'a> {
    contents: &'a Contents,
    root: OwnedFd,
    kept: Vec<Kept>,
}

impl Restorer<'_> {
    /// Records a failure, unless the last one was of this path or a folder above it.
    fn keep_if_failed(&mut self, path: &Path, outcome: Result<()>) {
        let Err(error) = outcome else {
            return;
        };
        let is_explained = self
            .kept
            .last()
            .is_some_and(|last| path.starts_with(&last.path));
        if !is_explained {
            self.kept.push(Kept {
                path: path.into(),
                reason: format!("{error:#}"),
            });
        }
    }

    /// Runs `work` on a change's folder and name, and records a failure. Once one file of a database
    /// has failed, the others stay as they are.
    fn step(&mut self, change: &Change, work: impl FnOnce(&Self, BorrowedFd, &Path) -> Result<()>) {
        let main = databases::main_file(&change.path);
        let is_of_same_database =
            |kept: &Kept| kept.path != change.path && databases::main_file(&kept.path) == main;
        let outcome = if self.kept.iter().any(is_of_same_database) {
            Err(anyhow!("another file of its database was not restored"))
        } else {
            in_parent(&self.root, &change.path, |folder, name| {
                work(self, folder, name)
            })
        };
        self.keep_if_failed(&change.path, outcome);
    }

    /// Removes what is in the way, then puts each entry in place, then sets the folders' modes.
    fn apply_changes(&mut self, changes: &[Change]) {
        let is_folder = |entry: &Option<Entry>| entry.as_ref().map(Entry::is_folder);
        // A database goes before its side files change, and comes back after, so that a kill or a
        // failure never leaves it beside the side files of another state.
        let sides = changes
            .iter()
            .filter(|it| databases::main_file(&it.path) != it.path);
        let with_sides: HashSet<&Path> = sides.map(|it| databases::main_file(&it.path)).collect();
        let is_a_database = |change: &Change| {
            with_sides.contains(&*change.path) && is_folder(&change.after) != Some(true)
        };
        let is_in_the_way = |change: &Change| {
            let changes_kind = is_folder(&change.before) != is_folder(&change.after);
            change.before.is_some() && (changes_kind || is_a_database(change))
        };
        let (main_files, mut ordered): (Vec<&Change>, Vec<&Change>) =
            changes.iter().partition(|it| is_a_database(it));
        ordered.extend(main_files);
        for change in ordered.iter().rev().filter(|it| is_in_the_way(it)) {
            self.step(change, |restorer, folder, name| {
                remove(restorer.contents, folder, name, change.before.as_ref())
            });
        }
        for change in &ordered {
            let expected = change.before.as_ref().filter(|_| !is_in_the_way(change));
            if let Some(entry) = &change.after {
                self.step(change, |restorer, folder, name| {
                    restorer.put(folder, name, expected, entry)
                });
            }
        }
        // Last, since a folder's mode may keep anything more from being put in it.
        for change in changes.iter().rev() {
            if let Some(entry) = change.after.as_ref().filter(|entry| entry.is_folder()) {
                let outcome = open_folder(&self.root, &change.path)
                    .and_then(|folder| Ok(at::fchmod(folder, permissions(entry))?));
                self.keep_if_failed(&change.path, outcome);
            }
        }
    }

    /// Brings back a `.git` that is gone. It is built under another name, since a part of one would
    /// pass for one that exists.
    fn rebuild_repository(
        &mut self,
        root: &Path,
        git: &Path,
        git_changes: &[Change],
    ) -> Result<()> {
        let unfinished = git.with_file_name(format!("{UNFINISHED}.git"));
        if open_folder(&self.root, &unfinished).is_ok() {
            fs::remove_dir_all(root.join(&unfinished))?;
        }
        let redirect = |change: &Change| {
            let inside = change.path.strip_prefix(git).ok()?;
            Some(Change {
                path: unfinished.components().chain(inside.components()).collect(),
                ..change.clone()
            })
        };
        let changes: Vec<Change> = git_changes.iter().filter_map(redirect).collect();
        let kept_before = self.kept.len();
        self.apply_changes(&changes);
        ensure!(
            self.kept.len() == kept_before,
            "not all of it could be written"
        );
        // No point stores the index, and without one every file would seem to be deleted. This fails
        // where there is no git or no commit, and then there is nothing to miss.
        let _ = sys::git::without_hooks(&root.join(&unfinished))
            .args(["--git-dir=.", "read-tree", "HEAD"])
            .env_remove("GIT_INDEX_FILE")
            .stderr(Stdio::null())
            .status();
        in_parent(&self.root, git, |folder, name| {
            ensure_unchanged(self.contents, folder, name, None)?;
            Ok(at::renameat(
                folder,
                unfinished.file_name().unwrap_or_default(),
                folder,
                name,
            )?)
        })
    }

    /// Puts `entry` at a name, if what is there is still `expected`. A file is replaced even to change
    /// its mode, since it may have another name outside.
    fn put(
        &self,
        folder: BorrowedFd,
        name: &Path,
        expected: Option<&Entry>,
        entry: &Entry,
    ) -> Result<()> {
        if entry.is_folder() {
            return match at::mkdirat(folder, name, Mode::RWXU) {
                Err(Errno::EXIST) => Ok(()),
                made => Ok(made?),
            };
        }
        let replace = || {
            write_unfinished(folder, entry.mode, |output| {
                self.contents.write_out(entry, output)
            })?;
            ensure_unchanged(self.contents, folder, name, expected)?;
            anyhow::Ok(at::renameat(folder, UNFINISHED, folder, name)?)
        };
        replace().inspect_err(|_| clear_unfinished(folder))
    }
}

/// Opens a folder below `root` one name at a time, and fails at a link.
fn open_folder(root: &OwnedFd, path: &Path) -> Result<OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    path.iter().try_fold(root.try_clone()?, |folder, name| {
        match at::openat(folder, name, flags, Mode::empty()) {
            Err(Errno::LOOP | Errno::NOTDIR) => {
                bail!("{} is not a folder now", name.display())
            }
            opened => Ok(opened?),
        }
    })
}

/// Runs `work` with a path's folder and its last name. A read-only folder is writable meanwhile.
fn in_parent(
    root: &OwnedFd,
    path: &Path,
    work: impl FnOnce(BorrowedFd, &Path) -> Result<()>,
) -> Result<()> {
    let folder = open_folder(root, path.parent().unwrap_or(path))?;
    let mode = Mode::from_raw_mode(at::fstat(&folder)?.st_mode);
    let was_made_writable =
        !mode.contains(Mode::WUSR) && at::fchmod(&folder, mode | Mode::WUSR).is_ok();
    let outcome = work(
        folder.as_fd(),
        Path::new(path.file_name().unwrap_or_default()),
    );
    if was_made_writable {
        at::fchmod(&folder, mode)?;
    }
    outcome
}

/// Removes the half-written file that a failed or killed restore can leave in a folder.
fn clear_unfinished(folder: impl AsFd) {
    let _ = at::unlinkat(folder, UNFINISHED, AtFlags::empty());
}

fn permissions(entry: &Entry) -> Mode {
    Mode::from_raw_mode(entry.mode as _)
}

/// Removes a file, a link or an empty folder, if it still matches `entry`.
fn remove(
    contents: &Contents,
    folder: BorrowedFd,
    name: &Path,
    entry: Option<&Entry>,
) -> Result<()> {
    ensure_unchanged(contents, folder, name, entry)?;
    if !entry.is_some_and(Entry::is_folder) {
        return Ok(at::unlinkat(folder, name, AtFlags::empty())?);
    }
    clear_unfinished(at::openat(
        folder,
        name,
        OFlags::DIRECTORY | OFlags::NOFOLLOW,
        Mode::empty(),
    )?);
    match at::unlinkat(folder, name, AtFlags::REMOVEDIR) {
        Err(Errno::NOTEMPTY) => bail!("it has something in it that no point holds"),
        removed => Ok(removed?),
    }
}

/// Fails unless what is there is `expected`, which the point that was just made must store. `None`
/// expects nothing there. An agent may still be at work.
fn ensure_unchanged(
    contents: &Contents,
    folder: BorrowedFd,
    name: &Path,
    expected: Option<&Entry>,
) -> Result<()> {
    if let Some(reason) = expected.and_then(|entry| entry.left_out) {
        let reason = reason.reason();
        bail!("no point holds it as it is now ({reason}); move it aside, and undo again");
    }
    let is_same = match (
        at::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW),
        expected,
    ) {
        (Err(Errno::NOENT), None) => true,
        (Ok(found), Some(entry)) if FileType::from_raw_mode(found.st_mode) == entry.kind() => {
            entry.is_folder()
                || contents::matches(folder, name, entry)? && contents.has_all_of(entry)?
        }
        _ => false,
    };
    ensure!(
        is_same,
        "something that no point holds is there; if an agent is at work here, stop it and undo again"
    );
    Ok(())
}
