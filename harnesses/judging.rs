//! The guard's verdicts, for a command of the pack's own.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use host_shim::{Home, Pack, types};
use installer::TrialHome;
use installer::builds::Builds;
use installer::judge::{Judge, Role};
use sys::files;

/// The guard's rules that are about a file, and not about how a command is spelt.
const RULES_OF_FILES: [&str; 3] = ["secret-commit", "protected-path", "self-protection"];
const PATHS_AT_ONCE: usize = 200;

/// Whether the pack is installed in the home.
pub fn has_own_guard(home: &Home) -> Result<bool> {
    Ok(!Builds::of(home).all()?.is_empty())
}

/// With the home's guard, or this program's if the pack is not installed there.
pub fn with_judge<T>(
    home: &Home,
    folder: PathBuf,
    work: impl FnOnce(&mut Judge) -> Result<T>,
) -> Result<T> {
    let harness = crate::of(home)?.identity();
    if has_own_guard(home)? {
        return work(&mut Judge::open(Pack::running(home)?, harness, folder)?);
    }
    let trial = TrialHome::prepare(home, harness)?;
    let config = files::read_text(&home.config_file())?;
    work(&mut trial.judge(&config.unwrap_or_default(), folder)?)
}

/// Those of a worktree's paths that the guard would not let the agent commit, or change.
pub fn forbidden_files(
    home: &Home,
    tree: &Path,
    role: types::Role,
    paths: &[PathBuf],
) -> Result<Vec<PathBuf>> {
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    let role = match role {
        types::Role::Root => Role::Root,
        types::Role::Lane => Role::Lane,
    };
    with_judge(home, tree.into(), |judge| {
        let mut found = Vec::new();
        for some in paths.chunks(PATHS_AT_ONCE) {
            find_forbidden(judge, role, some, &mut found)?;
        }
        Ok(found)
    })
}

/// By halves, since nearly all are allowed.
fn find_forbidden(
    judge: &mut Judge,
    role: Role,
    paths: &[PathBuf],
    found: &mut Vec<PathBuf>,
) -> Result<()> {
    let words: Vec<String> = paths
        .iter()
        .map(|path| format!("./{}", path.display()))
        .collect();
    let words = shlex::try_join(words.iter().map(String::as_str))?;
    let verdict = judge.judge(&format!("git add -- {words}; touch -- {words}"), role);
    if verdict.is_unavailable() {
        bail!(
            "the guard cannot say what may be committed; `loop-pack doctor` in the worktree says why"
        );
    }
    match paths {
        _ if !verdict
            .rule
            .is_some_and(|rule| RULES_OF_FILES.contains(&&*rule)) =>
        {
            Ok(())
        }
        [one] => {
            found.push(one.clone());
            Ok(())
        }
        _ => {
            let (first, second) = paths.split_at(paths.len() / 2);
            find_forbidden(judge, role, first, found)?;
            find_forbidden(judge, role, second, found)
        }
    }
}
