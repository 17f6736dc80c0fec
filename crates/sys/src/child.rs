//! Runs another program to its end, within a time limit.

use std::fs::File;
use std::io::{Read, Seek};
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

/// Returns stdout. A failure's message carries both streams.
pub fn run(command: &mut Command, limit: Duration) -> Result<String> {
    let program = command.get_program().display().to_string();
    // Files and not pipes, so that a process it leaves behind cannot hold up the answer.
    let stdout = tempfile::tempfile()?;
    let stderr = tempfile::tempfile()?;
    command
        .stdin(Stdio::null())
        .stdout(stdout.try_clone()?)
        .stderr(stderr.try_clone()?);
    let mut child = command
        .spawn()
        .with_context(|| format!("cannot start {program}"))?;

    let started = Instant::now();
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if started.elapsed() > limit {
            child.kill()?;
            child.wait()?;
            let seconds = limit.as_secs();
            let said = text(stderr)?;
            bail!("{program} did not finish in {seconds} s\n{}", said.trim());
        }
        sleep((started.elapsed() / 20).clamp(Duration::from_millis(1), Duration::from_millis(20)));
    };
    if !status.success() {
        let complaint = text(stderr)? + &text(stdout)?;
        bail!("{program} failed ({status})\n{}", complaint.trim());
    }
    text(stdout)
}

fn text(mut file: File) -> Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
