use std::process::ExitCode;

use anyhow::Result;
use host_shim::Home;
use installer::builds::{Builds, Lock};

#[derive(clap::Args)]
pub struct Args {
    /// A build's id, or the start of one [default: the current build]
    build: Option<String>,
}

pub fn run(home: &Home, args: Args, pinned: bool) -> Result<ExitCode> {
    let _lock = Lock::take(home)?;
    let builds = Builds::of(home);
    let build = match &args.build {
        Some(prefix) => builds.find(prefix)?,
        None => builds.require_current()?,
    };
    builds.set_pinned(&build, pinned)?;
    let state = if pinned { "pinned" } else { "not pinned" };
    eprintln!("Build {build} is {state}.");
    Ok(ExitCode::SUCCESS)
}
