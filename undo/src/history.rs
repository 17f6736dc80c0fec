//! How the points differ from one another, and from the present.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::{Path, PathBuf};

use anyhow::Result;
use rusqlite::Connection;

use crate::contents;
use crate::entry::{Entry, GIT, path};

pub struct Point {
    pub id: i64,
    pub at_ms: u64,
    /// The call that followed it.
    pub call: String,
    /// That call began before it was finished.
    pub is_incomplete: bool,
}

#[derive(Clone)]
pub struct Change {
    /// From the folder.
    pub path: PathBuf,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
}

impl Change {
    /// The `.git` folder that it is, or lies in.
    pub fn repository(&self) -> Option<&Path> {
        let is_folder = [&self.before, &self.after]
            .into_iter()
            .flatten()
            .any(Entry::is_folder);
        let folders = self.path.ancestors().skip(usize::from(!is_folder));
        folders.filter(|folder| folder.ends_with(GIT)).last()
    }
}

struct Version {
    path: PathBuf,
    since: i64,
    until: Option<i64>,
    entry: Entry,
}

impl Version {
    fn is_in(&self, point: i64) -> bool {
        self.since <= point && self.until.is_none_or(|until| point < until)
    }
}

pub struct History {
    /// Newest first.
    pub points: Vec<Point>,
    /// Stands for the folder as it is now, where the id of a point would.
    pub present: i64,
    root: PathBuf,
    /// Those that are not in every point, and those that are left out.
    versions: Vec<Version>,
}

impl History {
    pub(crate) fn read(db: &Connection, root: &Path, present: i64) -> Result<Self> {
        let mut query =
            db.prepare("SELECT id, at_ms, call, is_incomplete FROM points ORDER BY id DESC")?;
        let points = query.query_map([], |row| {
            Ok(Point {
                id: row.get(0)?,
                at_ms: row.get::<_, i64>(1)? as u64,
                call: row.get(2)?,
                is_incomplete: row.get(3)?,
            })
        })?;
        let mut query = db.prepare(
            "SELECT * FROM entries WHERE since > (SELECT min(id) FROM points) OR until IS NOT NULL OR left_out IS NOT NULL",
        )?;
        let versions = query.query_map([], |row| {
            Ok(Version {
                path: path(row.get_ref("folder")?.as_blob()?)
                    .join(path(row.get_ref("name")?.as_blob()?)),
                since: row.get("since")?,
                until: row.get("until")?,
                entry: Entry::from_row(row)?,
            })
        })?;
        Ok(Self {
            points: points.collect::<Result<_, _>>()?,
            versions: versions.collect::<Result<_, _>>()?,
            present,
            root: root.into(),
        })
    }

    pub fn left_out(&self, point: i64) -> BTreeMap<&Path, &str> {
        let held = self.versions.iter().filter(|version| version.is_in(point));
        held.filter_map(|version| Some((&*version.path, version.entry.left_out.as_deref()?)))
            .collect()
    }

    /// In the order of their paths, so a folder comes before what is in it.
    pub fn changes(&self, from: i64, to: i64) -> Vec<Change> {
        let mut changes = BTreeMap::new();
        for version in self
            .versions
            .iter()
            .filter(|version| version.is_in(from) != version.is_in(to))
        {
            let blank = || Change {
                path: version.path.clone(),
                before: None,
                after: None,
            };
            let change = changes.entry(&version.path).or_insert_with(blank);
            let side = if version.is_in(from) {
                &mut change.before
            } else {
                &mut change.after
            };
            *side = Some(version.entry.clone());
        }
        changes
            .into_values()
            .filter(|change| change.before != change.after)
            .collect()
    }

    /// Whether the call after a point changed a file, or deleted what the point left out.
    pub fn was_changed_after(&self, point: i64) -> bool {
        let is_lost = |change: &Change| change.after.is_none() && change.repository().is_none();
        !self.way_back(point, &[]).is_empty() || self.changes(point, point + 1).iter().any(is_lost)
    }

    /// What would bring `paths`, or everything, back to a point. What that point left out is left
    /// alone. So is every `.git` that exists, and every worktree that no path names.
    pub fn way_back(&self, point: i64, paths: &[PathBuf]) -> Vec<Change> {
        let (unknown, unheld) = (self.left_out(point), self.left_out(self.present));
        let mut changes = self.changes(self.present, point);
        let is_gone = |path: &Path| {
            let found = self.root.join(path).symlink_metadata();
            found.is_err_and(|error| matches!(error.kind(), NotFound | NotADirectory))
        };
        let folders = changes
            .iter()
            .flat_map(|change| change.path.ancestors().skip(1));
        let worktrees: BTreeSet<PathBuf> = BTreeSet::from_iter(folders)
            .into_iter()
            .filter(|folder| {
                folder.parent().is_some() && !paths.iter().any(|wanted| wanted.starts_with(folder))
            })
            .filter(|folder| is_worktree(&self.root.join(folder)))
            .map(Into::into)
            .collect();
        let staying = changes
            .iter()
            .filter(|change| change.before.is_some())
            .filter_map(Change::repository);
        let staying = staying
            .chain(unheld.keys().copied())
            .chain(worktrees.iter().map(PathBuf::as_path))
            .flat_map(|path| path.ancestors().skip(1));
        let occupied: BTreeSet<PathBuf> = staying.map(Into::into).collect();
        changes.retain_mut(|change| {
            let path = &change.path;
            let is_needed_above =
                |wanted: &PathBuf| wanted.starts_with(path) && change.before.is_none();
            let is_wanted = paths.is_empty()
                || paths
                    .iter()
                    .any(|wanted| path.starts_with(wanted) || is_needed_above(wanted));
            let is_new_and_stays =
                change.after.is_none() && (occupied.contains(path) || unheld.contains_key(&**path));
            let modes = [&change.before, &change.after].map(|side| {
                side.as_ref()
                    .filter(|entry| entry.is_folder())
                    .map(|entry| entry.mode)
            });
            let is_due = is_wanted
                && !is_new_and_stays
                && (modes[0].is_none() || modes[0] != modes[1])
                && !path
                    .ancestors()
                    .any(|folder| unknown.contains_key(folder) || worktrees.contains(folder))
                && change.repository().is_none_or(is_gone);
            let unseen = path
                .ancestors()
                .skip(1)
                .find_map(|folder| unheld.get(folder));
            match (unseen, &change.after) {
                // No point holds what is there now, so a difference can only be reported.
                (Some(reason), Some(wanted)) if is_due && !is_gone(path) => {
                    change.before = Some(Entry {
                        left_out: Some(reason.to_string()),
                        ..wanted.clone()
                    });
                    !wanted.is_folder() && contents::differs(&self.root.join(path), wanted)
                }
                _ => is_due,
            }
        });
        changes
    }
}

fn is_worktree(folder: &Path) -> bool {
    let link = std::fs::read_to_string(folder.join(GIT)).unwrap_or_default();
    Path::new(link.trim_end())
        .parent()
        .is_some_and(|all| all.ends_with("worktrees"))
}
