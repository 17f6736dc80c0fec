//! Asks things of a conversation's loop, from outside the components. They decide what follows.

use anyhow::{Result, anyhow};
use host_shim::ownership::Duty;
use host_shim::{Doorbell, Session};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::hooks::process::Process;

/// The running loop, or the one that ended last.
#[derive(Deserialize)]
pub struct View {
    /// `running`, `done`, `paused`, `stalled`, `spent` or `ended`.
    pub outcome: String,
    pub why: String,
    pub is_in_a_turn: bool,
    pub goal: String,
    pub folder: String,
    /// The commit that it began on.
    pub commit: Option<String>,
    pub started_ms: u64,
    pub requests: u64,
    pub tokens: u64,
    pub last_words: Option<String>,
    /// Such as `4 of 9`.
    pub plan: Option<String>,
    /// A prompt that is due in a new context, and how many there have been.
    pub next_step: Option<String>,
    pub steps: u32,
}

impl View {
    pub fn is_running(&self) -> bool {
        self.outcome == "running"
    }
}

/// Returns the loop as it then is, and the prompt that is to start it, if any.
pub fn ask(session: &mut Session, request: &Value) -> Result<(Option<View>, Option<String>)> {
    let response = session
        .run_command("loop", &request.to_string())
        .map_err(|problem| anyhow!(problem))?;
    Ok((serde_json::from_str(&response.notice)?, response.prompt))
}

pub fn view(session: &mut Session) -> Result<Option<View>> {
    ask(session, &json!({"control": "view"})).map(|(view, _)| view)
}

/// A build with no loops has no use for it, so a failure is dropped.
pub(crate) fn report_usage(session: &mut Session, percent: f64, resets_s: u64) {
    let _ = ask(
        session,
        &json!({"control": "usage", "percent": percent, "resets_ms": resets_s.saturating_mul(1000)}),
    );
}

/// Whether a harness has the conversation open, or a runner is about to give it one.
pub fn is_open(session: &mut Session) -> Result<bool> {
    let (home, id) = (
        session.pack().home.clone(),
        session.conversation().id.clone(),
    );
    Ok(Duty::Runner.is_claimed(&home, &id)
        || Process::noted(session)?.map_or_else(
            || Doorbell::has_listener(&home, &id),
            |harness| harness.is_alive(),
        ))
}
