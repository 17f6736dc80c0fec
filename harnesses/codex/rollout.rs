//! What only Codex's transcripts show.

use std::thread::sleep;
use std::time::{Duration, Instant};

use host_shim::shell_observer::JobEnd;
use serde_json::Value;

use crate::hooks::payload::result_text;
use crate::hooks::transcript;

/// The row that ends a turn repeats the last message.
const TAIL_BYTES: u64 = 512 << 10;
/// Enough for a call and the row that holds its command's output.
pub const RECENT_BYTES: u64 = 256 << 10;
/// Codex writes that row at about the time that it runs `PostToolUse`.
const WRITING: Duration = Duration::from_millis(300);
const BOUNDARIES: [&str; 3] = ["task_started", "task_complete", "turn_aborted"];
const FAILURES: [&str; 3] = ["Script failed", "failed to parse", "unsupported call"];

pub struct Call {
    pub id: String,
    pub name: String,
    pub arguments: Value,
    /// What Codex put before the output.
    pub heading: String,
    pub output: String,
    pub failed: bool,
}

/// The calls whose output is among these rows.
pub fn calls(rows: &[Value]) -> Vec<Call> {
    let items: Vec<&Value> = items(rows).collect();
    let read = |call: &&Value| {
        let id = call["call_id"].as_str()?;
        let name = call["name"].as_str()?;
        let text = call["arguments"].as_str().or(call["input"].as_str())?;
        let answers = |item: &&&Value| item["call_id"] == id && !item["output"].is_null();
        let output = result_text(&items.iter().find(answers)?["output"]);
        // Above this line are a random id and a duration, which would make every output new.
        let (heading, body) = output.split_once("Output:\n").unwrap_or(("", &output));
        Some(Call {
            id: id.into(),
            name: name.into(),
            arguments: serde_json::from_str(text).unwrap_or_else(|_| text.into()),
            failed: FAILURES.iter().any(|sign| output.starts_with(sign)),
            heading: heading.into(),
            output: body.into(),
        })
    };
    items.iter().filter_map(read).collect()
}

/// The commands that have ended among these rows, each under the id of its process.
pub fn commands(rows: &[Value]) -> impl Iterator<Item = JobEnd> {
    command_items(rows).map(ended)
}

/// The same for the command of one call, which has just returned.
pub fn await_command(rollout: &str, call_id: &str) -> Option<JobEnd> {
    let started = Instant::now();
    loop {
        let rows = transcript::tail(rollout, RECENT_BYTES);
        let found = command_items(&rows).find(|item| item["id"] == call_id);
        if found.is_some() || rows.is_empty() || started.elapsed() > WRITING {
            return found.map(ended);
        }
        sleep(Duration::from_millis(5));
    }
}

fn command_items(rows: &[Value]) -> impl Iterator<Item = &Value> {
    let events = rows.iter().map(|row| &row["payload"]);
    let completed = events.filter(|event| event["type"] == "item_completed");
    completed
        .map(|event| &event["item"])
        .filter(|item| item["type"] == "CommandExecution")
}

fn ended(item: &Value) -> JobEnd {
    let text = |field: &str| item[field].as_str().unwrap_or_default().to_owned();
    JobEnd {
        id: text("process_id"),
        exit_code: item["exit_code"].as_i64().map(|code| code as i32),
        output: text("aggregated_output"),
    }
}

/// Whether a call of the latest reply asked for more than the sandbox allows.
pub fn last_call_is_escalated(rows: &[Value]) -> bool {
    let items: Vec<_> = items(rows).collect();
    let calls = items
        .into_iter()
        .rev()
        .skip_while(|item| item["name"].is_null());
    let mut calls = calls.take_while(|item| item["name"].is_string());
    calls.any(|call| {
        call.to_string().contains("sandbox_permissions")
            && !call.to_string().contains("use_default")
    })
}

pub fn tail(rollout: &str) -> Vec<Value> {
    transcript::tail(rollout, TAIL_BYTES)
}

/// What the model has been sent or has said, among these rows.
pub fn items(rows: &[Value]) -> impl Iterator<Item = &Value> {
    let items = rows.iter().filter(|row| row["type"] == "response_item");
    items.map(|row| &row["payload"])
}

/// The event that ended the latest turn, unless that still runs.
pub fn turn_end(rollout: &str) -> Option<Value> {
    let rows = tail(rollout).into_iter();
    let mut events = rows.map(|mut row| row["payload"].take());
    let boundary = events.rfind(|event| BOUNDARIES.iter().any(|kind| event["type"] == *kind));
    boundary.filter(|event| event["type"] != "task_started")
}

/// The percentage used of each usage limit and the second of its reset, as last reported in these rows.
pub fn usage(rows: &[Value]) -> Vec<(f64, u64)> {
    let mut reports = rows.iter().map(|row| &row["payload"]["rate_limits"]);
    let limits = reports.rfind(|limits| limits.is_object());
    let read = |window: &&str| {
        let window = &limits?[window];
        let percent = window["used_percent"].as_f64();
        percent.zip(window["resets_at"].as_u64())
    };
    ["primary", "secondary"].iter().filter_map(read).collect()
}

/// Codex's own account of the error that ended the latest turn.
pub fn failure(rollout: &str) -> String {
    let latest = tail(rollout).into_iter().rev().take(4);
    let mut events = latest.map(|row| row["payload"].to_string());
    let error = events.find(|event| event.contains("codex_error_info"));
    error.unwrap_or_default()
}
