use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use harnesses::Harness;
use harnesses::hooks::entry;
use host_shim::Home;

const TIMEOUT_S: u32 = 30;

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_parser = harnesses::parser(|harness| harness.hooks().is_some()))]
    pub harness: &'static dyn Harness,
    /// Deny a tool call when the build is silent for this long
    #[arg(long, value_name = "SECONDS", default_value_t = TIMEOUT_S)]
    timeout: u32,
    #[arg(long, hide = true)]
    behind_entry: bool,
    #[arg(long, hide = true)]
    parked: bool,
    #[arg(long, hide = true)]
    detached: Option<String>,
}

/// Reads exactly `hook HARNESS --home /FOLDER`. That runs before every tool call, and building the
/// parser would add about a fiftieth to its time.
pub fn as_wired() -> Option<(PathBuf, Args)> {
    let [_, verb, name, option, home] = Vec::from_iter(std::env::args_os()).try_into().ok()?;
    let args = Args {
        harness: harnesses::named(name.to_str()?).filter(|it| it.hooks().is_some())?,
        timeout: TIMEOUT_S,
        behind_entry: false,
        parked: false,
        detached: None,
    };
    let home = PathBuf::from(home);
    (verb == "hook" && option == "--home" && home.is_absolute()).then_some((home, args))
}

pub fn run(home: &Home, args: Args) -> Result<ExitCode> {
    let hooks = args.harness.hooks().expect("the parser takes no other");
    if let Some(parameters) = &args.detached {
        hooks.wait_detached(home, parameters)?;
    } else if args.behind_entry {
        entry::serve(home, hooks)?;
    } else {
        let patience = Duration::from_secs(args.timeout.into());
        return Ok(entry::run(home, hooks, patience, args.parked));
    }
    Ok(ExitCode::SUCCESS)
}
