//! Which of the files that a call would destroy no point stores.

use std::path::{Path, PathBuf};

use anyhow::Result;
use rusqlite::Connection;
use seams::undo::{How, Loss};

use crate::coverage::is_generated;
use crate::entry::path;
use crate::left_out::LeftOut;

/// Of one glob's matches.
const MOST_MATCHES: usize = 100_000;

/// The paths of a loss that exist in the folder, from it.
fn paths_of<'a>(loss: &Loss, root: &'a Path) -> impl Iterator<Item = PathBuf> + use<'a> {
    let options = glob::MatchOptions {
        require_literal_leading_dot: true,
        ..Default::default()
    };
    let found = glob::glob_with(&loss.glob, options).into_iter().flatten();
    let how = loss.how;
    found.take(MOST_MATCHES).flatten().filter_map(move |found| {
        let real = match how {
            // Removing a link leaves its target alone.
            How::Removed => found
                .parent()?
                .canonicalize()
                .ok()?
                .join(found.file_name()?),
            _ => found.canonicalize().ok().filter(|real| real.is_file())?,
        };
        Some(real.strip_prefix(root).ok()?.into())
    })
}

pub fn unrecoverable(db: &Connection, root: &Path, losses: &[Loss]) -> Result<Vec<String>> {
    let mut query = db.prepare(
        "SELECT folder, name, left_out FROM entries WHERE left_out IS NOT NULL AND until IS NULL",
    )?;
    let rows = query.query_map([], |row| {
        let folder = path(row.get_ref(0)?.as_blob()?);
        Ok((folder.join(path(row.get_ref(1)?.as_blob()?)), row.get(2)?))
    })?;
    let mut left_out = rows.collect::<Result<Vec<(PathBuf, LeftOut)>, _>>()?;
    left_out.retain(|(_, reason)| reason.is_valuable());
    if left_out.is_empty() {
        return Ok(Vec::new());
    }
    let mut unrecoverable = Vec::new();
    for loss in losses {
        let lost = paths_of(loss, root).find_map(|target| {
            left_out.iter().find_map(|(path, reason)| {
                // An edit inside a folder that is left out could never be made otherwise.
                let is_inside =
                    target.starts_with(path) && loss.how != How::Edited && !reason.is_history();
                let lost = if is_inside { &target } else { path };
                let named = || format!("{} ({})", lost.display(), reason.reason());
                (is_inside || path.starts_with(&target)).then(named)
            })
        });
        unrecoverable.extend(lost);
    }
    Ok(unrecoverable)
}

/// For a folder with no point: what would be removed, apart from dependencies and build output.
pub fn existing_removals(root: &Path, losses: &[Loss]) -> Vec<String> {
    let is_work = |target: &PathBuf| {
        let mut folders = target.ancestors().filter(|it| it.parent().is_some());
        !folders.any(|folder| is_generated(&root.join(folder), true))
    };
    let removals = losses.iter().filter(|loss| loss.how == How::Removed);
    let lost = removals.filter_map(|loss| paths_of(loss, root).find(is_work));
    lost.map(|path| path.display().to_string()).collect()
}
