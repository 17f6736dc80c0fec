//! What a point stores, and what it leaves out.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::entry::{GIT, bytes};

pub const MOST_FILES: usize = 500_000;
pub const IGNORED_FOLDER_FILES: usize = 10_000;
pub const IGNORED_FOLDER_BYTES: u64 = 256 << 20;

/// Their tools notice when they are stale, so a difference in one is no difference.
const CACHES: &str = "__pycache__ .mypy_cache .pytest_cache .ruff_cache";
const ALWAYS_REGENERATED: &str = "node_modules site-packages .venv .tox .nox .next .nuxt .svelte-kit .turbo \
    .parcel-cache .gradle .dart_tool .pnpm-store .stack-work .zig-cache DerivedData";
/// Some projects keep source under these names, so they count only when git ignores them.
const OFTEN_REGENERATED: &str =
    "build _build dist target obj vendor deps venv coverage .cache .terraform Pods";
const MARKS_OF_A_CACHE: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

/// Whether a folder is too much of the machine to be anybody's project.
pub fn is_too_wide(folder: &Path) -> bool {
    let contains_homes = |parent: &Path| ["/home", "/Users"].map(Path::new).contains(&parent);
    sys::paths::contains_user_home(folder)
        || folder.parent().is_none_or(contains_homes)
        || [
            "/home",
            "/Users",
            "/root",
            "/tmp",
            "/var/tmp",
            "/private/tmp",
        ]
        .map(Path::new)
        .contains(&folder)
}

fn is_listed(list: &str, name: &OsStr) -> bool {
    list.split_ascii_whitespace().any(|known| name == known)
}

pub fn is_regenerated(name: &OsStr, is_ignored: bool) -> bool {
    is_listed(CACHES, name)
        || is_listed(ALWAYS_REGENERATED, name)
        || is_ignored && is_listed(OFTEN_REGENERATED, name)
}

pub fn is_a_cache(path: &Path) -> bool {
    path.iter().any(|name| is_listed(CACHES, name))
}

pub fn is_linked_worktree(folder: &Path) -> bool {
    let link = std::fs::read_to_string(folder.join(GIT)).unwrap_or_default();
    let parent = Path::new(link.trim_end()).parent();
    parent.is_some_and(|it| it.ends_with("worktrees"))
}

/// Whether a folder in which git tracks nothing contains only dependencies or build output.
pub fn is_generated(folder: &Path, is_ignored: bool) -> bool {
    let is_marked = || {
        MARKS_OF_A_CACHE
            .iter()
            .any(|mark| folder.join(mark).exists())
    };
    is_regenerated(folder.file_name().unwrap_or_default(), is_ignored) || is_marked()
}

pub fn marks_a_cache(name: &OsStr) -> bool {
    MARKS_OF_A_CACHE.iter().any(|mark| name == *mark)
}

/// What git makes again, or rewrites even when it only reads. `is_top` is for the `.git` folder itself.
pub fn is_fleeting_in_git(name: &OsStr, is_top: bool) -> bool {
    let starts = |start: &str| bytes(name).starts_with(start.as_bytes());
    bytes(name).ends_with(b".lock")
        || ["tmp_obj_", "tmp_pack_", "tmp_idx_"]
            .into_iter()
            .any(starts)
        || is_top
            && ["index", "sharedindex", "FETCH_HEAD", "fsmonitor", "gc."]
                .into_iter()
                .any(starts)
}

/// One folder's ignore files, which are read only if they are needed, and those of the folders above.
pub struct Ignores<'a> {
    folders: Vec<PathBuf>,
    matchers: OnceLock<Vec<Gitignore>>,
    outer: Option<&'a Self>,
}

impl<'a> Ignores<'a> {
    pub fn of(folder: &Path, outer: Option<&'a Self>) -> Self {
        Self {
            folders: vec![folder.into()],
            matchers: OnceLock::new(),
            outer,
        }
    }

    /// Those of the repository that a folder lies in, if it lies in one.
    pub fn above(root: &Path) -> Self {
        let above = || {
            root.ancestors()
                .skip(1)
                .take_while(|folder| !is_too_wide(folder))
        };
        let depth = above()
            .position(|folder| folder.join(GIT).exists())
            .map_or(0, |top| top + 1);
        Self {
            folders: above().take(depth).map(Into::into).collect(),
            matchers: OnceLock::new(),
            outer: None,
        }
    }

    pub fn covers(&self, path: &Path, is_folder: bool) -> bool {
        let read = |folder: &PathBuf| {
            let mut builder = GitignoreBuilder::new(folder);
            // Either may be missing, and git skips a bad line too.
            for file in [".git/info/exclude", ".gitignore"]
                .map(|name| folder.join(name))
                .iter()
                .filter(|file| file.is_file())
            {
                builder.add(file);
            }
            builder.build().ok()
        };
        let matchers = self
            .matchers
            .get_or_init(|| self.folders.iter().filter_map(read).collect());
        match matchers
            .iter()
            .map(|matcher| matcher.matched(path, is_folder))
            .find(|found| !found.is_none())
        {
            Some(found) => found.is_ignore(),
            None => self
                .outer
                .is_some_and(|outer| outer.covers(path, is_folder)),
        }
    }
}
