use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use host_shim::Home;
use serde::Deserialize;
use undo::{Limits, Points};

/// What loop-undo sends on stdin. The two can be of different builds, so it may only grow.
#[derive(Deserialize)]
struct Order {
    folder: PathBuf,
    call: String,
    wait_ms: u64,
    limits: Limits,
}

/// Prints `done` and closes its output once the point is made. It carries on if the caller gives up.
pub fn run(home: &Home) -> Result<ExitCode> {
    let order: Order = serde_json::from_reader(io::stdin().lock())?;
    // SAFETY: no other thread has been started.
    match unsafe { libc::fork() } {
        -1 => bail!(io::Error::last_os_error()),
        0 => rustix::process::setsid()?,
        _ => return Ok(ExitCode::SUCCESS),
    };
    let wait = Duration::from_millis(order.wait_ms);
    let points = Points::take(home.root(), &order.folder, &order.call, wait, order.limits);
    let _ = match &points {
        Ok(_) => writeln!(io::stdout(), "done"),
        Err(error) => writeln!(io::stderr(), "{error:#}"),
    };
    let nowhere = File::create("/dev/null")?;
    rustix::stdio::dup2_stdout(&nowhere)?;
    rustix::stdio::dup2_stderr(&nowhere)?;
    points?.tidy().map(|()| ExitCode::SUCCESS)
}
