//! Undoes a loop's changes to files, from its record.

use anyhow::{Context, Result};
use undo::Points;

use crate::record::Record;
use crate::work::Kind;

/// What taking a loop's changes back would do.
#[derive(Default)]
pub struct TakingBack {
    /// Each file that goes back, with what the loop did to it.
    pub files: Vec<(String, Kind)>,
    /// Each file that stays as it is, with the reason.
    pub kept: Vec<(String, String)>,
}

impl Record {
    /// A file goes back only if it is as the loop left it.
    pub fn plan_taking_back(&self) -> Result<TakingBack> {
        let mut plan = TakingBack::default();
        for (path, change) in self.state.sealed.iter().flat_map(|it| it.own()) {
            let present = self.present(path)?;
            if change.versions().any(|it| it.digest.is_none()) {
                plan.kept
                    .push((path.clone(), "it is too large for the record".into()));
            } else if change.is_shared && present != change.before {
                plan.kept.push((
                    path.clone(),
                    "you changed it too, while the loop rested".into(),
                ));
            } else if present == change.after {
                plan.files.push((path.clone(), change.kind()));
            } else if present != change.before {
                plan.kept
                    .push((path.clone(), "it has changed since the loop left it".into()));
            }
        }
        Ok(plan)
    }

    /// Returns the restore point that undoes this, and the files that stay as they are.
    pub fn take_back(&self) -> Result<(i64, Vec<(String, String)>)> {
        let folder = &self.state.folder;
        let account = self
            .state
            .sealed
            .as_ref()
            .context("its record is incomplete")?;
        let mut points = Points::open(&self.shelf(), folder)?;
        let point = points.begin_undo("loop-pack undo --loop")?;
        let TakingBack { files, mut kept } = self.plan_taking_back()?;
        let (added, others): (Vec<_>, Vec<_>) = files
            .into_iter()
            .partition(|(_, kind)| *kind == Kind::Added);
        let mut put_back = |files: Vec<(String, Kind)>| {
            for (path, _) in files {
                if let Err(error) = self
                    .copies
                    .put(folder, &path, &account.changes[&path].before)
                {
                    kept.push((path, format!("{error:#}")));
                }
            }
        };
        put_back(added);
        for new in account.new_folders.iter().rev() {
            // One that has anything else in it stays.
            let _ = undo::remove_empty_folder(folder, new.as_ref());
        }
        put_back(others);
        points.restore(&undo::Plan::default())?;
        Ok((point, kept))
    }
}
