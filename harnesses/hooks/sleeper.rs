//! Sleeps until a conversation changes or something in it falls due.

use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use anyhow::{Context, Result};
use host_shim::{Doorbell, Session, now_ms};

/// Sleeps do not count the time that a laptop is suspended, so the wall clock is read this often.
const CLOCK_CHECK_MS: u64 = 5_000;

pub struct Sleeper {
    _doorbell: Doorbell,
    rings: Receiver<()>,
}

impl Sleeper {
    /// Read the conversation after this, so that no change falls between the two.
    pub fn begin(session: &Session) -> Result<Self> {
        let (sender, rings) = mpsc::sync_channel(1);
        // A ring that does not fit is covered by the one that waits.
        let rung = move || sender.try_send(()).unwrap_or_default();
        let doorbell = Doorbell::listen(&session.pack().home, &session.conversation().id, rung);
        Ok(Self {
            _doorbell: doorbell.context("cannot listen for wakes")?,
            rings,
        })
    }

    /// Returns at a ring, when the session needs a tick, or at `until_ms`.
    pub fn sleep(&self, session: &mut Session, until_ms: Option<u64>) {
        let due_ms = session.next_due().into_iter().chain(until_ms).min();
        loop {
            let left_ms = due_ms.unwrap_or(u64::MAX).saturating_sub(now_ms());
            let step = Duration::from_millis(left_ms.min(CLOCK_CHECK_MS));
            if left_ms == 0 || self.rings.recv_timeout(step).is_ok() {
                return;
            }
        }
    }
}
