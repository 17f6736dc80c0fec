//! Asks things of a conversation's loop, from outside the components. They decide what follows.

use anyhow::{Result, anyhow};
use host_shim::ownership::Duty;
use host_shim::{Doorbell, Session};
use serde::{Deserialize, Serialize};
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
    #[serde(flatten)]
    pub start: Start,
    /// Whatever is still under way is to be stopped.
    #[serde(default)]
    pub is_cut_off: bool,
}

/// What a loop was given, and what its start has shown.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Start {
    pub name: Option<String>,
    pub check: Option<String>,
    pub trial: Trial,
    pub open_boxes: Option<usize>,
    /// When its time is spent. A limit of zero is none.
    pub ends_ms: Option<u64>,
    pub token_limit: u64,
    pub request_limit: u64,
    /// Why a request is to be made again.
    pub failure: Option<String>,
    /// Why it cannot work.
    pub refusal: Option<String>,
}

/// How the check's first run went.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "result")]
pub enum Trial {
    #[default]
    Unknown,
    Running,
    Passed,
    Failed {
        how: String,
    },
}

impl View {
    pub fn is_running(&self) -> bool {
        self.outcome == "running"
    }

    /// Whether it can never run again.
    pub fn is_over(&self) -> bool {
        ["done", "ended"].contains(&self.outcome.as_str())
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
pub fn report_usage(session: &mut Session, percent: f64, resets_s: u64) {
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
