//! Token counts, which Claude Code gives only to its transcript.

use anyhow::Result;
use serde_json::Value;

use crate::Session;
use crate::adapters::hook::payload::Payload;
use crate::adapters::hook::transcript;

/// The id and counts of the latest response that was counted.
const COUNTED: &str = "counted response";
const INPUTS: [&str; 3] = [
    "input_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
];

/// The root's input and output tokens since the last call. The transcript can lag behind the hook,
/// and then a response is counted with the next one.
pub fn take(session: &mut Session, payload: &Payload) -> Result<(u64, u64)> {
    // A subagent's events name the root's transcript.
    if !payload.is_root() {
        return Ok((0, 0));
    }
    let counted = session.note(COUNTED)?.unwrap_or_default();
    let mut counted: (String, u64, u64) = serde_json::from_str(&counted).unwrap_or_default();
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
    session.set_note(COUNTED, Some(&serde_json::to_string(&counted)?))?;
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
