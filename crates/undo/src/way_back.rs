//! Decides what going back to a point changes, and names all that would still differ from it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::coverage::{is_a_cache, is_linked_worktree};
use crate::entry::Entry;
use crate::history::{Author, Change, History, Point};
use crate::left_out::LeftOut;
use crate::scan::{CLOCK_TICK_MS, has_changed_since};
use crate::{contents, databases};

/// What a person would miss in a `.git` that is left as it is.
const OF_NOTE_IN_GIT: [&str; 7] = [
    "HEAD",
    "config",
    "hooks",
    "packed-refs",
    "refs/heads",
    "refs/stash",
    "refs/tags",
];

/// What a person asks for.
#[derive(Clone)]
pub struct Wish {
    /// The id of the point to go back to.
    pub point: i64,
    /// From the folder, which is itself the empty path. Nothing outside them is changed.
    pub paths: Vec<PathBuf>,
    /// Their own changes are to go too.
    pub takes_all: bool,
}

/// What going back to a point would change, and what it would leave as it is.
#[derive(Default)]
pub struct Plan {
    /// From the present to the point.
    pub changes: Vec<Change>,
    /// Files that no point stores, and that were only moved: from where they are, to where they were.
    pub moves: Vec<(PathBuf, PathBuf)>,
    /// The paths that would still differ from the point, in order.
    pub kept: Vec<Kept>,
}

/// A path that is left as it is, and so differs from the point.
pub struct Kept {
    /// Relative to the folder. A last part of `*` stands for whatever was added there.
    pub path: PathBuf,
    /// Why it is left, in words for the person.
    pub reason: String,
}

impl Wish {
    /// Whether a path is in the part of the folder to restore. A database brings its side files.
    fn covers(&self, path: &Path) -> bool {
        let main = databases::main_file(path);
        let has =
            |wanted: &PathBuf| path.starts_with(wanted) || databases::main_file(wanted) == main;
        self.paths.iter().any(has)
    }

    /// Whether the person asked for this very path, which overrides the reasons to spare it.
    /// A folder that is there names nothing in it, since some of that may be the person's.
    fn names(&self, root: &Path, path: &Path) -> bool {
        let main = databases::main_file(path);
        self.paths.iter().any(|wanted| {
            databases::main_file(wanted) == main
                || path.starts_with(wanted) && is_gone(root, wanted)
        })
    }
}

impl History {
    /// The point before the latest change that the wish could be about. Its own point is not read.
    pub fn latest_change(&self, wish: &Wish) -> Option<&Point> {
        self.points.iter().find(|point| {
            let changes = self.changes(point.id, point.id + 1);
            changes
                .iter()
                .any(|change| self.is_worth_undoing(change, point.author, wish))
        })
    }

    /// Whether a change by this author is one that the wish could be about.
    fn is_worth_undoing(&self, change: &Change, author: Author, wish: &Wish) -> bool {
        let path = &change.path;
        let may_be_undone =
            author != Author::Person || wish.takes_all || wish.names(&self.root, path);
        wish.covers(path)
            && may_be_undone
            && !is_a_by_product(change)
            && !is_a_cache(path)
            && !databases::is_an_index(path)
            && change
                .repository()
                .is_none_or(|git| is_gone(&self.root, git))
            && worktree_around(&self.root, path, wish).is_none()
    }

    /// Plans the way from the present to the point that the wish names. No file is changed.
    pub fn way_back(&self, wish: &Wish) -> Plan {
        let mut planner = Planner {
            history: self,
            root: &self.root,
            wish,
            point_at_ms: self.point(wish.point).map_or(0, |it| it.at_ms as i64),
            left_out_then: self.left_out(wish.point),
            left_out_now: self.left_out(self.present),
            kept: BTreeMap::new(),
            moves: Vec::new(),
        };
        let differences = self.changes(self.present, wish.point);
        planner.find_moves(&differences);
        let damage = planner.report_left_out();
        let mut changes: Vec<Change> = differences
            .iter()
            .filter_map(|it| planner.consider(it, damage))
            .collect();
        planner.spare_what_is_in_use(&mut changes);
        planner.spare_folders(&mut changes, &differences);
        let kept = planner.kept.into_iter();
        Plan {
            changes,
            moves: planner.moves,
            kept: kept.map(|(path, reason)| Kept { path, reason }).collect(),
        }
    }
}

