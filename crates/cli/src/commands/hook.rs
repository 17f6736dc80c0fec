use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use harnesses::Harness;
use harnesses::hooks::entry;
use host_shim::Home;

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_parser = harnesses::parser(|harness| harness.hooks().is_some()))]
    pub harness: &'static dyn Harness,
    /// Deny a tool call when the build is silent for this long
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    timeout: u32,
    #[arg(long, hide = true)]
    behind_entry: bool,
    #[arg(long, hide = true)]
    parked: bool,
    #[arg(long, hide = true)]
    only_park: bool,
    #[arg(long, hide = true)]
    detached: Option<String>,
}

pub fn run(home: &Home, args: Args) -> Result<ExitCode> {
    let hooks = args.harness.hooks().expect("the parser takes no other");
    if let Some(parameters) = &args.detached {
        hooks.wait_detached(home, parameters)?;
    } else if args.behind_entry {
        entry::serve(home, hooks, args.only_park)?;
    } else {
        let patience = Duration::from_secs(args.timeout.into());
        return Ok(entry::run(home, hooks, patience, args.parked));
    }
    Ok(ExitCode::SUCCESS)
}
