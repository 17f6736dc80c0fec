use std::process::ExitCode;

use anyhow::Result;
use host_shim::Home;

#[derive(clap::Args)]
pub struct Args {
    /// Run commands with your own rights, outside Codex's sandbox
    #[arg(long)]
    unconfined_watchers: bool,
}

pub fn run(home: &Home, args: Args) -> Result<ExitCode> {
    host_shim::adapters::mcp::serve(home, args.unconfined_watchers)?;
    Ok(ExitCode::SUCCESS)
}
