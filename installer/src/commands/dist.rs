use std::path::{self, PathBuf};
use std::process::ExitCode;

use anyhow::Result;

use crate::builds::{self, Draft};

#[derive(clap::Args)]
pub struct Args {
    folder: PathBuf,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let tarball = builds::pack(&Draft::embedded()?, &path::absolute(args.folder)?)?;
    println!("{}", tarball.display());
    Ok(ExitCode::SUCCESS)
}
