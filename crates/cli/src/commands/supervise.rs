use std::process::ExitCode;

use anyhow::Result;
use host_shim::Home;

#[derive(clap::Args)]
pub struct Args {
    process_id: String,
}

pub fn run(home: &Home, args: Args) -> Result<ExitCode> {
    host_shim::supervise(home, &args.process_id)?;
    Ok(ExitCode::SUCCESS)
}
