//! Lists a tree without reading its files. A stamp tells whether anything may have changed.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Result, anyhow, ensure};
use rayon::prelude::*;
use seams::undo::Limits;
use walkdir::WalkDir;

use crate::coverage;
use crate::coverage::Ignores;
use crate::entry::{GIT, UNFINISHED, bytes};
use crate::left_out::LeftOut;
use crate::tracked::Tracked;

/// The stamp of what changed so recently that it could change again within one tick of the clock.
pub const UNSETTLED: i64 = 0;
/// A file's times come from a clock that can be this far behind.
pub const CLOCK_TICK_MS: i64 = 10;

pub struct Found {
    pub name: OsString,
    pub mode: u32,
    pub bytes: u64,
    pub left_out: Option<LeftOut>,
    stamp: i64,
    fingerprint: i64,
    is_folder: bool,
}

pub struct Listing {
    /// From the root.
    pub path: PathBuf,
    pub found: Vec<Found>,
    /// For a folder of git's objects, which change only by coming and going.
    sealed: Option<Summary>,
    pub is_history: bool,
}

#[derive(Clone, Copy)]
pub struct Summary {
    pub stamp: i64,
    pub bytes: u64,
}

impl Found {
    pub fn stamp(&self) -> i64 {
        match self.left_out {
            Some(reason) => hash((&self.name, self.mode, reason, self.fingerprint())),
            None => self.stamp,
        }
    }

    /// Zero for what may change without making a point.
    pub fn fingerprint(&self) -> i64 {
        let is_followed = match self.left_out {
            Some(reason) => reason.is_valuable() && !reason.is_history(),
            None => !self.is_folder,
        };
        if is_followed { self.fingerprint } else { 0 }
    }

    pub fn stored_bytes(&self) -> u64 {
        if self.left_out.is_some() {
            0
        } else {
            self.bytes
        }
    }
}

impl Listing {
    pub fn summary(&self) -> Summary {
        self.sealed.unwrap_or_else(|| {
            let mut stamps = self.found.iter().map(Found::stamp);
            let sum = stamps.try_fold(1_i64, |sum, stamp| {
                (stamp != UNSETTLED).then(|| sum.wrapping_add(stamp))
            });
            Summary {
                stamp: sum.unwrap_or(UNSETTLED),
                bytes: self.found.iter().map(Found::stored_bytes).sum(),
            }
        })
    }
}

/// Unlike a stamp it is the same in every build, and after a move.
pub fn fingerprint(file: &Metadata) -> i64 {
    let modified_ns = file
        .mtime()
        .wrapping_mul(1_000_000_000)
        .wrapping_add(file.mtime_nsec());
    let identity = file.len().rotate_left(21) ^ file.ino().rotate_left(42);
    (modified_ns ^ identity as i64) | 1
}

/// Any change to a file, or to a folder's list, moves its `ctime`, which no program can set.
pub fn has_changed_since(path: &Path, at_ms: i64, most_files: usize) -> bool {
    let walk = WalkDir::new(path)
        .follow_root_links(false)
        .same_file_system(true);
    let heeded = walk
        .into_iter()
        .filter_entry(|it| !coverage::is_a_cache(it.file_name().as_ref()));
    let mut found = heeded
        .flatten()
        .take(most_files)
        .flat_map(|it| it.path().symlink_metadata());
    found.any(|it| it.ctime() * 1000 + it.ctime_nsec() / 1_000_000 + CLOCK_TICK_MS >= at_ms)
}

fn hash(value: impl Hash) -> i64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish() as i64 | 1
}

/// `known` is how each folder stood at the last point. `spared` is never entered.
pub fn scan(
    root: &Path,
    spared: &Path,
    limits: Limits,
    known: &HashMap<PathBuf, Summary>,
) -> Result<Vec<Listing>> {
    let device = root.metadata()?.dev();
    let scanner = Scanner {
        root,
        spared,
        limits,
        known,
        device,
        started: SystemTime::now(),
    };
    let files_left = AtomicUsize::new(coverage::MOST_FILES);
    let ignores = Ignores::above(root);
    let zone = Zone {
        kind: Kind::Plain,
        files_left: &files_left,
        ignores: &ignores,
        tracked: &Tracked::below(root),
    };
    let listings = scanner.walk(PathBuf::new(), zone);
    ensure!(
        files_left.into_inner() > 0,
        "{} holds over {} files",
        root.display(),
        coverage::MOST_FILES
    );
    listings.map_err(|reason| anyhow!("{} is {}", root.display(), reason.reason()))
}

