//! A worktree's submodules have repositories of their own, which go when it does.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::{git, git_in, paths_of};

/// At any depth.
pub fn checked_out(tree: &Path) -> Result<Vec<PathBuf>> {
    if !tree.join(".gitmodules").exists() {
        return Ok(Vec::new());
    }
    let mut found = Vec::new();
    for line in paths_of(&mut git(tree, &["ls-files", "-z", "--stage"]))? {
        let line = line.to_string_lossy();
        if let Some((_, path)) = line
            .strip_prefix("160000 ")
            .and_then(|it| it.split_once('\t'))
            && tree.join(path).join(".git").exists()
        {
            found.push(tree.join(path));
            found.extend(checked_out(&tree.join(path))?);
        }
    }
    Ok(found)
}

/// Fails if one has anything that exists nowhere else.
pub fn check_clean(name: &str, tree: &Path) -> Result<()> {
    let all = checked_out(tree)?;
    all.iter()
        .try_for_each(|submodule| check_has_nothing_of_its_own(name, submodule))
}

pub fn check_has_nothing_of_its_own(name: &str, repository: &Path) -> Result<()> {
    let place = repository.display();
    ensure!(
        git_in(repository, &["status", "--porcelain"])?.is_empty(),
        "{name} has changes in its submodule {place}, which a branch cannot hold: commit and push them there, or discard them"
    );
    let unpushed = ["rev-list", "-1", "--all", "--not", "--remotes", "--tags"];
    ensure!(
        git_in(repository, &unpushed)?.is_empty(),
        "{name} has commits in its submodule {place} that no remote has, and they would go with the worktree: push them, or discard them"
    );
    Ok(())
}
