use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Context, Result};
use sys::fence::Fence;

#[derive(clap::Args)]
pub struct Args {
    /// As JSON
    fence: String,
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let fence: Fence = serde_json::from_str(&args.fence).context("the fence cannot be read")?;
    Err(fence.exec(&args.command[0], &args.command[1..]))
}
