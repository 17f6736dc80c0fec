//! What the model is told. Every word here is re-read on every request.

use kit::time::Millis;
use kit::tools::{Tool, Toolset};
use kit::types::{Role, ShellMode};
use serde_json::{Value, json};

use crate::settings::SETTINGS;

pub const WATCH_START: &str = "watch_start";
pub const WATCH_STOP: &str = "watch_stop";
pub const WAKE_AT: &str = "wake_at";
pub const WAKE_CANCEL: &str = "wake_cancel";
pub const WATCH_PROCESS: &str = "watch_process";

pub fn for_role(role: Role) -> Toolset {
    match role {
        Role::Root => Toolset {
            tools: vec![watch_start(), by_id(WATCH_STOP, "Stop a watcher."), wake_at(), by_id(WAKE_CANCEL, "Cancel a timer."), watch_process()],
            instructions: "Never poll or sleep to wait. Call watch_start or wake_at, then end your turn: \
                           waiting is free, and a message wakes you with the result. Subagents wake you too."
                .into(),
        },
        Role::Lane => Toolset {
            tools: vec![watch_process()],
            instructions: "Never poll to wait. Run a slow command once, with watch_process.".into(),
        },
    }
}

fn watch_start() -> Tool {
    let description = "Run a shell command in the background. When it ends you are woken with its exit code and output.";
    let properties = json!({
        "command": { "type": "string" },
        "label": { "type": "string" },
        "deadline_s": deadline(SETTINGS.watch_deadline),
        "until_success": field("boolean", "Re-run it until it exits 0"),
        "interval_s": field("number", &format!("Between re-runs. Default {}", SETTINGS.retry_interval.0 / 1000)),
        "wake_on": field("string", "Regex. Also wake when an output line matches"),
        "group": field("string", "One wake when all watchers in this group have ended, or one fails"),
    });
    shell_tool(WATCH_START, description, properties, ShellMode::Watched)
}

fn wake_at() -> Tool {
    let properties = json!({
        "at": field("string", "ISO 8601 time"),
        "after_s": { "type": "number" },
        "cron": field("string", "Five fields. Repeats until cancelled"),
        "timezone": field("string", "IANA name. Default local"),
        "reason": field("string", "Comes back with the wake"),
    });
    let description = "Be woken at a time. Give one of at, after_s, cron.";
    tool(WAKE_AT, description, properties, &[])
}

fn watch_process() -> Tool {
    let properties = json!({
        "command": { "type": "string" },
        "deadline_s": deadline(SETTINGS.process_deadline),
        "tail_lines": { "type": "number" },
    });
    let description =
        "Run a slow shell command and block until it ends. Returns its exit code and last lines.";
    shell_tool(
        WATCH_PROCESS,
        description,
        properties,
        ShellMode::Supervised,
    )
}

fn by_id(name: &str, description: &str) -> Tool {
    let properties = json!({ "id": { "type": "string" } });
    tool(name, description, properties, &["id"])
}

fn deadline(default: Millis) -> Value {
    let seconds = default.0 / 1000;
    field(
        "number",
        &format!(
            "Kills it, and its work is lost. Not an estimate: allow far more. Default {seconds}"
        ),
    )
}

fn field(kind: &str, description: &str) -> Value {
    json!({ "type": kind, "description": description })
}

fn shell_tool(name: &str, description: &str, properties: Value, mode: ShellMode) -> Tool {
    Tool {
        shell_argument: Some(("command".into(), mode)),
        ..tool(name, description, properties, &["command"])
    }
}

fn tool(name: &str, description: &str, properties: Value, required: &[&str]) -> Tool {
    Tool {
        name: name.into(),
        description: description.into(),
        parameters: json!({ "type": "object", "properties": properties, "required": required })
            .to_string(),
        shell_argument: None,
    }
}
