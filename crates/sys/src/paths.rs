//! Paths as the kernel would follow them.

use std::path::{Component, Path, PathBuf};

/// Resolves the links in as much of an absolute path as exists. It follows a dangling link too,
/// because a write through one creates its target.
pub fn resolve_links(path: &Path) -> PathBuf {
    fn walk(mut resolved: PathBuf, path: &Path, links_left: &mut u8) -> PathBuf {
        for part in path.components() {
            if part == Component::ParentDir {
                resolved.pop();
                continue;
            }
            resolved.push(part);
            if let (Ok(target), 1..) = (resolved.read_link(), *links_left) {
                *links_left -= 1;
                resolved.pop();
                resolved = walk(resolved, &target, links_left);
            }
        }
        resolved
    }
    walk(PathBuf::new(), path, &mut 40).components().collect()
}

/// Reads a leading `~` as the user's folder.
pub fn expand_tilde(path: PathBuf) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(user)) => user.join(rest),
        _ => path,
    }
}

/// The running program. macOS names it by the link that it was started through.
pub fn own_program() -> std::io::Result<PathBuf> {
    std::env::current_exe()?.canonicalize()
}

/// Whether a real path is the person's home folder, or lies above it.
pub fn contains_user_home(folder: &Path) -> bool {
    let user = std::env::home_dir().and_then(|user| user.canonicalize().ok());
    user.is_some_and(|user| user.starts_with(folder))
}
