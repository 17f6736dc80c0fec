//! Keeps a turn from ending while `Stop` decides.
//!
//! `Stop` runs in the background, so that a person can type during a wait. But then it cannot keep
//! back a goal, or another hook, that re-prompts the model at once. So a second hook stays in the
//! foreground until the first lets it go, and gives the answer that the first passes it.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use host_shim::{Home, make_fifo};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{OFlags, fcntl_setfl};
use sys::sha256_hex;

use crate::hooks::answer::Answer;
use crate::hooks::{self, busy};

/// How long each hook waits for the other. They start together, unless one is not wired.
const MEETING_PATIENCE: Duration = Duration::from_secs(5);

/// The foreground hook, as the background one sees it. Dropping this lets it go.
pub struct Parked(File);

impl Parked {
    /// Connects to the foreground hook. `None` if that does not turn up in time.
    pub fn find(home: &Home, session_id: &str) -> Option<Self> {
        let path = fifo_path(home, session_id).ok()?;
        let started = Instant::now();
        while started.elapsed() < MEETING_PATIENCE {
            // This fails for as long as nobody reads.
            let opened = File::options()
                .write(true)
                .custom_flags(libc::O_NONBLOCK)
                .open(&path);
            if let Ok(mut pipe) = opened {
                fcntl_setfl(&pipe, OFlags::empty()).ok()?;
                // This tells it that the two have met.
                pipe.write_all(b"\n").ok()?;
                return Some(Self(pipe));
            }
            sleep(Duration::from_millis(2));
        }
        None
    }

    /// Lets it go with no answer, so that the turn can end.
    pub fn release(self) {
        drop(self.0);
    }

    /// Lets it go with this answer. Returns whether it was still there, since an interrupt ends it.
    pub fn give(mut self, answer: &Answer) -> bool {
        serde_json::to_writer(&mut self.0, answer).is_ok()
    }
}

/// Runs as the foreground hook: blocks until it is let go, and returns any answer that it is given.
pub fn park(home: &Home, session_id: &str) -> Result<Answer> {
    let path = fifo_path(home, session_id)?;
    // One is left if the last such hook was killed.
    let _ = fs::remove_file(&path);
    make_fifo(&path)?;
    let mut pipe = File::options()
        .read(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(&path)?;
    let patience = Timespec::try_from(MEETING_PATIENCE)?;
    let has_met = poll(&mut [PollFd::new(&pipe, PollFlags::IN)], Some(&patience))? > 0;
    fs::remove_file(&path)?;
    let mut answer = String::new();
    if has_met {
        busy::busy_for(Duration::MAX);
        fcntl_setfl(&pipe, OFlags::empty())?;
        pipe.read_to_string(&mut answer)?;
    }
    Ok(serde_json::from_str(&answer).unwrap_or_else(|_| Answer::nothing()))
}

fn fifo_path(home: &Home, session_id: &str) -> Result<PathBuf> {
    Ok(hooks::folder(home)?.join(format!("{}.fifo", sha256_hex(session_id.as_bytes()))))
}
