//! Puts files back. Every step is a rename or a removal, of something that a point holds, and is
//! made through folders that were opened one by one without following a link.

use std::fs::{self, File};
use std::io::Write;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, bail, ensure};
use rusqlite::Connection;
use rustix::fs::{self as at, AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;

use crate::contents;
use crate::coverage::LeftOut;
use crate::entry::{Entry, UNFINISHED};
use crate::history::Change;

/// A path that was left as it is.
pub struct Kept {
    pub path: PathBuf,
    pub reason: String,
}

pub fn apply(db: &Connection, root: &Path, changes: &[Change]) -> Result<Vec<Kept>> {
    let mut restorer = Restorer {
        db,
        root: File::open(root)?.into(),
        kept: Vec::new(),
    };
    let (history, files): (Vec<_>, Vec<_>) = changes
        .iter()
        .cloned()
        .partition(|change| change.repository().is_some());
    restorer.all(&files);
    for git in history
        .iter()
        .filter(|change| change.repository() == Some(&change.path))
    {
        let outcome = restorer.repository(root, &git.path, &history);
        restorer.note(&git.path, outcome);
    }
    Ok(restorer.kept)
}

/// Gives their modes back to what a mode keeps from being read, so that a point can hold it.
pub fn unlock(db: &Connection, root: &Path, changes: &[Change]) -> Result<bool> {
    let restorer = Restorer {
        db,
        root: File::open(root)?.into(),
        kept: Vec::new(),
    };
    let unlocks = |change: &&Change| {
        let (Some(now), Some(then)) = (&change.before, &change.after) else {
            return false;
        };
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
        now.left_out.as_deref() == Some(LeftOut::Unreadable.reason())
            && now.mode != then.mode
            && restorer.in_parent(&change.path, chmod).is_ok()
    };
    Ok(changes.iter().filter(unlocks).count() > 0)
}

struct Restorer<'a> {
    db: &'a Connection,
    root: OwnedFd,
    kept: Vec<Kept>,
}

