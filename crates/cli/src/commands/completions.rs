use std::io::{Write, stdout};
use std::process::ExitCode;

use anyhow::Result;
use clap_complete::{Shell, generate};

#[derive(clap::Args)]
pub struct Args {
    shell: Shell,
}

pub fn run(mut cli: clap::Command, args: Args) -> Result<ExitCode> {
    let mut script = Vec::new();
    generate(args.shell, &mut cli, "loop-pack", &mut script);
    stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
