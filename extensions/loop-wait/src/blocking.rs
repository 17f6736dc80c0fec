//! `watch_process`: one tool call that stays open until its command ends.

use std::collections::BTreeMap;

use kit::alarms::{Exit, ProcessEnd, ProcessInfo};
use kit::pending::{self, Kind};
use kit::processes::{self, Process};
use kit::text::{one_line, tail};
use kit::types::{Context, Role, ToolResult};
use kit::{agent, saved};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::arguments::Arguments;
use crate::receipt::Receipt;
use crate::settings::SETTINGS;
use crate::{LABEL_CHARS, inventory, next_id, success};

const STATE_KEY: &str = "open calls";

/// By the key of each call's process.
type OpenCalls = BTreeMap<String, OpenCall>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct OpenCall {
    id: String,
    tail_lines: usize,
}

fn update<R>(change: impl FnOnce(&mut OpenCalls) -> R) -> R {
    saved::update(STATE_KEY, change)
}

pub fn start(cx: &Context, call_id: &str, arguments: &Arguments) -> Result<(), String> {
    let command = arguments.command()?;
    let deadline = arguments.deadline_or(SETTINGS.process_deadline)?;
    let tail_lines = arguments.count_or("tail_lines", SETTINGS.tail_lines)?;
    if cx.role == Role::Root && pending::count(Kind::Lane) > 0 {
        return Err("blocking now would keep you from a subagent's result. Call watch_start with the same command, and end your turn.".into());
    }
    inventory::ensure_room(Kind::Process)?;

    let key = next_id('w');
    let label = one_line(&command, LABEL_CHARS);
    let process = Process {
        key,
        command: crate::locks::queued(cx, &command).unwrap_or(command),
        label,
        deadline: cx.now + deadline.0,
        retry_after_ms: None,
        alert: None,
        payload: String::new(),
    };
    processes::start(&process)?;
    let id = call_id.into();
    update(|calls| calls.insert(process.key, OpenCall { id, tail_lines }));
    Ok(())
}

/// Returns whether a call was waiting for this process.
pub fn ended(process: &ProcessInfo, end: &ProcessEnd) -> bool {
    let call = update(|calls| calls.remove(&process.key));
    if let Some(call) = &call {
        let lines = tail(&end.tail, call.tail_lines);
        agent::resolve(&call.id, &result(&end.exit, lines));
    }
    call.is_some()
}

pub fn is_open() -> bool {
    saved::load(STATE_KEY).is_some_and(|calls: OpenCalls| !calls.is_empty())
}

pub fn abandon(call_id: &str) {
    update(|calls| {
        for (key, _) in calls.extract_if(.., |_, call| call.id == call_id) {
            processes::stop(&key);
        }
    });
}

/// A call that is open while the agent is idle was lost with its harness, or moved to the background
/// by it. Its process goes on as a watcher, so the result still arrives.
pub fn forget_calls() {
    for (key, call) in update(std::mem::take) {
        let text = format!("Still running, as watcher {key}. You will be woken with its result.");
        agent::resolve(&call.id, &success(text, json!({ "id": key })));
    }
}

pub fn resolve_all_as_stopped() {
    for call in update(std::mem::take).values() {
        agent::resolve(&call.id, &result(&Exit::Stopped, Vec::new()));
    }
}

fn result(exit: &Exit, lines: Vec<String>) -> ToolResult {
    let receipt = Receipt::of(exit);
    let signal = receipt.signal.as_deref().unwrap_or("none");
    let text = format!(
        "{} signal={signal}{}\n--- tail ---\n{}",
        receipt.fields(),
        receipt.note_field(),
        lines.join("\n")
    );
    let mut details = json!(receipt);
    details["tail"] = lines.into();
    success(text, details)
}
