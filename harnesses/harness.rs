use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, bail};
use host_shim::Home;
use host_shim::serve::Adapter;
use installer::Integration;
use installer::builds::{Build, Package};
use report::format::Source;

use crate::driver::{Driver, FenceNeeds};
use crate::hooks::Hooked;

/// One harness. It reaches the pack through `adapter` or through `hooks`.
pub trait Harness: Integration {
    /// As people write it.
    fn title(&self) -> &'static str;

    /// Where it keeps its configuration by default. `None` if it has no such place.
    fn usual_home(&self) -> Option<UsualHome> {
        None
    }

    /// Its own flags of `install`.
    fn flags(&self) -> Vec<clap::Arg> {
        Vec::new()
    }

    /// What every build holds for it, by path in the build.
    fn build_files(&self) -> Vec<(&'static str, Vec<u8>)> {
        Vec::new()
    }

    /// Makes the npm package one that it can install by itself.
    fn extend_package(&self, _package: &mut Package) {}

    /// The key of what it records in a manifest, which `builds` shows.
    fn record_key(&self) -> Option<&'static str> {
        None
    }

    /// How `serve` reads its tools, if it reaches the pack that way.
    fn adapter(&self) -> Option<&'static Adapter> {
        None
    }

    /// What answers its command hooks, if it reaches the pack that way.
    fn hooks(&self) -> Option<&'static dyn Hooked> {
        None
    }

    /// How the report finds and reads its transcripts. `None` if the report cannot.
    fn transcripts(&self) -> Option<Source> {
        None
    }

    /// Whether it made the worktree at this path and on this branch for one lane.
    fn made_for_a_lane(&self, _tree: &Path, _branch: &str) -> bool {
        false
    }

    /// Whether such a worktree begins at the remote's default branch, and so lacks what is not pushed.
    fn starts_lanes_at_the_remote(&self) -> bool {
        false
    }

    /// For one process of `loop-pack loop`.
    fn driver(&self) -> Result<Box<dyn Driver>> {
        bail!(
            "loop-pack cannot start {}: start it yourself, with a prompt that begins `loop:`",
            self.title()
        )
    }

    /// Whether it enforces a write fence itself, and which folders must stay open for it.
    fn fence_needs(&self, _home: &Home) -> FenceNeeds {
        FenceNeeds::default()
    }

    /// The variable that is set in those of its lanes that outlive a restart of it.
    fn lasting_lane_variable(&self) -> Option<&'static str> {
        None
    }

    /// `loop-pack run`.
    fn launch(&self, _home: &Home, _build: &Build, _launch: Launch) -> Result<ExitCode> {
        let title = self.title();
        bail!("`run` does not start {title}: run `loop-pack audit --begin`, then start it as usual")
    }
}

pub struct UsualHome {
    /// Names another.
    pub variable: &'static str,
    /// In the user's folder. `XDG_CONFIG_HOME` moves `.config`.
    pub folder: &'static str,
}

// How `run` starts the harness.
#[allow(
    missing_docs,
    reason = "clap would show it in place of the command's own summary"
)]
#[derive(clap::Args)]
pub struct Launch {
    /// Skip the repository's checks and the audit's baseline
    #[arg(long)]
    pub plain: bool,
    /// Ask OpenAI for its priority tier
    #[arg(long)]
    pub fast: bool,
    /// Passed on to the harness
    #[arg(
        trailing_var_arg = true,
        allow_hyphen_values = true,
        value_name = "HARNESS ARGS"
    )]
    pub arguments: Vec<OsString>,
}
