//! The wait that a parked hook and a detached process share.

use anyhow::Result;
use host_shim::{Session, fit};

use super::{jobs, subagents};
use crate::hooks::waiter::{Lanes, Waiter};

pub const LANES: Lanes = Lanes::Watched(subagents::end_dead);

/// Codex cuts the middle out of longer text from a hook.
const LONGEST_WAKE: usize = 10_000;

/// Waits for the text that starts the agent's next request.
pub fn wake(session: &mut Session, waiter: &Waiter, nudge: Option<&str>) -> Result<Option<String>> {
    let text = waiter.wait(session, LANES, jobs::follow, false, nudge)?;
    text.map(|text| with_answers(session, text)).transpose()
}

pub fn if_due(session: &mut Session, waiter: &Waiter) -> Result<Option<String>> {
    let text = waiter.wake_if_due(session, LANES, jobs::follow)?;
    text.map(|text| with_answers(session, text)).transpose()
}

fn with_answers(session: &mut Session, text: String) -> Result<String> {
    subagents::await_answers(session)?;
    let text = text + &subagents::answers(session)?;
    Ok(fit(&session.pack().home, text, LONGEST_WAKE))
}
