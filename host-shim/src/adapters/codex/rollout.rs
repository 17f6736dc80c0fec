//! What only Codex's transcripts show.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::Value;

use crate::Session;
use crate::adapters::hook::payload::result_text;
use crate::adapters::hook::{lanes, transcript};

/// The row that ends a turn repeats the last message.
const TAIL_BYTES: u64 = 512 << 10;
const LONGEST_HANDOVER: Duration = Duration::from_secs(3);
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
    let items = rows.iter().filter(|row| row["type"] == "response_item");
    let items: Vec<&Value> = items.map(|row| &row["payload"]).collect();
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

pub fn turn_has_ended(rollout: &str) -> bool {
    let rows = transcript::tail(rollout, TAIL_BYTES);
    let boundary = |row: &Value| match row["payload"]["type"].as_str()? {
        "task_started" => Some(false),
        "task_complete" | "turn_aborted" => Some(true),
        _ => None,
    };
    rows.iter().rev().find_map(boundary).unwrap_or(false)
}

/// A subagent that fails or is interrupted has no `SubagentStop`.
pub fn end_dead_lanes(root: &mut Session) -> Result<()> {
    for id in lanes::live(root)? {
        if turn_has_ended(&lanes::transcript(root, &id)?) {
            lanes::end(root, &id)?;
        }
    }
    Ok(())
}

/// Codex gives the root a subagent's answer only after `SubagentStop`, as its turn ends.
pub fn await_lane_answers(root: &mut Session) -> Result<()> {
    let started = Instant::now();
    for id in lanes::unreported(root)? {
        let rollout = lanes::transcript(root, &id)?;
        while !turn_has_ended(&rollout) && started.elapsed() < LONGEST_HANDOVER {
            sleep(Duration::from_millis(20));
        }
    }
    Ok(())
}
