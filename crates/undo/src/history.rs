//! How the points differ from one another, and from the present.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rusqlite::Connection;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};

use crate::coverage::{is_a_cache, is_linked_worktree};
use crate::entry::{Entry, GIT, are_same, path};
use crate::left_out::LeftOut;

/// A restore point: when it was made, and what followed it. [`History`] has its files.
pub struct Point {
    /// The number that `undo` takes. Each point of a folder has the number after the last one's.
    pub id: i64,
    /// When it was made, or last found to match the folder, in milliseconds since the Unix epoch.
    pub at_ms: u64,
    /// Who made the changes that followed it.
    pub author: Author,
    /// The call that followed it, if one did.
    pub call: String,
    /// That call began before it was finished.
    pub is_incomplete: bool,
}

/// Who was at work in the folder between one point and the next.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Author {
    /// A call was under way.
    #[default]
    Agent,
    /// Only a command in the background was, so it may as well have been the person.
    Background,
    /// No agent was at work.
    Person,
    /// `loop-pack undo` was restoring files.
    Undo,
}

impl Author {
    /// The database has these words, so they are part of its format.
    pub fn word(self) -> &'static str {
        match self {
            Self::Agent => "agent",
            Self::Background => "background",
            Self::Person => "person",
            Self::Undo => "undo",
        }
    }
}

impl From<seams::undo::Author> for Author {
    fn from(author: seams::undo::Author) -> Self {
        match author {
            seams::undo::Author::Agent => Self::Agent,
            seams::undo::Author::Background => Self::Background,
            seams::undo::Author::Person => Self::Person,
        }
    }
}

impl ToSql for Author {
    fn to_sql(&self, place: Assign) -> rusqlite::Result<()> {
        self.word().to_sql(place)
    }
}

impl FromSql for Author {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        let word = value.as_str()?;
        let mut all = [Self::Agent, Self::Background, Self::Person, Self::Undo].into_iter();
        all.find(|it| it.word() == word)
            .ok_or(FromSqlError::InvalidType)
    }
}

/// How one path differs between two states of the folder. Either state may be the earlier one.
#[derive(Clone)]
pub struct Change {
    /// From the folder.
    pub path: PathBuf,
    /// What is there in the state that the change starts from. `None` if the path does not exist there.
    pub before: Option<Entry>,
    /// What is there in the state that the change leads to. `None` if the path does not exist there.
    pub after: Option<Entry>,
}

impl Change {
    /// The outermost `.git` folder that it is, or lies in.
    pub fn repository(&self) -> Option<&Path> {
        let is_folder = [&self.before, &self.after]
            .into_iter()
            .flatten()
            .any(Entry::is_folder);
        let nearest_folder = if is_folder {
            self.path.as_path()
        } else {
            self.path.parent()?
        };
        nearest_folder
            .ancestors()
            .filter(|folder| folder.ends_with(GIT))
            .last()
    }
}

/// A path of the work that differs from a point: no cache, no dependency, and nothing of git's.
pub struct FileChange {
    /// From the folder.
    pub path: PathBuf,
    /// What the point has there.
    pub before: Option<Entry>,
    /// No agent was at work during any of its changes.
    pub is_persons: bool,
}

/// What a path was over a run of points.
struct Version {
    /// The first point that has it.
    since: i64,
    /// The first point that no longer has it. `None` if it is still there.
    until: Option<i64>,
    entry: Entry,
}

/// A folder's points and its present state, read into memory so that any two can be compared.
pub struct History {
    /// Newest first.
    pub points: Vec<Point>,
    /// Stands for the folder as it is now, where the id of a point would.
    pub present: i64,
    /// The folder that the points are of, with its links resolved.
    pub root: PathBuf,
    /// The versions that are not in every point, and those that are left out, oldest first for each path.
    versions: BTreeMap<PathBuf, Vec<Version>>,
}

impl History {
    /// Reads the points in `db`, whose entries must be up to date as of the id `present`.
    pub(crate) fn read(db: &Connection, root: &Path, present: i64) -> Result<Self> {
        let mut query = db.prepare("SELECT * FROM points ORDER BY id DESC")?;
        let points = query.query_map([], |row| {
            Ok(Point {
                id: row.get("id")?,
                at_ms: row.get::<_, i64>("at_ms")? as u64,
                author: row.get("author")?,
                call: row.get("call")?,
                is_incomplete: row.get("is_incomplete")?,
            })
        })?;
        let mut query = db.prepare(
            "SELECT * FROM entries
             WHERE since > (SELECT min(id) FROM points) OR until IS NOT NULL OR left_out IS NOT NULL
             ORDER BY folder, name, since",
        )?;
        let mut rows = query.query([])?;
        let mut versions = BTreeMap::<_, Vec<_>>::new();
        while let Some(row) = rows.next()? {
            let folder = path(row.get_ref("folder")?.as_blob()?);
            let file = folder.join(path(row.get_ref("name")?.as_blob()?));
            versions.entry(file).or_default().push(Version {
                since: row.get("since")?,
                until: row.get("until")?,
                entry: Entry::from_row(row)?,
            });
        }
        Ok(Self {
            points: points.collect::<Result<_, _>>()?,
            versions,
            present,
            root: root.into(),
        })
    }

