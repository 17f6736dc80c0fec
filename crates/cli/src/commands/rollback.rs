use std::process::ExitCode;

use anyhow::Result;
use host_shim::Home;
use installer::rollback::{Request, roll_back};

#[derive(clap::Args)]
pub struct Args {
    /// A build's id, or the start of one [default: the build that the current one replaced]
    build: Option<String>,
    /// Switch even if that build cannot honour a rule, a setting or a loop of yours
    #[arg(long)]
    force: bool,
}

pub fn run(home: &Home, args: Args) -> Result<ExitCode> {
    let harness = harnesses::of(home)?;
    // A build that is broken cannot say, and must not keep a person from leaving it.
    let (loops, _) = loops::find::all(std::slice::from_ref(home));
    let unfinished = loops.into_iter().filter(|it| !it.view.is_over());
    let request = Request {
        named: args.build.as_deref(),
        is_forced: args.force,
        loops: unfinished.map(|it| it.root.id).collect(),
    };
    let build = roll_back(home, harness, &request, harnesses::embedded_build)?;
    eprintln!("Build {build} is now current. {}", harness.takes_effect());
    println!("{build}");
    Ok(ExitCode::SUCCESS)
}
