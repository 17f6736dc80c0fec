use std::process::ExitCode;

use anyhow::Result;
use host_shim::Home;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(home: &Home, _: Args) -> Result<ExitCode> {
    let offer = installer::smoke::exercise(home, harnesses::of(home)?.identity())?;
    println!("{}", serde_json::to_string(&offer)?);
    Ok(ExitCode::SUCCESS)
}