pub fn size_of_all(listings: &[Listing]) -> u64 {
    listings.iter().map(|listing| listing.summary().bytes).sum()
}

struct Scanner<'a> {
    root: &'a Path,
    spared: &'a Path,
    limits: Limits,
    known: &'a HashMap<PathBuf, Summary>,
    device: u64,
    started: SystemTime,
}

#[derive(Clone, Copy)]
struct Zone<'a> {
    kind: Kind,
    files_left: &'a AtomicUsize,
    ignores: &'a Ignores<'a>,
    tracked: &'a Tracked,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Plain,
    Ignored,
    /// Only what git tracks is stored, and the rest is left out for this reason.
    OnlyTracked(LeftOut),
    History,
}

impl Scanner<'_> {
    fn walk(&self, path: PathBuf, zone: Zone) -> Result<Vec<Listing>, LeftOut> {
        let folder = self.root.join(&path);
        let is_history = zone.kind == Kind::History;
        let mut found = self.list(&folder, zone)?;
        let has = |name: &str| found.iter().any(|entry| entry.name == name);
        let ignores = Ignores::of(&folder, Some(zone.ignores).filter(|_| !has(GIT)));
        let ignores = if has(GIT) || has(".gitignore") {
            &ignores
        } else {
            zone.ignores
        };
        let own = Tracked::below(&folder);
        let tracked = if has(GIT) { &own } else { zone.tracked };
        let zone = Zone {
            ignores,
            tracked,
            ..zone
        };
        for entry in found.iter_mut().filter(|it| it.left_out.is_none()) {
            let reason = match zone.kind {
                Kind::History => continue,
                Kind::OnlyTracked(reason) => reason,
                _ if entry.bytes > self.limits.file_bytes() => LeftOut::TooLarge,
                _ => continue,
            };
            let is_tracked = tracked.covers(&folder.join(&entry.name));
            entry.left_out = (!is_tracked).then_some(reason);
        }
        let folders: Vec<_> = found
            .iter_mut()
            .filter(|entry| entry.is_folder && entry.left_out.is_none())
            .collect();
        let enter = |entry: &mut Found| {
            let inside = self.enter(path.join(&entry.name), zone);
            inside
                .map_err(|reason| entry.left_out = Some(reason))
                .unwrap_or_default()
        };
        let mut listings: Vec<_> = folders.into_par_iter().flat_map_iter(enter).collect();
        listings.push(Listing {
            path,
            found,
            sealed: None,
            is_history,
        });
        Ok(listings)
    }

    fn enter(&self, path: PathBuf, zone: Zone) -> Result<Vec<Listing>, LeftOut> {
        let folder = self.root.join(&path);
        let name = path.file_name().unwrap_or_default();
        let within = |kind, most_files, most_bytes, reason| {
            let files_left = AtomicUsize::new(most_files);
            let listings = self.walk(
                path.clone(),
                Zone {
                    kind,
                    files_left: &files_left,
                    ..zone
                },
            );
            let is_too_large = files_left.into_inner() == 0
                || listings
                    .as_deref()
                    .is_ok_and(|all| size_of_all(all) > most_bytes);
            if is_too_large { Err(reason) } else { listings }
        };
        if path.ends_with(".git/lfs") {
            return Err(LeftOut::LargeFileStore);
        } else if zone.kind == Kind::History {
            let is_a_folder_of_objects = name.len() == 2
                && path
                    .parent()
                    .is_some_and(|parent| parent.ends_with(".git/objects"));
            return if is_a_folder_of_objects {
                self.objects(path, zone)
            } else {
                self.walk(path, zone)
            };
        } else if name == GIT {
            return within(
                Kind::History,
                coverage::MOST_FILES,
                self.limits.history_bytes(),
                LeftOut::TooLargeHistory,
            );
        } else if folder == self.spared {
            return Err(LeftOut::AgentsOwn);
        }
        if let Kind::OnlyTracked(_) = zone.kind {
            return self.walk(path, zone);
        }
        let is_ignored = zone.kind == Kind::Ignored || zone.ignores.covers(&folder, true);
        let whole = if coverage::is_regenerated(name, is_ignored) {
            Err(LeftOut::Regenerated)
        } else if is_ignored && zone.kind == Kind::Plain {
            within(
                Kind::Ignored,
                coverage::IGNORED_FOLDER_FILES,
                coverage::IGNORED_FOLDER_BYTES,
                LeftOut::TooLargeIgnored,
            )
        } else {
            self.walk(path.clone(), zone)
        };
        match whole {
            Err(reason @ (LeftOut::Regenerated | LeftOut::TooLargeIgnored))
                if zone.tracked.covers(&folder) =>
            {
                let kind = Kind::OnlyTracked(reason);
                within(kind, coverage::MOST_FILES, u64::MAX, reason)
            }
            whole => whole,
        }
    }

    fn objects(&self, path: PathBuf, zone: Zone) -> Result<Vec<Listing>, LeftOut> {
        let folder = self.root.join(&path);
        let stamp = self.stamp_of(
            &folder.symlink_metadata().map_err(|_| LeftOut::Unreadable)?,
            (),
        );
        let mut listing = Listing {
            sealed: None,
            found: Vec::new(),
            is_history: true,
            path,
        };
        let known = self
            .known
            .get(&listing.path)
            .filter(|known| known.stamp == stamp && stamp != UNSETTLED);
        if known.is_none() {
            listing.found = self.list(&folder, zone)?;
        }
        listing.sealed = Some(known.copied().unwrap_or(Summary {
            stamp,
            ..listing.summary()
        }));
        Ok(vec![listing])
    }

    fn list(&self, folder: &Path, zone: Zone) -> Result<Vec<Found>, LeftOut> {
        let mut found = Vec::new();
        let mut seen = 0;
        let most = zone.files_left.load(Relaxed);
        let is_git = folder.ends_with(GIT);
        for entry in fs::read_dir(folder)
            .map_err(|_| LeftOut::Unreadable)?
            .take(most)
        {
            let entry = entry.map_err(|_| LeftOut::Unreadable)?;
            let name = entry.file_name();
            seen += 1;
            let is_fleeting =
                zone.kind == Kind::History && coverage::is_fleeting_in_git(&name, is_git);
            if is_fleeting || bytes(&name).starts_with(UNFINISHED.as_bytes()) {
                continue;
            } else if coverage::marks_a_cache(&name)
                && folder != self.root
                && zone.kind != Kind::History
                && !zone.tracked.covers(folder)
            {
                return Err(LeftOut::Regenerated);
            }
            match entry.metadata() {
                Ok(metadata) => found.push(self.describe(name, &metadata)),
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => {}
                Err(_) => return Err(LeftOut::Unreadable),
            }
        }
        let _ = zone
            .files_left
            .fetch_update(Relaxed, Relaxed, |left| Some(left.saturating_sub(seen)));
        Ok(found)
    }

    fn describe(&self, name: OsString, metadata: &Metadata) -> Found {
        let mode = metadata.mode();
        let is_folder = metadata.is_dir();
        Found {
            // A folder's own times say only what its listing says.
            stamp: if is_folder {
                hash((&name, mode))
            } else {
                self.stamp_of(metadata, &name)
            },
            bytes: if is_folder { 0 } else { metadata.len() },
            left_out: match is_folder {
                true => (metadata.dev() != self.device).then_some(LeftOut::Mounted),
                false => {
                    (!metadata.is_file() && !metadata.is_symlink()).then_some(LeftOut::NotAFile)
                }
            },
            fingerprint: fingerprint(metadata),
            name,
            mode,
            is_folder,
        }
    }

    fn stamp_of(&self, file: &Metadata, name: impl Hash) -> i64 {
        let changed =
            UNIX_EPOCH + Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32);
        let tick = Duration::from_millis(if file.ctime_nsec() == 0 { 2_000 } else { 20 });
        match changed + tick > self.started {
            true => UNSETTLED,
            false => hash((
                name,
                [file.mode().into(), file.len(), file.ino()],
                [
                    file.mtime(),
                    file.mtime_nsec(),
                    file.ctime(),
                    file.ctime_nsec(),
                ],
            )),
        }
    }
}
