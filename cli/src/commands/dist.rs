use std::path::{self, PathBuf};
use std::process::ExitCode;

use anyhow::Result;

use installer::builds;

#[derive(clap::Args)]
pub struct Args {
    folder: PathBuf,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let tarball = builds::pack(&harnesses::embedded_build()?, &path::absolute(args.folder)?)?;
    println!("{}", tarball.display());
    Ok(ExitCode::SUCCESS)
}