/// What has become of the work that the point left out, from best to worst.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Damage {
    /// No new file can have come from it.
    None,
    /// Files may have been moved out of a folder.
    Partial,
    /// Any new file may be what is left of it, such as an archive.
    Whole,
}

/// Builds a [`Plan`]. "Then" is the point and "now" is the present. Each change leads from now to
/// then, so its `before` is what is there now.
struct Planner<'a> {
    history: &'a History,
    root: &'a Path,
    wish: &'a Wish,
    point_at_ms: i64,
    left_out_then: BTreeMap<&'a Path, LeftOut>,
    left_out_now: BTreeMap<&'a Path, LeftOut>,
    /// The paths that stay as they are, each with the reason.
    kept: BTreeMap<PathBuf, String>,
    moves: Vec<(PathBuf, PathBuf)>,
}

impl Planner<'_> {
    /// Records why a path stays as it is, unless it or a folder above it has a reason already.
    fn keep(&mut self, path: &Path, reason: impl Into<String>) {
        if !path.ancestors().any(|it| self.kept.contains_key(it)) {
            self.kept.insert(path.into(), reason.into());
        }
    }

    /// Who else has changed a path, unless the wish overrides them.
    fn other_author(&self, path: &Path) -> Option<Author> {
        let other = self.history.other_author(path, self.wish.point)?;
        (!self.wish.takes_all && !self.wish.names(self.root, path)).then_some(other)
    }

    /// Whether a path is either end of a planned move.
    fn is_moved(&self, path: &Path) -> bool {
        self.moves
            .iter()
            .any(|(from, to)| from == path || to == path)
    }

    /// Whether a database has a side file, such as a write-ahead log, now or at the point.
    fn has_side_files(&self, main: &Path) -> bool {
        databases::members(main).skip(1).any(|side| {
            self.history.entry(&side, self.wish.point).is_some() || !is_gone(self.root, &side)
        })
    }

    /// Whether a file may be moved from or to this path. A database with side files is never moved.
    fn may_move(&self, path: &Path) -> bool {
        self.wish.covers(path)
            && self.other_author(path).is_none()
            && !self.has_side_files(databases::main_file(path))
    }

    /// Pairs each left-out file that is gone with a new file of the same fingerprint, to move it back.
    fn find_moves(&mut self, differences: &[Change]) {
        let mut moves = Vec::<(PathBuf, PathBuf)>::new();
        for gone in differences.iter().filter(|it| it.before.is_none()) {
            let Some(then) = &gone.after else {
                continue;
            };
            if then.left_out.is_none() || then.is_folder() || then.fingerprint == 0 {
                continue;
            }
            let has_folder = self
                .root
                .join(&gone.path)
                .parent()
                .is_some_and(Path::is_dir);
            let found = differences.iter().find(|new| {
                new.after.is_none()
                    && new.before.as_ref().is_some_and(|now| now.is_same(then))
                    && moves.iter().all(|(from, _)| *from != new.path)
            });
            if let Some(new) = found
                && has_folder
                && self.may_move(&gone.path)
                && self.may_move(&new.path)
            {
                moves.push((new.path.clone(), gone.path.clone()));
            }
        }
        self.moves = moves;
    }

    /// Adds to `kept` what the point left out and is now gone or changed. Returns the worst damage.
    fn report_left_out(&mut self) -> Damage {
        let mut worst = Damage::None;
        for (path, reason) in self.left_out_then.clone() {
            let is_never_reported = matches!(reason, LeftOut::NotAFile | LeftOut::AgentsOwn);
            let is_in_another_worktree = worktree_around(self.root, path, self.wish).is_some();
            if is_never_reported
                || is_in_another_worktree
                || is_a_cache(path)
                || self.is_moved(path)
            {
                continue;
            }
            let Some((what, damage)) = self.fate_of(path, reason) else {
                continue;
            };
            if reason.is_valuable() && damage > worst {
                worst = damage;
            }
            if self.wish.covers(path) || self.wish.paths.iter().any(|it| it.starts_with(path)) {
                let reason = reason.reason();
                self.keep(
                    path,
                    format!("it {what}, and the point left it out: {reason}"),
                );
            }
        }
        worst
    }

    /// What has happened to a path that the point left out, in words and as damage. `None` if nothing has.
    fn fate_of(&self, path: &Path, reason: LeftOut) -> Option<(&'static str, Damage)> {
        let then = self.history.entry(path, self.wish.point)?;
        if is_gone(self.root, path) {
            return Some(("is gone", Damage::Whole));
        }
        let now = self.history.entry(path, self.history.present);
        let has_changed = match now {
            _ if reason.is_history() => false,
            Some(now) if !then.is_folder() && then.fingerprint != 0 => !now.is_same(then),
            _ => has_changed_since(&self.root.join(path), self.point_at_ms, usize::MAX),
        };
        let damage = match now {
            Some(now) if now.left_out.is_none() => Damage::Whole,
            _ if then.is_folder() => Damage::Partial,
            _ => Damage::None,
        };
        has_changed.then_some(("has changed", damage))
    }

    /// The change to make for one difference. `None` if the path stays, and `kept` may then say why.
    fn consider(&mut self, change: &Change, damage: Damage) -> Option<Change> {
        let path = &*change.path;
        let root = self.root;
        let is_missing_parent =
            change.before.is_none() && self.wish.paths.iter().any(|it| it.starts_with(path));
        let is_wanted = self.wish.covers(path) || is_missing_parent;
        let was_left_out = path
            .ancestors()
            .any(|it| self.left_out_then.contains_key(it));
        if !is_wanted || was_left_out || self.is_moved(path) {
            return None;
        }
        if let Some(tree) = worktree_around(root, path, self.wish) {
            self.keep(
                tree,
                "it is another agent's worktree; name it to have it restored",
            );
            return None;
        }
        let git = change.repository();
        if let Some(git) = git.filter(|git| !is_gone(root, git)) {
            let is_of_note = OF_NOTE_IN_GIT
                .iter()
                .any(|it| path.starts_with(git.join(it)));
            if is_of_note && self.wish.covers(git) {
                self.keep(
                    git,
                    "commits, branches and git's settings are never undone; see `git reflog`",
                );
            }
            return None;
        }
        let mut change = change.clone();
        let left_out_above = path
            .ancestors()
            .skip(1)
            .find_map(|it| self.left_out_now.get(it));
        if let Some(reason) = left_out_above
            && let Some(then) = &change.after
            && !is_gone(root, path)
        {
            // No point stores what is there now, so a difference can only be reported.
            if then.is_folder() || !contents::differs(&root.join(path), then) {
                return None;
            }
            change.before = Some(Entry {
                left_out: Some(*reason),
                ..then.clone()
            });
        }
        if let (Some(now), Some(then)) = (&change.before, &change.after)
            && now.is_folder()
            && now.mode == then.mode
        {
            // It is left out now. What was in it at the point is compared file by file.
            let reason = now.left_out?.reason();
            self.keep(
                &path.join("*"),
                format!("no point holds what was added: {reason}"),
            );
            return None;
        }
        if !is_missing_parent && let Some(author) = self.other_author(git.unwrap_or(path)) {
            let reason = match author {
                Author::Person => YOURS,
                _ => PERHAPS_YOURS,
            };
            self.keep(path, reason);
            return None;
        }
        if change.after.is_none() {
            return self.consider_removal(change, damage);
        }
        Some(change)
    }

    /// The same for a path that is new since the point. It stays if removing it could lose work.
    fn consider_removal(&mut self, change: Change, damage: Damage) -> Option<Change> {
        let path = &*change.path;
        let now = change.before.as_ref()?;
        if let Some(reason) = now.left_out {
            if !is_a_cache(path) && reason != LeftOut::NotAFile {
                self.keep(
                    path,
                    format!("it is new, and no point could hold it: {}", reason.reason()),
                );
            }
            return None;
        }
        // A move keeps the time of the last write, so such a file is older than the point.
        let was_moved_here = || {
            let found = self.root.join(path).symlink_metadata();
            found.is_ok_and(|it| {
                it.mtime() * 1000 + it.mtime_nsec() / 1_000_000 + CLOCK_TICK_MS < self.point_at_ms
            })
        };
        let may_be_a_copy = match damage {
            Damage::None => false,
            Damage::Partial => was_moved_here(),
            Damage::Whole => true,
        };
        if may_be_a_copy && !now.is_folder() && !self.wish.names(self.root, path) {
            self.keep(
                path,
                "it is new, and may be the only copy of what the point left out",
            );
            return None;
        }
        Some(change)
    }

    /// Drops the changes to files that are being written, and to databases that cannot go back whole.
    fn spare_what_is_in_use(&mut self, changes: &mut Vec<Change>) {
        if changes.is_empty() && self.moves.is_empty() {
            return;
        }
        let written = sys::processes::files_open_for_writing();
        let is_open = |path: &Path| written.contains(&self.root.join(path));
        let mut spared = BTreeMap::new();
        for change in changes.iter().filter(|it| it.repository().is_none()) {
            let main = databases::main_file(&change.path);
            let members: Vec<PathBuf> = databases::members(main).collect();
            let is_left_out = |path: &PathBuf| {
                self.left_out_then.contains_key(&**path) || self.left_out_now.contains_key(&**path)
            };
            let has_sides = self.has_side_files(main);
            let is_in_use = if has_sides {
                members
                    .iter()
                    .any(|it| is_open(it) || databases::is_locked(&self.root.join(it)))
            } else {
                change.before.is_some() && is_open(main)
            };
            if is_in_use {
                spared.insert(main.to_owned(), IN_USE);
            } else if has_sides
                && members
                    .iter()
                    .any(|it| is_left_out(it) || self.kept.contains_key(it))
            {
                spared.insert(
                    main.to_owned(),
                    "its database cannot be restored as a whole",
                );
            }
        }
        changes.retain(|change| {
            let Some(reason) = spared.get(databases::main_file(&change.path)) else {
                return true;
            };
            if !databases::is_an_index(&change.path) {
                self.kept.insert(change.path.clone(), reason.to_string());
            }
            false
        });
    }

    /// A new folder stays while anything in it does.
    fn spare_folders(&mut self, changes: &mut Vec<Change>, differences: &[Change]) {
        let changing: BTreeSet<&Path> = changes.iter().map(|it| &*it.path).collect();
        let staying = differences.iter().filter(|it| {
            it.before.is_some() && !changing.contains(&*it.path) && !self.is_moved(&it.path)
        });
        let occupied: BTreeSet<&Path> =
            staying.flat_map(|it| it.path.ancestors().skip(1)).collect();
        changes.retain(|change| {
            let ends_as_a_folder = change.after.as_ref().is_some_and(Entry::is_folder);
            if ends_as_a_folder || !occupied.contains(&*change.path) {
                return true;
            }
            let is_explained = self.kept.keys().any(|it| it.starts_with(&change.path));
            if !is_explained || change.after.is_some() {
                let reason = "it has something in it that stays".into();
                self.kept.insert(change.path.clone(), reason);
            }
            false
        });
    }
}

