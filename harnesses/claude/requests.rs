//! Model requests, around which Claude Code has no hook.
//!
//! One ends at each `PostToolBatch` and `Stop`, and the next starts when that hook, or
//! `UserPromptSubmit`, lets it. Only the transcript has their token counts.

use anyhow::Result;
use serde_json::Value;

use crate::hooks::payload::Payload;
use crate::hooks::{events, notes, transcript};
use host_shim::Session;
use host_shim::observer::{Event, StopReason};

/// Set between the end of a request and the start of the next.
const BETWEEN: &str = "between requests";
/// The id and counts of the latest response that was counted.
const COUNTED: &str = "counted response";
const INPUTS: [&str; 3] = [
    "input_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
];

pub fn start(session: &mut Session) -> Result<()> {
    session.set_note(BETWEEN, None)?;
    session.observe(Event::RequestStarted)
}

/// A goal or another hook can start a request too, which shows only once it has been answered.
pub fn note_if_unseen(session: &mut Session) -> Result<bool> {
    let is_unseen = session.note(BETWEEN)?.is_some();
    if is_unseen {
        start(session)?;
    }
    Ok(is_unseen)
}

pub fn end(
    session: &mut Session,
    payload: &Payload,
    reason: StopReason,
    error: Option<String>,
) -> Result<()> {
    let tokens = take_tokens(session, payload)?;
    events::request_ended(session, reason, tokens, error)?;
    session.set_note(BETWEEN, Some(""))
}

/// The root's input and output tokens since the last call. The transcript can lag behind the hook,
/// and then a response is counted with the next one.
fn take_tokens(session: &mut Session, payload: &Payload) -> Result<(u64, u64)> {
    // A subagent's events name the root's transcript.
    if !payload.is_root() {
        return Ok((0, 0));
    }
    let mut counted: (String, u64, u64) = notes::read(session, COUNTED)?.unwrap_or_default();
    let (mut input, mut output) = (0, 0);
    let rows = transcript::take_new(session, payload.text("transcript_path"))?;
    // A response has a row for each block, each with the usage so far.
    for response in rows.iter().filter_map(response) {
        if response.0 != counted.0 {
            (counted.1, counted.2) = (0, 0);
        }
        input += response.1.saturating_sub(counted.1);
        output += response.2.saturating_sub(counted.2);
        counted = response;
    }
    notes::write(session, COUNTED, Some(counted))?;
    Ok((input, output))
}

fn response(row: &Value) -> Option<(String, u64, u64)> {
    let message = &row["message"];
    let count = |field: &str| message["usage"][field].as_u64();
    let input = INPUTS.into_iter().filter_map(count).sum();
    Some((
        message["id"].as_str()?.into(),
        input,
        count("output_tokens")?,
    ))
}
