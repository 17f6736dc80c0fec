//! A folder's every byte and mode, to compare.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// For each path, its mode in octal and then its content or its link's target.
pub type Tree = BTreeMap<PathBuf, String>;

/// Without what is in any `.git` below the root.
pub fn tree(root: &Path) -> Tree {
    let mut tree = Tree::new();
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder)
            .expect("a folder")
            .map(|entry| entry.expect("an entry").path())
        {
            let metadata = path.symlink_metadata().expect("its metadata");
            let content = match fs::read_link(&path) {
                Ok(target) => target.display().to_string(),
                Err(_) if metadata.is_file() => {
                    fs::read(&path).expect("a file").escape_ascii().to_string()
                }
                Err(_) => String::new(),
            };
            if !path.ends_with(".git") {
                tree.insert(
                    path.strip_prefix(root).expect("a path below").into(),
                    format!("{:o} {content}", metadata.mode()),
                );
                folders.extend(metadata.is_dir().then_some(path));
            }
        }
    }
    tree
}
