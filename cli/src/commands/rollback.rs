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
    let harness = harnesses::of(home)?;
    let build = roll_back(
        home,
        harness,
        args.build.as_deref(),
        harnesses::embedded_build,
    )?;
    eprintln!(
        "Build {} is now current. {}",
        build.id,
        harness.takes_effect()
    );
    println!("{}", build.id);
    Ok(ExitCode::SUCCESS)
}
