//! A home's builds, and which of them is current.
//!
//! What is known about a build, apart from its content, is a link in `marks/`. A link is made in
//! one step and has no content to corrupt, so no crash can spoil the way back.

mod added;
mod archive;
mod build;
mod draft;
mod lock;
mod npm;
mod rehearsal;

use std::fs;
use std::iter::successors;
use std::path::{Path, PathBuf};

pub use added::{Added, noun};
use anyhow::{Result, bail};
pub use archive::{pack, unpack};
pub use build::{BINARY, Build};
pub use draft::Draft;
use host_shim::Home;
pub use lock::Lock;
pub use npm::Package;
pub use rehearsal::{Offer, Rehearsal};
use sys::files;

/// The mark of a build with components of the user's that a rollback could not carry.
pub(crate) const LEFT_BEHIND: &str = "left-behind";

/// The mark of the build that a pin kept the last install from switching to.
pub(crate) const STAGED: &str = "staged";

/// The builds in one home, with their history and pins. Each call reads the disk afresh.
pub struct Builds<'a> {
    home: &'a Home,
}

impl<'a> Builds<'a> {
    /// A handle on this home's builds, even if it has none.
    pub fn of(home: &'a Home) -> Self {
        Self { home }
    }

    /// Oldest first.
    pub fn all(&self) -> Result<Vec<Build>> {
        let mut builds: Vec<_> = files::list(&self.home.builds())?
            .into_iter()
            .map(Build::at)
            .collect();
        builds.retain(|build| build.dir.is_dir());
        builds.sort_by_key(Build::installed);
        Ok(builds)
    }

    /// The build that new agents start on. `None` if the `current` link is missing or dangling.
    pub fn current(&self) -> Option<Build> {
        self.linked_by(&self.home.current())
    }

    /// The current build, or an error that says whether to install or to roll back.
    pub fn require_current(&self) -> Result<Build> {
        let home = self.home;
        match self.current() {
            Some(build) => Ok(build),
            None if self.all()?.is_empty() => {
                bail!("the pack is not installed in {home}: run `loop-pack install`")
            }
            None => bail!("{home} has no current build: run `loop-pack rollback`"),
        }
    }

    /// The current build, or the one that was current before the link was lost.
    pub fn last_current(&self) -> Option<Build> {
        self.current()
            .or_else(|| self.linked_by(&self.mark("last")))
    }

    /// The build with rules or extensions of the user's that a rollback could not carry over, if any.
    pub fn left_behind(&self) -> Option<Build> {
        self.linked_by(&self.mark(LEFT_BEHIND))
    }

    /// The build that a pin kept the last install from switching to, if any.
    pub fn staged(&self) -> Option<Build> {
        self.linked_by(&self.mark(STAGED))
    }

    /// The build that this one replaced.
    pub fn previous(&self, build: &Build) -> Option<Build> {
        self.linked_by(&self.mark(&format!("{build}.previous")))
    }

    /// This build and those before it, latest first.
    pub fn history(&self, build: &Build) -> Result<Vec<Build>> {
        let history = successors(Some(build.clone()), |build| self.previous(build));
        Ok(history.take(self.all()?.len()).collect())
    }

    /// A build that comes back leaves its old place in the history, which would otherwise be a circle.
    pub(crate) fn record_replacement(&self, build: &Build, replaced: &Build) -> Result<()> {
        let history = self.history(replaced)?;
        if let Some([later, _]) = history.windows(2).find(|pair| pair[1] == *build) {
            let earlier = self.previous(build).filter(|earlier| earlier != later);
            self.set_previous(later, earlier.as_ref())?;
        }
        self.set_previous(build, Some(replaced))
    }

    pub(crate) fn set_previous(&self, build: &Build, previous: Option<&Build>) -> Result<()> {
        self.set_mark(&format!("{build}.previous"), previous)
    }

    /// Whether it has a pin, which keeps `install` from switching away from it.
    pub fn is_pinned(&self, build: &Build) -> bool {
        self.mark(&format!("{build}.pinned")).is_symlink()
    }

    /// Pins or unpins a build: see [`Self::is_pinned`].
    pub fn set_pinned(&self, build: &Build, pinned: bool) -> Result<()> {
        self.set_mark(&format!("{build}.pinned"), pinned.then_some(build))
    }

    /// The harness that the home is set up for, even if every build is broken or gone.
    pub fn harness(&self) -> Result<Option<String>> {
        let mut builds = self.last_current().into_iter().chain(self.all()?);
        let marked = || Some(files::name(&fs::read_link(self.mark("harness")).ok()?));
        let of_a_build = builds.find_map(|build| Some(build.manifest().ok()?.harness));
        Ok(of_a_build.or_else(marked))
    }

    pub(crate) fn set_harness(&self, name: &str) -> Result<()> {
        files::link(&self.mark("harness"), Path::new(name))
    }

    /// The build with this id, or the only one whose id starts with it.
    pub fn find(&self, prefix: &str) -> Result<Build> {
        let all = self.all()?;
        let matching: Vec<_> = all
            .iter()
            .filter(|build| build.id.starts_with(prefix))
            .collect();
        match matching[..] {
            [build] if !prefix.is_empty() => Ok(build.clone()),
            [_, _, ..] => bail!(
                "`{prefix}` could be any of {}: give more of the id",
                ids(matching)
            ),
            _ => bail!(
                "no build starts with `{prefix}`; the builds are: {}",
                ids(&all)
            ),
        }
    }

    /// Deletes a build and its marks.
    pub fn delete(&self, build: &Build, lock: &Lock) -> Result<()> {
        lock.discard(&build.dir)?;
        self.set_previous(build, None)
    }

    /// The folder of links that record the builds' history, their pins and the home's harness.
    pub fn marks(&self) -> PathBuf {
        self.home.pack_dir().join("marks")
    }

    fn mark(&self, name: &str) -> PathBuf {
        self.marks().join(name)
    }

    /// With no build, removes the mark.
    pub(crate) fn set_mark(&self, name: &str, build: Option<&Build>) -> Result<()> {
        match build {
            Some(build) => files::link(&self.mark(name), &Path::new("../builds").join(&build.id)),
            None => files::remove(&self.mark(name)),
        }
    }

    fn linked_by(&self, link: &Path) -> Option<Build> {
        let target = fs::read_link(link).ok()?;
        let dir = self.home.builds().join(target.file_name()?);
        (link.is_dir() && dir.is_dir()).then(|| Build::at(dir))
    }
}

/// The builds' ids for a message, with commas between them, or `none`.
pub fn ids<'a>(builds: impl IntoIterator<Item = &'a Build>) -> String {
    sys::text::listed(builds.into_iter().map(|build| build.id.as_str()))
}
