use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use host_shim::adapters::codex::waker;
use host_shim::adapters::hook::entry;
use host_shim::{Harness, Home};

#[derive(clap::Args)]
pub struct Args {
    harness: Hooked,
    /// Deny a tool call when the build is silent for this long
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    timeout: u32,
    #[arg(long, hide = true)]
    behind_entry: bool,
    #[arg(long, hide = true)]
    parked: bool,
    #[arg(long, hide = true)]
    waker: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Hooked {
    Codex,
    Claude,
}

impl Args {
    pub fn harness(&self) -> Harness {
        match self.harness {
            Hooked::Codex => Harness::Codex,
            Hooked::Claude => Harness::Claude,
        }
    }
}

pub fn run(home: &Home, args: Args) -> Result<ExitCode> {
    if let Some(errand) = &args.waker {
        waker::run(home, errand)?;
    } else if args.behind_entry {
        entry::serve(home, args.harness())?;
    } else {
        let patience = Duration::from_secs(args.timeout.into());
        return Ok(entry::run(home, args.harness(), patience, args.parked));
    }
    Ok(ExitCode::SUCCESS)
}
