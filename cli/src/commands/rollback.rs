use std::process::ExitCode;

use anyhow::Result;
use host_shim::Home;
use installer::rollback::roll_back;

#[derive(clap::Args)]
pub struct Args {
    /// A build's id, or the start of one [default: the build that the current one replaced]
    build: Option<String>,
}

pub fn run(home: &Home, args: Args) -> Result<ExitCode> {
    let (harness, named) = (harnesses::of(home)?, args.build.as_deref());
    let build = roll_back(home, harness, named, harnesses::embedded_build)?;
    eprintln!("Build {build} is now current. {}", harness.takes_effect());
    println!("{build}");
    Ok(ExitCode::SUCCESS)
}
