use std::process::ExitCode;

use anyhow::{Context, Result};
use host_shim::Home;

#[derive(clap::Args)]
pub struct Args {
    /// Run commands with your own rights, outside Codex's sandbox
    #[arg(long)]
    unconfined_watchers: bool,
}

pub fn run(home: &Home, args: Args) -> Result<ExitCode> {
    let hooks = harnesses::of(home)?.hooks().context("this home's harness has no hooks, which the tools need: it gets them from `loop-pack serve`")?;
    harnesses::hooks::mcp::serve(home, hooks, args.unconfined_watchers)?;
    Ok(ExitCode::SUCCESS)
}
