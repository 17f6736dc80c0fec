use std::path::{self, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use installer::builds;

#[derive(clap::Args)]
pub struct Args {
    folder: PathBuf,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let draft = harnesses::embedded_build()?;
    let folder = path::absolute(args.folder)?;
    let tarball = builds::pack(&draft, &folder)?;
    let mut package = builds::Package::default();
    harnesses::ALL
        .iter()
        .for_each(|harness| harness.extend_package(&mut package));
    package.write(&draft, &folder.join("npm"))?;
    println!("{}", tarball.display());
    Ok(ExitCode::SUCCESS)
}
