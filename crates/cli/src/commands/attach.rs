use std::process::ExitCode;

use anyhow::Result;
use host_shim::Home;
use loops::live::Follower;

use super::steer;
use crate::activity::exit_code;
use crate::{progress, summary};

/// How much of what has already happened is shown first.
const EARLIER_LINES: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    /// A loop's name or id, or the start of its id [default: the only loop that is running]
    id: Option<String>,
}

pub fn run(homes: &[Home], args: Args) -> Result<ExitCode> {
    let found = steer::find_running(homes, args.id.as_deref())?;
    let mut follower = Follower::default();
    let mut most = EARLIER_LINES;
    let mut found = steer::follow(found, |found| {
        // A store that is busy is read the next time.
        let lines = follower.read(&mut found.session).unwrap_or_default();
        for line in &lines[lines.len().saturating_sub(most)..] {
            progress::print(line.at_ms, line.progress());
        }
        most = usize::MAX;
    })?;
    summary::print(&mut found, summary::Form::Text)?;
    Ok(exit_code(found.view.is_done()))
}