impl Restorer<'_> {
    fn note(&mut self, path: &Path, outcome: Result<()>) {
        if let Err(error) = outcome
            && self
                .kept
                .last()
                .is_none_or(|last| last.path != path && !path.starts_with(&last.path))
        {
            self.kept.push(Kept {
                path: path.into(),
                reason: format!("{error:#}"),
            });
        }
    }

    fn all(&mut self, changes: &[Change]) {
        let is_folder = |entry: &Option<Entry>| entry.as_ref().map(Entry::is_folder);
        let is_in_the_way = |change: &Change| {
            change.before.is_some() && is_folder(&change.before) != is_folder(&change.after)
        };
        for change in changes.iter().rev().filter(|change| is_in_the_way(change)) {
            let outcome = self.in_parent(&change.path, |folder, name| {
                remove(folder, name, change.before.as_ref())
            });
            self.note(&change.path, outcome);
        }
        for change in changes {
            let expected = change.before.as_ref().filter(|_| !is_in_the_way(change));
            if let Some(entry) = &change.after {
                let outcome = self.in_parent(&change.path, |folder, name| {
                    self.put(folder, name, expected, entry)
                });
                self.note(&change.path, outcome);
            }
        }
        // Last, since a folder's mode may keep anything more from being put in it.
        for change in changes.iter().rev() {
            if let Some(entry) = change.after.as_ref().filter(|entry| entry.is_folder()) {
                let outcome = self
                    .open(&change.path)
                    .and_then(|folder| Ok(at::fchmod(folder, permissions(entry))?));
                self.note(&change.path, outcome);
            }
        }
    }

    /// Built under another name, since a part of a `.git` would pass for one that exists.
    fn repository(&mut self, root: &Path, git: &Path, history: &[Change]) -> Result<()> {
        let unfinished = git.with_file_name(format!("{UNFINISHED}.git"));
        if self.open(&unfinished).is_ok() {
            fs::remove_dir_all(root.join(&unfinished))?;
        }
        let moved = |change: &Change| {
            let inside = change.path.strip_prefix(git).ok()?;
            Some(Change {
                path: unfinished.components().chain(inside.components()).collect(),
                ..change.clone()
            })
        };
        let kept_before = self.kept.len();
        self.all(&Vec::from_iter(history.iter().filter_map(moved)));
        ensure!(
            self.kept.len() == kept_before,
            "not all of it could be written"
        );
        // No point holds the index, and without one every file would seem to be deleted. This fails
        // where there is no git or no commit, and then there is nothing to miss.
        let _ = Command::new("git")
            .args([
                "-c",
                "core.fsmonitor=false",
                "-c",
                "core.hooksPath=/dev/null",
                "--git-dir=.",
                "read-tree",
                "HEAD",
            ])
            .env_remove("GIT_INDEX_FILE")
            .current_dir(root.join(&unfinished))
            .stderr(Stdio::null())
            .status();
        self.in_parent(git, |folder, name| {
            ensure_unchanged(folder, name, None)?;
            Ok(at::renameat(
                folder,
                unfinished.file_name().unwrap_or_default(),
                folder,
                name,
            )?)
        })
    }

    fn open(&self, path: &Path) -> Result<OwnedFd> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        path.iter()
            .try_fold(self.root.try_clone()?, |folder, name| {
                match at::openat(folder, name, flags, Mode::empty()) {
                    Err(Errno::LOOP | Errno::NOTDIR) => {
                        bail!("{} is not a folder now", name.display())
                    }
                    opened => Ok(opened?),
                }
            })
    }

    fn in_parent(
        &self,
        path: &Path,
        work: impl FnOnce(BorrowedFd, &Path) -> Result<()>,
    ) -> Result<()> {
        let folder = self.open(path.parent().unwrap_or(path))?;
        let mode = Mode::from_raw_mode(at::fstat(&folder)?.st_mode);
        let is_unlocked =
            !mode.contains(Mode::WUSR) && at::fchmod(&folder, mode | Mode::WUSR).is_ok();
        let outcome = work(
            folder.as_fd(),
            Path::new(path.file_name().unwrap_or_default()),
        );
        if is_unlocked {
            at::fchmod(&folder, mode)?;
        }
        outcome
    }

    /// A file is replaced even to change its mode, since it may have another name outside.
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
        let content = contents::load(self.db, &entry.content)?;
        let replace = || {
            if entry.kind() == FileType::Symlink {
                at::symlinkat(content, folder, UNFINISHED)?;
            } else {
                let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                let mut file = File::from(at::openat(
                    folder,
                    UNFINISHED,
                    flags,
                    Mode::RUSR | Mode::WUSR,
                )?);
                file.write_all(&content)?;
                at::fchmod(file, permissions(entry))?;
            }
            ensure_unchanged(folder, name, expected)?;
            anyhow::Ok(at::renameat(folder, UNFINISHED, folder, name)?)
        };
        clear_unfinished(folder);
        replace().inspect_err(|_| clear_unfinished(folder))
    }
}

/// A restore that was killed can have left one.
fn clear_unfinished(folder: impl AsFd) {
    let _ = at::unlinkat(folder, UNFINISHED, AtFlags::empty());
}

fn permissions(entry: &Entry) -> Mode {
    Mode::from_raw_mode(entry.mode as _)
}

fn remove(folder: BorrowedFd, name: &Path, entry: Option<&Entry>) -> Result<()> {
    ensure_unchanged(folder, name, entry)?;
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

/// Whether what is there is what the point that was just made holds. An agent may still be at work.
fn ensure_unchanged(folder: BorrowedFd, name: &Path, expected: Option<&Entry>) -> Result<()> {
    if let Some(reason) = expected.and_then(|entry| entry.left_out.as_ref()) {
        bail!("no point holds it as it is now ({reason}); move it aside, and undo again");
    }
    let is_same = match (
        at::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW),
        expected,
    ) {
        (Err(Errno::NOENT), None) => true,
        (Ok(found), Some(entry)) if FileType::from_raw_mode(found.st_mode) == entry.kind() => {
            entry.is_folder()
                || contents::digests(&contents::read(
                    folder,
                    name,
                    entry.kind(),
                    found.st_size as u64,
                )?) == entry.content
        }
        _ => false,
    };
    ensure!(
        is_same,
        "something that no point holds is there; if an agent is at work here, stop it and undo again"
    );
    Ok(())
}
