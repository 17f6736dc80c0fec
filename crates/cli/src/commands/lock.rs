use std::fs::{self, File};
use std::io;
use std::os::unix::process::parent_id;
use std::path::PathBuf;
use std::process::ExitCode;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, test_kill_process};
use sys::files;

const POLL_GAP: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
pub struct Args {
    files: Vec<PathBuf>,
}

/// A child holds them. In the shell's own hands they would pass to any daemon that it starts.
pub fn run(args: Args) -> Result<ExitCode> {
    let shell = Pid::from_raw(parent_id() as i32).context("no shell started this")?;
    let mut held = Vec::new();
    for path in &args.files {
        let file =
            File::open(path).with_context(|| format!("cannot open the lock {}", path.display()))?;
        if file.try_lock().is_err() {
            eprintln!(
                "loop-pack: waiting for another command that has the lock `{}`",
                files::name(path)
            );
            file.lock()?;
        }
        held.push(file);
    }
    // SAFETY: no other thread has been started.
    match unsafe { libc::fork() } {
        -1 => bail!(io::Error::last_os_error()),
        0 => {}
        _ => return Ok(ExitCode::SUCCESS),
    }
    let nowhere = File::open("/dev/null")?;
    rustix::stdio::dup2_stdout(&nowhere)?;
    rustix::stdio::dup2_stderr(&nowhere)?;
    // In a container, nothing may ever reap an orphan.
    let stat = format!("/proc/{}/stat", shell.as_raw_nonzero());
    while test_kill_process(shell).is_ok()
        && !fs::read_to_string(&stat).is_ok_and(|text| text.contains(") Z "))
    {
        sleep(POLL_GAP);
    }
    Ok(ExitCode::SUCCESS)
}
