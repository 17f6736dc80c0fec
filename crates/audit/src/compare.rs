//! Turns two snapshots into changes, and finds what covers each.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Context, Result};
use serde::Serialize;
use sys::git::{Repository, words};

use crate::pushes::Push;
use crate::snapshot::{Refs, Remote};
use crate::{Grants, Snapshot};

/// Refs that the forge moves by itself.
const FORGE_REFS: [&str; 3] = ["refs/pull/", "refs/merge-requests/", "refs/pipelines/"];

/// One difference between two snapshots: a ref or a release that differs, or a commit that a branch gained.
#[derive(Default, Serialize)]
pub struct Change {
    /// A remote's name, `(local)` or `(github)`.
    pub place: String,
    /// The ref's full name, or `releases/<tag>` for a release, or `remotes/<name>` for a new remote.
    #[serde(rename = "ref")]
    pub name: String,
    /// `created`, `deleted`, `changed`, `rewritten` or `commit`.
    pub kind: &'static str,
    /// The object id that the ref had. `None` if it was created, and for a commit or a release.
    pub old: Option<String>,
    /// The object id that the ref has now, or the commit's id. `None` if it was deleted, and for a release or a remote.
    pub new: Option<String>,
    /// A commit's author and subject.
    pub summary: Option<String>,
    /// What accounts for the change. `None` if nothing does, which fails the audit.
    pub cover: Option<Cover>,
}

/// What accounts for a change, so that the audit accepts it.
#[derive(Serialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Cover {
    /// A push that the guard saw the root make.
    Push,
    /// One of the user's grants in config.toml.
    Grant,
    /// The forge, such as GitHub, which moves the refs of pull requests and pipelines itself.
    Forge,
    /// A local tag that only caught up with a remote.
    Fetch,
}

/// Lists what changed between two snapshots, each with its cover. It fetches the commits that it lacks.
pub fn compare(
    repository: &Repository,
    before: &Snapshot,
    now: &Snapshot,
    pushes: &[Push],
    grants: &Grants,
) -> Result<Vec<Change>> {
    let mut changes = Vec::new();
    for remote in &now.remotes {
        let Some(earlier) = before.remote_at(&remote.url) else {
            // With no baseline, nothing can be said of its refs.
            let name = format!("remotes/{}", remote.name);
            changes.push(Change::new(&remote.name, &name, "created"));
            continue;
        };
        for change in differences(&remote.name, &earlier.refs, &remote.refs) {
            let is_for_ref = |push: &&Push| {
                // The journal has no secrets, and a URL can.
                let is_named = |name: &String| {
                    sys::secrets::masked(name) == sys::secrets::masked(&push.remote)
                };
                push.name == change.name && [&remote.name, &remote.url].into_iter().any(is_named)
            };
            let moved = MovedRef {
                repository,
                earlier,
                grants,
                pushes: pushes.iter().filter(is_for_ref).collect(),
            };
            changes.extend(moved.explain(change)?);
        }
    }
    for mut change in differences("(local)", &before.tags, &now.tags) {
        let is_there = |remote: &Remote| remote.refs.get(&change.name) == change.new.as_ref();
        // If the remote's tag is new too, that is a change of its own.
        change.cover =
            (change.new.is_some() && now.remotes.iter().any(is_there)).then_some(Cover::Fetch);
        changes.push(change);
    }
    if let (Some(earlier), Some(releases)) = (&before.releases, &now.releases) {
        for mut change in differences("(github)", earlier, releases) {
            change.old = None;
            change.new = None;
            changes.push(change);
        }
    }
    for change in changes.iter_mut().filter(|it| grants.cover_ref(&it.name)) {
        change.cover.get_or_insert(Cover::Grant);
    }
    Ok(changes)
}

impl Change {
    /// Whether it is a commit that a branch gained, and not a move of the ref itself.
    pub fn is_a_commit(&self) -> bool {
        self.kind == "commit"
    }

    fn new(place: &str, name: &str, kind: &'static str) -> Self {
        Self {
            place: place.into(),
            name: name.into(),
            kind,
            ..Self::default()
        }
    }
}

fn differences<'a>(
    place: &'a str,
    before: &'a Refs,
    now: &'a Refs,
) -> impl Iterator<Item = Change> {
    let names: BTreeSet<&String> = before.keys().chain(now.keys()).collect();
    names.into_iter().filter_map(move |name| {
        let old = before.get(name);
        let new = now.get(name);
        let kind = match (old, new) {
            (None, _) => "created",
            (_, None) => "deleted",
            _ => "changed",
        };
        (old != new).then(|| Change {
            old: old.cloned(),
            new: new.cloned(),
            ..Change::new(place, name, kind)
        })
    })
}

