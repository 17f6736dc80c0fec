//! The files that git tracks, which a point always stores.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::OnceLock;

use crate::entry::{GIT, bytes};

/// Those below one folder. git is asked only if they are needed.
pub struct Tracked {
    folder: PathBuf,
    /// From that folder, in the order of their bytes.
    paths: OnceLock<Vec<Vec<u8>>>,
}

impl Tracked {
    pub fn below(folder: &Path) -> Self {
        Self {
            folder: folder.into(),
            paths: OnceLock::new(),
        }
    }

    /// Whether it is a tracked file, or a folder that contains one.
    pub fn covers(&self, path: &Path) -> bool {
        let Ok(inside) = path.strip_prefix(&self.folder) else {
            return false;
        };
        let paths = self.paths.get_or_init(|| self.ask_git());
        let file = bytes(inside).to_vec();
        let folder = [&file[..], b"/"].concat();
        let first_inside = paths.get(paths.partition_point(|path| *path < folder));
        paths.binary_search(&file).is_ok()
            || first_inside.is_some_and(|path| path.starts_with(&folder))
    }

    /// With no git, or no repository, nothing is tracked.
    fn ask_git(&self) -> Vec<Vec<u8>> {
        if !self.folder.ancestors().any(|it| it.join(GIT).exists()) {
            return Vec::new();
        }
        let mut git = sys::git::without_hooks(&self.folder);
        let listing = git.args(["ls-files", "-z"]).stderr(Stdio::null()).output();
        let listing = listing.map(|output| output.stdout).unwrap_or_default();
        let paths = listing.split(|byte| *byte == 0);
        paths.filter(|it| !it.is_empty()).map(Vec::from).collect()
    }
}
