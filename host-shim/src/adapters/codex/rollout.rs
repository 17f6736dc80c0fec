//! What only Codex's transcripts show.

use serde_json::Value;

use crate::adapters::hook::payload::result_text;
use crate::adapters::hook::transcript;

/// The row that ends a turn repeats the last message.
const TAIL_BYTES: u64 = 512 << 10;
const BOUNDARIES: [&str; 3] = ["task_started", "task_complete", "turn_aborted"];
const FAILURES: [&str; 3] = ["Script failed", "failed to parse", "unsupported call"];

pub struct Call {
    pub id: String,
    pub name: String,
    pub arguments: Value,
    pub output: String,
    pub failed: bool,
}

/// The calls whose output is among these rows.
pub fn calls(rows: &[Value]) -> Vec<Call> {
    let items: Vec<&Value> = items(rows).collect();
    let read = |call: &&Value| {
        let (id, name) = (call["call_id"].as_str()?, call["name"].as_str()?);
        let text = call["arguments"].as_str().or(call["input"].as_str())?;
        let answers = |item: &&&Value| item["call_id"] == id && !item["output"].is_null();
        let output = result_text(&items.iter().find(answers)?["output"]);
        // Above this line are a random id and a duration, which would make every output new.
        let body = output.split_once("Output:\n").map(|(_, body)| body);
        Some(Call {
            id: id.into(),
            name: name.into(),
            arguments: serde_json::from_str(text).unwrap_or_else(|_| text.into()),
            failed: FAILURES.iter().any(|sign| output.starts_with(sign)),
            output: body.unwrap_or(&output).into(),
        })
    };
    items.iter().filter_map(read).collect()
}

/// What the model has been sent or has said, among these rows.
pub fn items(rows: &[Value]) -> impl Iterator<Item = &Value> {
    let items = rows.iter().filter(|row| row["type"] == "response_item");
    items.map(|row| &row["payload"])
}

/// The event that ended the latest turn, unless that still runs.
pub fn turn_end(rollout: &str) -> Option<Value> {
    let rows = transcript::tail(rollout, TAIL_BYTES).into_iter();
    let mut events = rows.map(|mut row| row["payload"].take());
    let boundary = events.rfind(|event| BOUNDARIES.iter().any(|kind| event["type"] == *kind));
    boundary.filter(|event| event["type"] != "task_started")
}
