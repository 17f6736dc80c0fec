use std::process::ExitCode;

use anyhow::{Context, Result};
use harnesses::Launch;
use host_shim::Home;
use installer::builds::Builds;

pub fn run(home: &Home, launch: Launch) -> Result<ExitCode> {
    let build = Builds::of(home).require_current()?;
    build.verify().context("run `loop-pack rollback`")?;
    harnesses::of(home)?.launch(home, &build, launch)
}
