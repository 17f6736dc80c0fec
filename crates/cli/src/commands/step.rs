use std::process::ExitCode;

use anyhow::Result;
use host_shim::Home;

use crate::activity::print_json;

#[derive(clap::Args)]
pub struct Args {
    /// As JSON
    task: String,
}

pub fn run(home: &Home, args: Args) -> Result<ExitCode> {
    let task = serde_json::from_str(&args.task)?;
    let folder = std::env::current_dir()?;
    print_json(&worktrees::steps::perform(
        home,
        &folder,
        &task,
        harnesses::judging::forbidden_files,
    ))?;
    Ok(ExitCode::SUCCESS)
}
