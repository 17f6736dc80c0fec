//! Decides what going back to a point changes, and names all that would still differ from it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::coverage::is_a_cache;
use crate::entry::{Entry, GIT};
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
    /// Files that no point holds, and that were only moved: from where they are, to where they were.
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
    fn covers(&self, path: &Path) -> bool {
        let main = databases::main_file(path);
        let has =
            |wanted: &PathBuf| path.starts_with(wanted) || databases::main_file(wanted) == main;
        self.paths.iter().any(has)
    }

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
            self.changes(point.id, point.id + 1).iter().any(|change| {
                let path = &change.path;
                let is_theirs_to_undo = point.author != Author::Person
                    || wish.takes_all
                    || wish.names(&self.root, path);
                let is_by_product = change.after.as_ref().is_some_and(|entry| {
                    entry.left_out.is_some_and(|it| !it.is_valuable())
                        && change
                            .before
                            .as_ref()
                            .is_none_or(|it| it.left_out.is_some())
                });
                wish.covers(path)
                    && is_theirs_to_undo
                    && !is_by_product
                    && !is_a_cache(path)
                    && !databases::is_an_index(path)
                    && change
                        .repository()
                        .is_none_or(|git| is_gone(&self.root, git))
                    && worktree_around(&self.root, path, wish).is_none()
            })
        })
    }

    /// Plans the way from the present to the point that the wish names. No file is changed.
    pub fn way_back(&self, wish: &Wish) -> Plan {
        let mut planner = Planner {
            history: self,
            root: &self.root,
            wish,
            at_ms: self.point(wish.point).map_or(0, |it| it.at_ms as i64),
            left_out_then: self.left_out(wish.point),
            left_out_now: self.left_out(self.present),
            kept: BTreeMap::new(),
            moves: Vec::new(),
        };
        let differences = self.changes(self.present, wish.point);
        planner.find_moves(&differences);
        let loss = planner.name_what_was_left_out();
        let due = differences
            .iter()
            .filter_map(|it| planner.consider(it, loss));
        let mut changes: Vec<Change> = due.collect();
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

/// What has become of the work that the point left out.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Loss {
    None,
    /// Files may have been moved out of a folder.
    Partial,
    /// Any new file may be what is left of it, such as an archive.
    Whole,
}

struct Planner<'a> {
    history: &'a History,
    root: &'a Path,
    wish: &'a Wish,
    at_ms: i64,
    left_out_then: BTreeMap<&'a Path, LeftOut>,
    left_out_now: BTreeMap<&'a Path, LeftOut>,
    kept: BTreeMap<PathBuf, String>,
    moves: Vec<(PathBuf, PathBuf)>,
}