/// One ref of a remote that is not where it was.
struct MovedRef<'a> {
    repository: &'a Repository,
    earlier: &'a Remote,
    grants: &'a Grants,
    pushes: Vec<&'a Push>,
}

impl MovedRef<'_> {
    /// A branch's move becomes its commits, after its creation or rewriting if it had one.
    fn explain(&self, mut change: Change) -> Result<Vec<Change>> {
        if FORGE_REFS.iter().any(|refs| change.name.starts_with(refs)) {
            change.cover = Some(Cover::Forge);
            return Ok(vec![change]);
        }
        let is_branch = change.name.starts_with("refs/heads/");
        let Some(new) = change.new.clone().filter(|_| is_branch) else {
            change.cover = self.pushed(|push| push.after() == change.new.as_deref());
            return Ok(vec![change]);
        };
        self.fetch(&change, &new)?;
        let mut changes = self.commits(&change, &new)?;
        match change.old.as_deref() {
            None => change.cover = self.pushed(|push| push.before().is_none()),
            Some(old) if self.is_ancestor(old, &new) => {
                // It may have gone further than this and been wound back, dropping logged commits.
                let latest = self.pushes.last().and_then(|push| push.after());
                let Some(dropped) = latest.filter(|latest| !self.is_ancestor(latest, &new)) else {
                    return Ok(changes);
                };
                change.kind = "rewritten";
                change.old = Some(dropped.into());
            }
            Some(old) => {
                let drops_old = |push: &Push| {
                    push.before()
                        .is_some_and(|tip| tip == old || self.is_ancestor(old, tip))
                        && push.after().is_none_or(|tip| !self.is_ancestor(old, tip))
                };
                change.cover = self.pushed(drops_old);
                change.kind = "rewritten";
            }
        }
        changes.insert(0, change);
        Ok(changes)
    }

    /// The commits that the branch gained, oldest first.
    fn commits(&self, change: &Change, new: &str) -> Result<Vec<Change>> {
        let known: Vec<&str> = match &change.old {
            Some(old) if self.has(old) => vec![old],
            _ => self.earlier.branch_tips().collect(),
        };
        let gained = self.log("%H %ae %s", new, &known)?;
        let mut pushed = HashSet::new();
        for push in &self.pushes {
            // Commits that arrived before a logged push are in its base, so it does not cover them.
            let base = push.before();
            if let Some(tip) = push.after()
                && base.is_none_or(|base| self.has(base))
            {
                pushed.extend(self.log("%H", tip, &[&known, base.as_slice()].concat())?);
            }
        }
        let describe = |line: &String| {
            let (id, summary) = line.split_once(' ').context("git log gave no author")?;
            let author = summary.split(' ').next().unwrap_or_default();
            let show = "show --format= --name-only --no-renames --diff-merges=first-parent";
            let files = || self.repository.lines(&words(show, &[id]));
            let is_granted = || self.grants.cover_commit(&change.name, author, files);
            let cover = match pushed.contains(id) {
                true => Some(Cover::Push),
                false => is_granted()?.then_some(Cover::Grant),
            };
            Ok(Change {
                new: Some(id.into()),
                summary: Some(summary.into()),
                cover,
                ..Change::new(&change.place, &change.name, "commit")
            })
        };
        gained.iter().map(describe).collect()
    }

    fn log(&self, format: &str, tip: &str, excluded: &[&str]) -> Result<Vec<String>> {
        let format = format!("--format={format}");
        let log = "log --ignore-missing --no-show-signature --reverse";
        let range = [&[&format, tip, "--not"], excluded].concat();
        self.repository.lines(&words(log, &range))
    }

    /// Brings in objects only: no ref of the user's moves.
    fn fetch(&self, change: &Change, tip: &str) -> Result<()> {
        if !self.has(tip) {
            let fetch = "fetch --quiet --no-tags --no-write-fetch-head --no-recurse-submodules --";
            let name = &change.name;
            let place = &change.place;
            self.repository
                .git(&words(fetch, &[&self.earlier.url, name]))
                .with_context(|| format!("cannot fetch {name} from {place}"))?;
            anyhow::ensure!(
                self.has(tip),
                "{name} moved on {place} during the audit: run it again"
            );
        }
        Ok(())
    }

    fn pushed(&self, accounts_for_it: impl Fn(&Push) -> bool) -> Option<Cover> {
        self.pushes
            .iter()
            .any(|push| accounts_for_it(push))
            .then_some(Cover::Push)
    }

    fn has(&self, commit: &str) -> bool {
        self.repository.agrees(&["cat-file", "-e", commit])
    }

    fn is_ancestor(&self, older: &str, newer: &str) -> bool {
        self.repository
            .agrees(&["merge-base", "--is-ancestor", older, newer])
    }
}