const YOURS: &str = "you changed it, when no call of an agent's was running; --all reverts it too";
const PERHAPS_YOURS: &str = "it changed while a command ran in the background, or after a call whose end was missed, so the change may be yours; --all reverts it too";
const IN_USE: &str = "a program has it open; stop that, and undo again";

/// Whether a change leaves only something of no value, such as build output, where nothing was stored.
fn is_a_by_product(change: &Change) -> bool {
    let was_stored = change
        .before
        .as_ref()
        .is_some_and(|it| it.left_out.is_none());
    let left_out = change.after.as_ref().and_then(|it| it.left_out);
    !was_stored && left_out.is_some_and(|reason| !reason.is_valuable())
}

/// Whether nothing is at a path now. One that cannot be read is not gone.
fn is_gone(root: &Path, path: &Path) -> bool {
    let found = root.join(path).symlink_metadata();
    found.is_err_and(|error| matches!(error.kind(), NotFound | NotADirectory))
}

/// The linked worktree that a path is or lies in, unless the wish names that.
fn worktree_around<'a>(root: &Path, path: &'a Path, wish: &Wish) -> Option<&'a Path> {
    path.ancestors().find(|folder| {
        !wish.paths.iter().any(|it| it.starts_with(folder))
            && is_linked_worktree(&root.join(folder))
    })
}
