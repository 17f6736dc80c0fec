use std::process::ExitCode;

use anyhow::Result;
use host_shim::Home;
use seams::evidence::Answer;

use crate::activity::print_json;

#[derive(clap::Args)]
pub struct Args {
    /// As JSON
    order: String,
}

pub fn run(home: &Home, args: Args) -> Result<ExitCode> {
    let order = serde_json::from_str(&args.order)?;
    let answer: Answer = evidence::obey(home, &order).map_err(|error| format!("{error:#}"));
    print_json(&answer)?;
    Ok(ExitCode::SUCCESS)
}