    /// The point with this id. `None` if there never was one, or it is no longer kept.
    pub fn point(&self, id: i64) -> Option<&Point> {
        let found = self.points.binary_search_by(|point| id.cmp(&point.id));
        found.ok().map(|index| &self.points[index])
    }

    /// The paths of which a point has only the name, each with the reason. They are relative to `root`.
    pub fn left_out(&self, point: i64) -> BTreeMap<&Path, LeftOut> {
        let all = self.versions.iter();
        all.filter_map(|(path, versions)| Some((&**path, entry_at(versions, point)?.left_out?)))
            .collect()
    }

    /// What a point has at a path. Only for a path that has changed, or is left out.
    pub(crate) fn entry(&self, path: &Path, point: i64) -> Option<&Entry> {
        entry_at(self.versions.get(path)?, point)
    }

    /// What differs between two points, in the order of the paths, so a folder comes before what is in it.
    pub fn changes(&self, from: i64, to: i64) -> Vec<Change> {
        let mut changes = Vec::new();
        for (path, versions) in &self.versions {
            let before = entry_at(versions, from);
            let after = entry_at(versions, to);
            if !are_same(before, after) {
                changes.push(Change {
                    path: path.clone(),
                    before: before.cloned(),
                    after: after.cloned(),
                });
            }
        }
        changes
    }

    /// How the work differs now from a point. Other worktrees inside the folder are no part of it.
    pub fn work_since(&self, point: i64) -> Vec<FileChange> {
        let is_agents = |author| matches!(author, Author::Agent | Author::Background);
        // With no points around calls, every change would pass for the person's.
        let mut later = self.points.iter().take_while(|it| it.id >= point);
        let knows_authors = later.any(|it| is_agents(it.author));
        let is_of_no_value = |entry: &Entry| entry.left_out.is_some_and(|it| !it.is_valuable());
        let mut work = Vec::new();
        for change in self.changes(point, self.present) {
            let path = &change.path;
            let is_a_by_product = [&change.before, &change.after]
                .into_iter()
                .flatten()
                .all(is_of_no_value);
            if path.iter().any(|name| name == GIT)
                || is_a_cache(path)
                || is_a_by_product
                || path
                    .ancestors()
                    .any(|it| it.parent().is_some() && is_linked_worktree(&self.root.join(it)))
            {
                continue;
            }
            let edges = self.versions[path]
                .iter()
                .flat_map(|it| [Some(it.since), it.until]);
            let mut authors = edges
                .flatten()
                .filter(|edge| *edge > point)
                .map(|edge| self.point(edge - 1));
            let is_persons =
                knows_authors && authors.all(|it| it.is_some_and(|it| !is_agents(it.author)));
            work.push(FileChange {
                is_persons,
                path: change.path,
                before: change.before,
            });
        }
        work
    }

    /// Who but the agent has a share in how a path now differs from a point, if anybody has.
    pub(crate) fn other_author(&self, path: &Path, point: i64) -> Option<Author> {
        let versions = self.versions.get(path)?;
        // The points at which a version begins or ends.
        let edges = versions.iter().flat_map(|it| [Some(it.since), it.until]);
        let mut their_versions = Vec::new();
        let mut other = None;
        for edge in edges.flatten().filter(|edge| *edge > point) {
            let before = entry_at(versions, edge - 1);
            let after = entry_at(versions, edge);
            let author = self.point(edge - 1).map(|point| point.author);
            if let Some(author @ (Author::Person | Author::Background)) = author
                && !are_same(before, after)
            {
                their_versions.push((author, after));
            }
            if are_same(entry_at(versions, point), after) {
                // It is as it was at the point, so no earlier change has a share in it.
                other = None;
                continue;
            }
            // An undo can take their version away, and bring it back.
            let theirs = their_versions
                .iter()
                .rfind(|(_, entry)| are_same(*entry, after));
            if let Some((author, _)) = theirs {
                other = Some(*author);
            }
        }
        other
    }
}

/// What a path was at a point, given its versions in order. `None` if it did not exist.
fn entry_at(versions: &[Version], point: i64) -> Option<&Entry> {
    let begun = versions.partition_point(|it| it.since <= point);
    let latest = versions[..begun].last()?;
    latest
        .until
        .is_none_or(|until| point < until)
        .then_some(&latest.entry)
}
