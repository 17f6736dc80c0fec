//! What the installer asks of a harness.

use anyhow::Result;
use host_shim::{Home, Identity, Manifest};

use crate::Finding;
use crate::builds::{Build, Draft, Lock, Offer, Rehearsal};

/// The flags that `install` was given.
pub type Flags = clap::ArgMatches;

/// A harness's part in each command. Whatever changes the home runs under the home's lock, may
/// be killed at any point, and changes nothing when run a second time.
pub trait Integration: Sync {
    /// The harness's name, and what else the shim needs to know of it.
    fn identity(&self) -> Identity;

    /// What it lets the pack do: a line of `capability: how far` for each.
    fn capabilities(&self) -> &'static str;

    /// `install`, first: fetches what the build needs, and records it in the manifest.
    fn prepare(
        &self,
        _home: &Home,
        _lock: &Lock,
        _draft: &mut Draft,
        _flags: &Flags,
    ) -> Result<()> {
        Ok(())
    }

    /// Whether there is a program that `smoke` can start.
    fn has_smoke(&self) -> bool {
        true
    }

    /// Before any new build is accepted, and in `doctor`: proves in a throwaway home that the
    /// harness can use it. Returns warnings.
    fn smoke(&self, rehearsal: &Rehearsal, offer: &Offer) -> Result<Vec<String>>;

    /// A new config.toml, from a template in which every setting is a comment.
    fn first_config(&self, _home: &Home, template: &str) -> Result<String> {
        Ok(template.into())
    }

    /// After every switch, rollbacks included: updates the files that come from the build.
    fn follow(&self, _home: &Home, _build: &Build) -> Result<()> {
        Ok(())
    }

    /// `install`, last: makes the harness load the pack through `home.bin()`.
    fn wire(&self, home: &Home, flags: &Flags) -> Result<()>;

    /// After `install`: what the person must still do before the harness loads the pack.
    fn left_to_do(&self, _home: &Home) -> Option<String> {
        None
    }

    /// The commands that the wiring runs, with their flags. A rollback leaves the wiring as it is.
    fn wired_commands(&self) -> &'static [&'static str] {
        &[]
    }

    /// `uninstall`: undoes `wire` and `follow`, or as much of them as was done.
    fn unwire(&self, home: &Home) -> Result<()>;

    /// `prune`: deletes what it fetched for builds other than these.
    fn prune(&self, _home: &Home, _lock: &Lock, _kept: &[Manifest]) -> Result<()> {
        Ok(())
    }

    /// When an agent that is running takes up another build.
    fn takes_effect(&self) -> &'static str {
        "An agent that is running follows at once, but keeps its tools until it is restarted."
    }

    /// `doctor`: the wiring and the harness's version.
    fn examine(&self, home: &Home, build: &Build) -> Vec<Finding>;
}
