//! What the installer knows about each harness.

pub mod capabilities;
mod claude;
mod codex;
mod finding;
mod hooked;
pub mod pi;
mod receipt;

use anyhow::{Result, bail};
use host_shim::{Harness, Home};

pub use finding::{Finding, Level};
pub use receipt::Receipt;

use crate::builds::{Build, Draft, Lock, Offer, Rehearsal};

pub const INSTALLABLE: [Harness; 3] = [Harness::Pi, Harness::Codex, Harness::Claude];

pub fn named(name: &str) -> Option<Harness> {
    INSTALLABLE
        .into_iter()
        .find(|harness| harness.name() == name)
}

/// The flags of `install` that belong to one harness.
#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    pub pi: pi::Options,
    #[command(flatten)]
    pub hooked: hooked::Options,
}

impl Options {
    /// The flags that were given, and mean nothing for this harness.
    pub fn stray(&self, harness: Harness) -> impl Iterator<Item = &'static str> {
        let (pi, hooked, is_pi) = (&self.pi, &self.hooked, harness == Harness::Pi);
        let flags = [
            ("--pi", pi.program.is_some(), is_pi),
            ("--subagents", pi.subagents.is_some(), is_pi),
            ("--launcher", pi.launcher.is_some(), is_pi),
            (
                "--trust-hooks",
                hooked.trust_hooks,
                harness == Harness::Codex,
            ),
            ("--unconfined-watchers", hooked.unconfined_watchers, !is_pi),
        ];
        flags
            .into_iter()
            .filter_map(|(flag, given, applies)| (given && !applies).then_some(flag))
    }
}

/// A harness's part in each command. Whatever changes the home runs under the home's lock, may
/// be killed at any point, and changes nothing when run a second time.
pub trait Integration {
    /// `install`, first: fetches what the build needs, and records it in the manifest.
    fn prepare(
        &self,
        _home: &Home,
        _lock: &Lock,
        _draft: &mut Draft,
        _options: &Options,
    ) -> Result<()> {
        Ok(())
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
    fn wire(&self, home: &Home, options: &Options) -> Result<()>;

    /// `uninstall`: undoes `wire` and `follow`, or as much of them as was done.
    fn unwire(&self, home: &Home) -> Result<()>;

    /// `doctor`: the wiring and the harness's version.
    fn examine(&self, home: &Home, build: &Build) -> Vec<Finding>;
}

pub fn integration(harness: Harness) -> Result<&'static dyn Integration> {
    Ok(match harness {
        Harness::Pi => &pi::Pi,
        Harness::Codex => &codex::Codex,
        Harness::Claude => &claude::Claude,
        _ => bail!("the pack cannot be installed for {}", harness.name()),
    })
}