impl Planner<'_> {
    fn keep(&mut self, path: &Path, reason: impl Into<String>) -> Option<Change> {
        if !path.ancestors().any(|it| self.kept.contains_key(it)) {
            self.kept.insert(path.into(), reason.into());
        }
        None
    }

    /// Who else has changed a path, unless the wish overrides them.
    fn other_author(&self, path: &Path) -> Option<Author> {
        let other = self.history.other_author(path, self.wish.point)?;
        (!self.wish.takes_all && !self.wish.names(self.root, path)).then_some(other)
    }

    fn is_moved(&self, path: &Path) -> bool {
        self.moves
            .iter()
            .any(|(from, to)| from == path || to == path)
    }

    fn find_moves(&mut self, differences: &[Change]) {
        let is_free = |change: &Change| {
            let main = databases::main_file(&change.path);
            let has_sides = databases::members(main).skip(1).any(|side| {
                self.history.entry(&side, self.wish.point).is_some() || !is_gone(self.root, &side)
            });
            self.wish.covers(&change.path)
                && self.other_author(&change.path).is_none()
                && !has_sides
        };
        let mut moves = Vec::<(PathBuf, PathBuf)>::new();
        for gone in differences.iter().filter(|it| it.before.is_none()) {
            let is_a_file =
                |it: &&Entry| it.left_out.is_some() && !it.is_folder() && it.fingerprint != 0;
            let Some(then) = gone.after.as_ref().filter(is_a_file) else {
                continue;
            };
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
            if let Some(new) = found.filter(|new| has_folder && is_free(gone) && is_free(new)) {
                moves.push((new.path.clone(), gone.path.clone()));
            }
        }
        self.moves = moves;
    }

    fn name_what_was_left_out(&mut self) -> Loss {
        let mut worst = Loss::None;
        for (path, reason) in self.left_out_then.clone() {
            let is_unheeded = matches!(reason, LeftOut::NotAFile | LeftOut::AgentsOwn);
            let is_elsewhere = worktree_around(self.root, path, self.wish).is_some();
            if is_unheeded || is_elsewhere || is_a_cache(path) || self.is_moved(path) {
                continue;
            }
            let Some((what, loss)) = self.fate_of(path, reason) else {
                continue;
            };
            if reason.is_valuable() && loss > worst {
                worst = loss;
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

    fn fate_of(&self, path: &Path, reason: LeftOut) -> Option<(&'static str, Loss)> {
        let then = self.history.entry(path, self.wish.point)?;
        if is_gone(self.root, path) {
            return Some(("is gone", Loss::Whole));
        }
        let now = self.history.entry(path, self.history.present);
        let has_changed = match now {
            _ if reason.is_history() => false,
            Some(now) if !then.is_folder() && then.fingerprint != 0 => !now.is_same(then),
            _ => has_changed_since(&self.root.join(path), self.at_ms, usize::MAX),
        };
        let loss = match now {
            Some(now) if now.left_out.is_none() => Loss::Whole,
            _ if then.is_folder() => Loss::Partial,
            _ => Loss::None,
        };
        has_changed.then_some(("has changed", loss))
    }

    /// The change to make, if any.
    fn consider(&mut self, change: &Change, loss: Loss) -> Option<Change> {
        let path = &*change.path;
        let root = self.root;
        let is_needed_above =
            change.before.is_none() && self.wish.paths.iter().any(|it| it.starts_with(path));
        let is_unknown = path
            .ancestors()
            .any(|it| self.left_out_then.contains_key(it));
        if !(self.wish.covers(path) || is_needed_above) || is_unknown || self.is_moved(path) {
            return None;
        }
        if let Some(tree) = worktree_around(root, path, self.wish) {
            return self.keep(
                tree,
                "it is another agent's worktree; name it to have it restored",
            );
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
        let unseen = path
            .ancestors()
            .skip(1)
            .find_map(|it| self.left_out_now.get(it));
        if let (Some(reason), Some(then), false) = (unseen, &change.after, is_gone(root, path)) {
            // No point holds what is there now, so a difference can only be reported.
            if then.is_folder() || !contents::differs(&root.join(path), then) {
                return None;
            }
            change.before = Some(Entry {
                left_out: Some(*reason),
                ..then.clone()
            });
        }
        let modes = [&change.before, &change.after]
            .map(|side| side.as_ref().filter(|it| it.is_folder()).map(|it| it.mode));
        if modes[0].is_some() && modes[0] == modes[1] {
            // It is left out now. What it held at the point is compared file by file.
            let reason = change.before?.left_out?.reason();
            return self.keep(
                &path.join("*"),
                format!("no point holds what was added: {reason}"),
            );
        }
        match self
            .other_author(git.unwrap_or(path))
            .filter(|_| !is_needed_above)
        {
            Some(Author::Person) => self.keep(path, YOURS),
            Some(_) => self.keep(path, PERHAPS_YOURS),
            None if change.after.is_none() => self.consider_removal(change, loss),
            None => Some(change),
        }
    }

    fn consider_removal(&mut self, change: Change, loss: Loss) -> Option<Change> {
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
        let was_moved_here = || {
            let found = self.root.join(path).symlink_metadata();
            found.is_ok_and(|it| {
                it.mtime() * 1000 + it.mtime_nsec() / 1_000_000 + CLOCK_TICK_MS < self.at_ms
            })
        };
        let may_be_a_copy = loss == Loss::Whole || loss == Loss::Partial && was_moved_here();
        if may_be_a_copy && !now.is_folder() && !self.wish.names(self.root, path) {
            return self.keep(
                path,
                "it is new, and may be the only copy of what the point left out",
            );
        }
        Some(change)
    }

    /// A database goes back whole or not at all, and no file is taken from under a writer.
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
            let is_unheld = |path: &PathBuf| {
                self.left_out_then.contains_key(&**path) || self.left_out_now.contains_key(&**path)
            };
            let has_sides = members[1..].iter().any(|side| {
                self.history.entry(side, self.wish.point).is_some() || !is_gone(self.root, side)
            });
            let is_in_use = match has_sides {
                true => members
                    .iter()
                    .any(|it| is_open(it) || databases::is_locked(&self.root.join(it))),
                false => change.before.is_some() && is_open(main),
            };
            if is_in_use {
                spared.insert(main.to_owned(), IN_USE);
            } else if has_sides
                && members
                    .iter()
                    .any(|it| is_unheld(it) || self.kept.contains_key(it))
            {
                spared.insert(
                    main.to_owned(),
                    "its database cannot be restored as a whole",
                );
            }
        }
        changes.retain(|change| {
            let reason = spared.get(databases::main_file(&change.path));
            if let Some(reason) = reason.filter(|_| !databases::is_an_index(&change.path)) {
                self.kept.insert(change.path.clone(), reason.to_string());
            }
            reason.is_none()
        });
    }

    /// A new folder stays while anything in it does.
    fn spare_folders(&mut self, changes: &mut Vec<Change>, differences: &[Change]) {
        let due: BTreeSet<&Path> = changes.iter().map(|it| &*it.path).collect();
        let staying = differences.iter().filter(|it| {
            it.before.is_some() && !due.contains(&*it.path) && !self.is_moved(&it.path)
        });
        let occupied: BTreeSet<&Path> =
            staying.flat_map(|it| it.path.ancestors().skip(1)).collect();
        changes.retain(|change| {
            let goes = !change.after.as_ref().is_some_and(Entry::is_folder);
            if !goes || !occupied.contains(&*change.path) {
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

fn is_gone(root: &Path, path: &Path) -> bool {
    let found = root.join(path).symlink_metadata();
    found.is_err_and(|error| matches!(error.kind(), NotFound | NotADirectory))
}

/// The linked worktree that a path is or lies in, unless the wish names that.
fn worktree_around<'a>(root: &Path, path: &'a Path, wish: &Wish) -> Option<&'a Path> {
    path.ancestors().find(|folder| {
        let is_linked = || {
            let link = std::fs::read_to_string(root.join(folder).join(GIT)).unwrap_or_default();
            let holder = Path::new(link.trim_end()).parent();
            holder.is_some_and(|all| all.ends_with("worktrees"))
        };
        !wish.paths.iter().any(|it| it.starts_with(folder)) && is_linked()
    })
}
