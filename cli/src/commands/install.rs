use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use harnesses::{Harness, InstallFlags};
use host_shim::Home;
use installer::builds::{self, Draft};
use installer::handover::hand_over;
use installer::progress;

#[derive(clap::Args)]
pub struct Args {
    /// `none` is for a harness of your own, over `serve` [default: the home's, else pi]
    #[arg(long, value_name = "NAME", value_parser = harnesses::parser(|_| true))]
    pub harness: Option<&'static dyn Harness>,
    /// Install this build folder or release tarball in place of the build in this binary
    #[arg(long, value_name = "PATH")]
    from: Option<PathBuf>,
    #[command(flatten)]
    flags: InstallFlags,
}

pub fn run(home: &Home, args: Args) -> Result<ExitCode> {
    let draft = match &args.from {
        Some(path) => load(path).with_context(|| format!("{} was refused", path.display()))?,
        None => harnesses::embedded_build()?,
    };
    if args.from.is_some()
        && let Some(code) = hand_over(home, &draft)?
    {
        return Ok(code);
    }
    let harness = args.harness.map_or_else(|| harnesses::of(home), Ok)?;
    for flag in args.flags.stray(harness) {
        let name = harness.identity().name;
        progress::warn(format!(
            "--{flag} is ignored: it is not for {name}, which this install is for"
        ));
    }
    let build = installer::install::install(home, harness, draft, &args.flags.given)?;
    println!("{}", build.id);
    Ok(ExitCode::SUCCESS)
}

fn load(path: &Path) -> Result<Draft> {
    if path.is_dir() {
        Draft::from_folder(path)
    } else {
        builds::unpack(path)
    }
}
