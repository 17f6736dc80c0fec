//! Model requests, around which Claude Code has no hook.
//!
//! One ends at each `PostToolBatch` and `Stop`, and the next starts when that hook, or
//! `UserPromptSubmit`, lets it. Only the transcript has their token counts.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use host_shim::Session;
use host_shim::observer::{Event, StopReason};
use serde_json::Value;

use crate::hooks::notes::{Flag, Json, Text};
use crate::hooks::payload::Payload;
use crate::hooks::{events, transcript};

/// Set between the end of a request and the start of the next.
const BETWEEN: Flag = Flag("between requests");
/// The id and counts of the latest response that was counted.
const COUNTED: Json<(String, u64, u64)> = Json::new("counted response");
/// The path of the agent's own transcript.
const TRANSCRIPT: Text = Text("own transcript");
/// Claude Code writes a row within about a tenth of this.
const WRITING: Duration = Duration::from_secs(1);
const RECENT_BYTES: u64 = 256 << 10;
const INPUTS: [&str; 3] = [
    "input_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
];

pub fn start(session: &mut Session) -> Result<()> {
    BETWEEN.set(session, false)?;
    session.observe(Event::RequestStarted)
}

/// A goal or another hook can start a request too, which shows only once it has been answered.
pub fn note_if_unseen(session: &mut Session) -> Result<bool> {
    let is_unseen = BETWEEN.is_set(session)?;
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
    let path = own_transcript(payload);
    if session.is_unattended()? || !payload.is_root() {
        await_response(payload, &path);
    }
    let tokens = take_tokens(session, &path)?;
    events::request_ended(session, reason, tokens, error)?;
    BETWEEN.set(session, true)
}

/// So that [`tally_rest`] can find it.
pub fn note_transcript(session: &mut Session, payload: &Payload) -> Result<()> {
    TRANSCRIPT.write(session, Some(&own_transcript(payload)))
}

/// A request whose calls were cut off has no end, but its response is in the transcript.
pub fn tally_rest(session: &mut Session) -> Result<()> {
    let path = TRANSCRIPT.read(session)?.unwrap_or_default();
    let (input, output) = take_tokens(session, &path)?;
    session.tally_tokens(input + output)
}

/// A subagent's events name the root's transcript, and its own lies beside that.
fn own_transcript(payload: &Payload) -> String {
    let roots = payload.text("transcript_path");
    match &payload.agent.agent_id {
        Some(id) => format!(
            "{}/subagents/agent-{id}.jsonl",
            roots.trim_end_matches(".jsonl")
        ),
        None => roots.into(),
    }
}

/// The transcript is written in batches, and a budget must not be a request behind.
fn await_response(payload: &Payload, path: &str) {
    let last_call = payload.fields["tool_calls"]
        .as_array()
        .and_then(|calls| calls.last());
    let Some(id) = last_call.map(|call| &call["tool_use_id"]) else {
        return;
    };
    let has_call = |row: &Value| {
        let mut blocks = row["message"]["content"].as_array().into_iter().flatten();
        blocks.any(|block| block["id"] == *id || block["tool_use_id"] == *id)
    };
    let started = Instant::now();
    while started.elapsed() < WRITING && !transcript::tail(path, RECENT_BYTES).iter().any(has_call)
    {
        sleep(Duration::from_millis(10));
    }
}

/// The agent's input and output tokens since the last call. A response that the transcript does not
/// have yet is counted with the next one.
fn take_tokens(session: &mut Session, path: &str) -> Result<(u64, u64)> {
    let mut counted = COUNTED.read(session)?.unwrap_or_default();
    let mut input = 0;
    let mut output = 0;
    let rows = transcript::take_new(session, path)?;
    // A response has a row for each block, each with the usage so far.
    for response in rows.iter().filter_map(response) {
        if response.0 != counted.0 {
            counted.1 = 0;
            counted.2 = 0;
        }
        input += response.1.saturating_sub(counted.1);
        output += response.2.saturating_sub(counted.2);
        counted = response;
    }
    COUNTED.write(session, Some(&counted))?;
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
