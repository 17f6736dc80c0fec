//! What changed on the repository's remotes while the loop ran, from the audit.

use std::collections::BTreeMap;

use anyhow::Result;
use audit::{Change, Cover, Grants, Snapshot};
use sys::git::Repository;

use crate::record::Record;

impl Record {
    /// `loop-pack audit` gets the same baseline, unless it has an earlier one.
    pub(crate) fn read_remotes(&mut self) -> Result<()> {
        let Some(repository) = Repository::around(&self.state.folder)? else {
            return Ok(());
        };
        let snapshot = Snapshot::first(&repository)?;
        if Snapshot::baseline(&self.home, &repository).is_ok_and(|it| it.is_none()) {
            snapshot.store_as_baseline(&self.home, &repository)?;
        }
        self.state.remotes_at_start = Some(snapshot);
        Ok(())
    }

    pub(crate) fn compare_remotes(&mut self) -> Result<()> {
        let (Some(before), Some(repository)) = (
            &self.state.remotes_at_start,
            Repository::around(&self.state.folder)?,
        ) else {
            return Ok(());
        };
        let now = before.retake(&repository)?;
        let pushes = audit::logged_since(&self.home, &repository, before.taken)?;
        let changes = audit::compare(
            &repository,
            before,
            &now,
            &pushes,
            &Grants::read(&self.home)?,
        )?;
        let mut by_ref = BTreeMap::<_, Vec<&Change>>::new();
        for change in changes
            .iter()
            .filter(|it| !matches!(it.cover, Some(Cover::Forge | Cover::Fetch)))
        {
            by_ref
                .entry((&change.place, &change.name))
                .or_default()
                .push(change);
        }
        self.state.remote_changes = by_ref.values().map(|changes| describe(changes)).collect();
        Ok(())
    }
}

/// One ref's changes in a line.
fn describe(changes: &[&Change]) -> String {
    let (commits, others): (Vec<&Change>, Vec<&Change>) =
        changes.iter().partition(|it| it.is_a_commit());
    let mut parts: Vec<String> = others.iter().map(|it| it.kind.into()).collect();
    match commits.len() {
        0 => {}
        1 => parts.push("1 commit".into()),
        count => parts.push(format!("{count} commits")),
    }
    let author = if changes.iter().any(|it| it.cover.is_none()) {
        "not by a push that the guard saw; see `loop-pack audit`"
    } else if changes.iter().any(|it| it.cover == Some(Cover::Push)) {
        "pushed by the agent"
    } else {
        "under a grant of yours"
    };
    let Change { place, name, .. } = changes[0];
    format!(
        "{place} {}: {}, {author}",
        name.trim_start_matches("refs/heads/"),
        parts.join(", ")
    )
}
